"""Runs a program on the host, with no compiler: as calls of vector loops, a few kilobytes at a time.

lowering.py picks the loops, assembly.py lays out their memory, and machine.cpp calls them.
"""

from ...blocks import Block
from ...trace.program import Keep, Program
from .. import Outcome
from .assembly import assemble
from .lowering import lower


class Runner:
    def __init__(self, program: Program) -> None:
        self._spec = program.spec
        self._machine, self.held_bytes = assemble(lower(program))
        self.filters = any(type(step) is Keep for step in program.instructions)

    def run(self, block: Block, start: int, stop: int, most: int, multiple: int) -> Outcome:
        spec = self._spec
        columns, count, used, signals = self._machine.run(
            block.columns, block.length, start, stop, most, multiple, spec.empty
        )
        return Outcome(Block(spec, columns, count), used, signals)

    def inputs_for(self, block: Block, start: int, stop: int, count: int) -> int:
        return self._machine.inputs_for(block.columns, block.length, start, stop, count)
