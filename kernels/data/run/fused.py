"""Runs a stage of maps and filters: traced, a block at a time, wherever nobody could tell the difference."""

from functools import partial

import numpy as np

from ..blocks import Block
from ..specs import Spec
from ..trace.guards import errstate_guard, holds
from ..trace.program import FAILURE, SIGNALS
from .compiler import Compiled, Compiler
from .driver import AGAIN, UNLIMITED, Chunk, Move, Pull, end

SHORTEST_HOST_BLOCK = 16  # scalars. A run costs as much as about this many calls.
_BYTES_LIKE_A_SCALAR = 2048  # an array counts as one more scalar for each
_CALLS_AFTER_A_SIGNAL = 64  # the block that has it is narrowed down to this length
_CALLS_LIKE_A_TRACE = 2048  # a trace costs as much as about this many calls
_MOST_CALLS_BETWEEN_TRACES = 1 << 16
_MOST_HELD_BYTES = 8 << 20  # between the filters and the rest, unless the results themselves take more
_LONGEST_RUN = 1 << 24
_INPUTS = Pull(in_bulk=True, may_borrow=True, may_be_range=True)  # a program only reads them


class FusedStage:
    """Lasts for one iteration. What it remembers decides how elements are computed, never what they are."""

    def __init__(self, compiler: Compiler) -> None:
        self._compiler = compiler
        self._compiled: dict[Spec, Compiled] = {}
        self._longest = _LONGEST_RUN  # shrinks to close in on a signal
        self._since_change = 0  # inputs that were run since something that they depend on changed
        # When changes come too often for tracing to pay, the functions are called for a while.
        self._calls_due = 0  # inputs that are still to be called
        self._calls_next_time = _CALLS_LIKE_A_TRACE

    def start(self, pull: Pull) -> Move:
        wanted = _INPUTS if pull.most == UNLIMITED else Pull(max(pull.most, 1024), *_INPUTS[1:])
        return wanted, partial(self._receive, pull)

    def _receive(self, pull: Pull, chunk: Chunk | None) -> Move:
        if isinstance(chunk, Block):
            return self._go_on(chunk, 0, pull)
        return end() if chunk is None else (self._compiler.caller(0)(chunk), self.start)

    def _go_on(self, block: Block, start: int, pull: Pull) -> Move:
        if start == block.length or block.has_expired:
            return self.start(pull)
        compiled = self._compiled_for(block)
        if compiled is None or compiled.runner is None:
            length = Pull(self._calls_due or UNLIMITED).length_for(block.spec)
            self._calls_due = max(0, self._calls_due - min(length, block.length - start))
            return self._call(block, start, length)

        wanted = pull.length_for(compiled.program.spec)
        stop = min(block.length, start + min(self._inputs_for(wanted, compiled, pull), self._longest))
        results, used, signals = compiled.runner.run(block, start, stop, wanted + wanted // 2, pull.multiple)
        guard = compiled.variables
        if signals:
            if signals & _not_ignored():
                if stop - start <= _CALLS_AFTER_A_SIGNAL:
                    return self._call(block, start, stop - start)
                self._longest = max(_CALLS_AFTER_A_SIGNAL, (stop - start) // 4)
                return AGAIN, lambda _: self._go_on(block, start, pull)
            guard += errstate_guard()
        self._longest = min(_LONGEST_RUN, 2 * self._longest)
        self._compiler.pass_rate = max(results.length, 1) / used
        if not results.length:
            return AGAIN, lambda _: self._go_on(block, start + used, pull)
        results.lease = block.new_lease(guard)
        is_whole = compiled.traced == len(self._compiler.steps)
        chunk = results if is_whole else self._compiler.caller(compiled.traced)(results)
        receipt = Block(results.spec, (), results.length, results.lease)  # which keeps no memory
        return chunk, partial(self._after, compiled, receipt, block, start, start + used)

    def _after(
        self, compiled: Compiled, results: Block, block: Block, start: int, stop: int, pull: Pull
    ) -> Move:
        if results.has_expired:
            assert compiled.runner
            stop = start + compiled.runner.inputs_for(block, start, stop, results.used)
            if block.lease and not holds(block.lease.guard):
                block.expire(stop)
        self._since_change += stop - start
        if results.has_expired and not block.has_expired:
            self._note_change(block.spec)
        return self._go_on(block, stop, pull)

    def _call(self, block: Block, start: int, length: int) -> Move:
        part = block.slice(start, start + length).owned()
        return self._compiler.caller(0)(part), partial(self._go_on, block, start + part.length)

    def _compiled_for(self, block: Block) -> Compiled | None:
        spec = block.spec
        is_short = block.length * (1 + spec.nbytes // _BYTES_LIKE_A_SCALAR) < SHORTEST_HOST_BLOCK
        if self._calls_due or not block.columns or (is_short and not spec.on_device):
            return None
        compiled = self._compiled.get(spec)
        if compiled and compiled.runner and not holds(compiled.everything):
            self._note_change(spec)
            compiled = None
        if compiled is None and not self._calls_due:
            compiled = self._compiled[spec] = self._compiler.compile(spec)
        return compiled

    def _note_change(self, spec: Spec) -> None:
        self._compiled.pop(spec, None)
        if self._since_change < _CALLS_LIKE_A_TRACE:
            self._calls_due = self._calls_next_time
            self._calls_next_time = min(2 * self._calls_due, _MOST_CALLS_BETWEEN_TRACES)
        else:
            self._calls_next_time = _CALLS_LIKE_A_TRACE
        self._longest = max(_CALLS_LIKE_A_TRACE, 2 * self._since_change)
        self._since_change = 0

    def _inputs_for(self, wanted: int, compiled: Compiled, pull: Pull) -> int:
        """How many inputs are likely to give this many results."""
        assert compiled.runner
        if not compiled.runner.filters:
            return wanted
        likely = int((wanted + pull.multiple / 4 + 16) / self._compiler.pass_rate)
        room = max(_MOST_HELD_BYTES, 2 * wanted * compiled.program.spec.nbytes)
        return min(likely, max(1, room // compiled.runner.held_bytes))


def _not_ignored() -> int:
    return FAILURE | sum(SIGNALS[name] for name, mode in np.geterr().items() if mode != "ignore")
