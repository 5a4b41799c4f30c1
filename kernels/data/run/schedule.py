"""Turns a plan into running stages."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ..elements import Element
from ..plan.stages import (
    Apply,
    Batch,
    Generated,
    Prefetch,
    Range,
    Repeat,
    Shard,
    Shuffle,
    Stage,
    Step,
    Take,
    Tensors,
)
from ..specs import Spec
from . import operators, sources
from .batch import Batcher, batched_spec, batches_in_blocks
from .calls import Caller, call_for_each, caller
from .compiler import Compiled, Compiler
from .driver import Resume, end, stream
from .fused import FusedStage
from .shuffle import shuffles_in_blocks, shuffling
from .threads import read_ahead

# Each stage may wrap its source's iterator in one of its own. These bound how deep they nest.
_NESTED_GENERATORS = 16  # each takes a Python frame
_NESTED_BUILTINS = 256  # each takes only a small C frame
# Handing an element from one thread to another takes longer than computing a smaller one in a block.
_BYTES_WORTH_A_THREAD = 1 << 20
_REORDERING = (Repeat, Take, Shard, Shuffle)  # stages that never look at an element


class Schedule:
    """Lasts as long as its dataset, and keeps what was traced."""

    def __init__(self, plan: Sequence[Stage], *, traces: bool) -> None:
        self.plan = plan
        self.traces = traces
        self.steps = [stage.steps() if isinstance(stage, Apply) else [] for stage in plan]
        # A GPU works ahead by itself, and another thread would not queue on the consumer's stream.
        self.is_on_gpu = isinstance(plan[0], Tensors) and plan[0].block.spec.on_device
        if isinstance(plan[0], Tensors) and self.is_on_gpu:
            device = plan[0].block.columns[0].device
            self.steps = [[step._replace(threads=1, device=device) for step in each] for each in self.steps]
        self.asks_for_threads = any(isinstance(stage, Prefetch) for stage in plan) or any(
            step.threads > 1 for steps in self.steps for step in steps
        )
        self.source = _source_of(plan)
        self._compilers: dict[tuple[int, int], Compiler] = {}

    def iterate(self) -> Iterator[Element]:
        wiring = Wiring(self)
        for index in range(self.source.covered, len(self.plan)):
            wiring.add(index)
        return stream(wiring.stages)

    def compiler(self, index: int, count: int) -> Compiler:
        """For the first `count` steps of a stage."""
        if (index, count) not in self._compilers:
            later = (self.plan[each] for each in range(index + 1, len(self.plan)))
            viewer = next((stage for stage in later if not isinstance(stage, (*_REORDERING, Prefetch))), None)
            is_batched = isinstance(viewer, Batch) and count == len(self.steps[index])
            self._compilers[index, count] = Compiler(self.steps[index][:count], is_batched=is_batched)
        return self._compilers[index, count]


class Wiring:
    """The running stages of one iterator, added source first. `explain` watches one being put together.

    Whether a thread pays depends on the type of what it would be handed. Only a pipeline that asks for
    threads, or is explained, follows the types here; any other is traced when its first block arrives.
    """

    def __init__(self, schedule: Schedule, *, only_to_explain: bool = False) -> None:
        self._schedule = schedule
        self._only_to_explain = only_to_explain
        self._depth = 0.0  # how much of the allowed nesting the last stages have used
        self.stages = [schedule.source.start]
        # Of the stage that was added last:
        self.spec = schedule.source.spec if only_to_explain or schedule.asks_for_threads else None
        self.compiled: Compiled | None = None
        self.uses_threads = False

    def add(self, index: int) -> None:
        """The plan's next stage. `spec` becomes the type of its blocks, or None if it gives no blocks."""
        schedule, spec = self._schedule, self.spec
        self.compiled, self.uses_threads = None, False
        match stage := schedule.plan[index]:
            case Apply():
                self._add_functions(index)
            case Batch():
                self._append(Batcher(stage.size, stage.drop_remainder).start)
                self.spec = batched_spec(spec, stage.size) if spec and batches_in_blocks(spec) else None
            case Repeat():
                self._append(partial(operators.repeat, stage.count))
            case Take():
                self._append(partial(operators.take, stage.count))
            case Shard():
                self._append(partial(operators.shard, stage.count, stage.index))
            case Shuffle():
                self._append(end if self._only_to_explain else shuffling(stage))  # which uses up an epoch
                self.spec = spec if spec and shuffles_in_blocks(spec) else None
            case Prefetch():
                if not schedule.is_on_gpu and (spec is None or spec.nbytes >= _BYTES_WORTH_A_THREAD):
                    self._move_to_threads(None, 1, stage.count)
            case _:
                raise AssertionError(stage)
        if index == schedule.source.last_on_indices:
            tensors = schedule.plan[0]
            assert isinstance(tensors, Tensors)
            self.stages.append(partial(sources.gather, tensors.block))
            self.spec = spec and tensors.block.spec

    def _add_functions(self, index: int) -> None:
        schedule = self._schedule
        called = steps = schedule.steps[index]
        if self.spec and schedule.traces:
            self.compiled = schedule.compiler(index, len(steps)).compile(self.spec)
            called = steps[self.compiled.traced :]
        self.spec = self.compiled.program.spec if self.compiled and not called else None

        # From the first function that is called on several threads, the rest are called too.
        rest = list(itertools.dropwhile(_is_serial, called)) if schedule.asks_for_threads else ()
        if count := len(steps) - len(rest):
            compiler = schedule.compiler(index, count)
            if schedule.traces:
                self._append(FusedStage(compiler).start)
            else:
                self._append(partial(call_for_each, compiler.caller(0)), _NESTED_BUILTINS)
        if rest:
            self._add_parallel_calls(rest)

    def _add_parallel_calls(self, steps: Sequence[Step]) -> None:
        for is_serial, group in itertools.groupby(steps, _is_serial):
            if is_serial:
                self._append(partial(call_for_each, caller(list(group))), _NESTED_BUILTINS)
            else:
                for step in group:
                    self._move_to_threads(caller([step]), step.threads, step.threads)

    def _append(self, start: Resume, most_nested: int = _NESTED_GENERATORS) -> None:
        if self._depth >= 1:
            self.stages.append(operators.unwind)
            self._depth = 0
        self._depth += 1 / most_nested
        self.stages.append(start)

    def _move_to_threads(self, call: Caller | None, threads: int, ahead: int) -> None:
        """The stages so far, and then `call`."""
        self.stages = [partial(read_ahead, self.stages, call, threads, ahead)]
        self.spec, self.uses_threads, self._depth = None, True, 0


