"""Runs a program on the host, with no compiler: as calls of vector loops, a few kilobytes at a time.

lowering.py picks the loops, assembly.py lays out their memory, and machine.cpp calls them.
"""

from typing import Any

from ...blocks import Block
from ...trace.program import Keep, Operation, Program
from .. import Outcome
from .assembly import assemble
from .lowering import lower

# A pipeline is often built anew for each epoch, and assembling takes as long as tracing.
_MOST_KEPT = 64
_LARGEST_KEPT_ELEMENT = 1 << 16  # bytes; the tables of a larger one are not worth their memory
_kept: dict[object, tuple[Any, int]] = {}


def _assembled(program: Program) -> tuple[Any, int]:
    if (assembled := _kept.get(program.key)) is None:
        assembled = assemble(lower(program))
        if len(_kept) >= _MOST_KEPT:
            _kept.clear()
        results = [step.result for step in program.instructions if isinstance(step, Operation)]
        if all(value.leaf.nbytes <= _LARGEST_KEPT_ELEMENT for value in results):
            _kept[program.key] = assembled
    return assembled


class Runner:
    def __init__(self, program: Program) -> None:
        self._spec = program.spec
        self._machine, self.held_bytes = _assembled(program)
        self.filters = any(type(step) is Keep for step in program.instructions)

    def run(self, block: Block, start: int, stop: int, most: int, multiple: int) -> Outcome:
        spec = self._spec
        columns, count, used, signals = self._machine.run(
            block.columns, block.length, start, stop, most, multiple, spec.empty
        )
        return Outcome(Block(spec, columns, count), used, signals)

    def inputs_for(self, block: Block, start: int, stop: int, count: int) -> int:
        return self._machine.inputs_for(block.columns, block.length, start, stop, count)
