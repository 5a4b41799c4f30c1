"""Runs a stage of maps and filters: traced, a block at a time, wherever nobody could tell the difference."""

import contextvars
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._runtime.backends import Backends
from .blocks import Block, Spec, block_length
from .calls import Caller, caller
from .chunks import PULL, Chunk, Running
from .elements import Element
from .program import Outcome, Runner
from .stages import Step
from .tracing import trace

_BACKENDS = Backends(__package__)

# A ufunc call costs as much as about this many operations on scalars.
SHORTEST_HOST_BLOCK = 16


def run_unfused(step: Step) -> Running:
    call = caller([step])
    while (chunk := (yield PULL)) is not None:
        yield call(chunk)


class _Compiled(NamedTuple):
    run: Runner
    traced: int
    length: int  # the most elements to run at once


class FusedStage:
    """Lasts for one iteration, so the passes of a later `repeat` share its traces."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        self._compiled: dict[Spec, _Compiled | None] = {}
        self._callers: dict[int, Caller] = {}

    def run(self) -> Running:
        while (chunk := (yield PULL)) is not None:
            if isinstance(chunk, Block) and chunk.columns and _is_worth_tracing(chunk.length, chunk):
                compiled = self._compile_for(chunk)
                if compiled and _is_worth_tracing(compiled.length, chunk):
                    for start in range(0, chunk.length, compiled.length):
                        yield from self._run_block(compiled, chunk.slice(start, start + compiled.length))
                    continue
            yield from self._call(chunk, start=0)

    def _run_block(self, compiled: _Compiled, block: Block) -> Running:
        outcome = compiled.run(block)
        if outcome is None or (outcome.signals and not outcome.signals <= _ignored_signals()):
            yield from self._call(block, start=0)
        elif outcome.signals:
            guard = _WhileIgnored(outcome, block.length)
            yield from self._call(iter(guard), start=compiled.traced)
            if guard.done < block.length:
                yield from self._call(block.slice(guard.done), start=0)
        elif outcome.block.length:
            yield from self._call(outcome.block, start=compiled.traced)

    def _call(self, chunk: Chunk, start: int) -> Running:
        """Take the elements, one by one, through the steps from `start` on."""
        if start == len(self._steps):
            yield chunk
        else:
            if start not in self._callers:
                self._callers[start] = caller(self._steps[start:])
            yield self._callers[start](chunk)

    def _compile_for(self, block: Block) -> _Compiled | None:
        spec = block.spec
        if spec not in self._compiled:
            self._compiled[spec] = _compile(self._steps, block)
        return self._compiled[spec]


def _is_worth_tracing(length: int, block: Block) -> bool:
    return length >= SHORTEST_HOST_BLOCK or block.on_device


def _compile(steps: Sequence[Step], like: Block) -> _Compiled | None:
    program, traced, _ = trace(steps, like.spec)
    if not traced:
        return None
    backend = _BACKENDS.select("cuda" if like.on_device else "reference", like=like.columns[0])
    length = block_length(program.widest_bytes, like.on_device)
    return _Compiled(backend.compile_program(program), traced, length)


def _ignored_signals() -> set[str]:
    return {signal for signal, mode in np.geterr().items() if mode == "ignore"}


def _find_errstate() -> contextvars.ContextVar:
    """The variable in which NumPy keeps `np.errstate`. Reading it takes 30 ns, and `np.geterr()` 1 µs."""
    context = contextvars.Context()
    context.run(np.seterr, all="ignore")
    (variable,) = context
    return variable


_ERRSTATE = _find_errstate()


class _WhileIgnored:
    """The results of a block whose signals are ignored, up to the first draw under another `np.errstate`."""

    def __init__(self, outcome: Outcome, length: int) -> None:
        self._outcome = outcome
        self._length = length
        self._errstate = _ERRSTATE.get(None)
        self.done = 0  # how many of the block's inputs are dealt with

    def __iter__(self) -> Iterator[Element]:
        block, _, positions = self._outcome
        assert positions is not None
        errstate, current = self._errstate, _ERRSTATE.get
        for done, element in zip((positions + 1).tolist(), block, strict=True):
            if current(None) is not errstate:
                return
            self.done = done
            yield element
        if current(None) is errstate:
            self.done = self._length