def _is_serial(step: Step) -> bool:
    return step.threads == 1


class _Source(NamedTuple):
    start: Resume
    spec: Spec | None  # of its blocks, if it gives blocks
    covered: int = 1  # how many of the plan's stages it stands for: it can repeat by itself
    last_on_indices: int | None = None  # if it gives indices, the stage after which they are looked up


def _source_of(plan: Sequence[Stage]) -> _Source:
    source, *rest = plan
    if isinstance(source, Generated):
        return _Source(partial(sources.read_generator, source.make_iterator), None)
    passes, covered = (rest[0].count, 2) if rest and isinstance(rest[0], Repeat) else (1, 1)
    if isinstance(source, Range):
        return _Source(partial(sources.read_range, source.numbers, passes), sources.RANGE_SPEC, covered)
    assert isinstance(source, Tensors)
    reordering = list(itertools.takewhile(lambda stage: isinstance(stage, _REORDERING), plan[covered:]))
    if not any(isinstance(stage, Shuffle | Shard) for stage in reordering):
        return _Source(partial(sources.read_block, source.block, passes), source.block.spec, covered)
    # Those stages work on indices instead, so that an element is copied once, and only if it is drawn.
    indices = partial(sources.read_range, range(source.block.length), passes)
    return _Source(indices, sources.RANGE_SPEC, covered, covered + len(reordering) - 1)
