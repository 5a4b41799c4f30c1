"""Turns a plan into running stages, and says how each will run."""

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from ..blocks import Spec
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
from . import operators, sources
from .batch import Batcher, batched_spec
from .calls import call_for_each, caller
from .compiler import Compiled, Compiler
from .driver import Resume, stream
from .fused import FusedStage
from .shuffle import shuffling
from .threads import read_ahead

# Each stage may wrap its source's iterator in one of its own. These bound how deep they nest.
_NESTED_GENERATORS = 16  # each takes a Python frame
_NESTED_BUILTINS = 256  # each takes only a small C frame
# Handing an element from one thread to another takes longer than computing a smaller one in a block.
_BYTES_WORTH_A_THREAD = 1 << 20
_REORDERING = (Repeat, Take, Shard, Shuffle)  # stages that never look at an element


class Forecast(NamedTuple):
    """How a stage will run if nothing changes."""

    spec: Spec | None  # of the elements that it gives, if they come in blocks
    compiled: Compiled | None = None
    uses_threads: bool = False


class Schedule:
    """Lasts as long as its dataset, and keeps what was traced."""

    def __init__(self, plan: Sequence[Stage], *, traces: bool) -> None:
        self.plan = plan
        self.steps = [stage.steps() if isinstance(stage, Apply) else [] for stage in plan]
        # A GPU works ahead by itself, and another thread would not queue on the consumer's stream.
        self._is_on_gpu = isinstance(plan[0], Tensors) and plan[0].block.spec.on_device
        if isinstance(plan[0], Tensors) and self._is_on_gpu:
            device = plan[0].block.columns[0].device
            self.steps = [[step._replace(threads=1, device=device) for step in each] for each in self.steps]
        self._traces = traces
        self._compilers: dict[tuple[int, int], Compiler] = {}
        self._may_use_threads = any(isinstance(stage, Prefetch) for stage in plan) or any(
            step.threads > 1 for steps in self.steps for step in steps
        )
        self._source, self._reordering, self._first_transform = _read(plan)

    def iterate(self) -> Iterator[Element]:
        forecasts = list(self.forecast()) if self._may_use_threads else None
        stages, depth = [self._source[0], *map(_transform, self._reordering), *self._source[1:]], 0.0
        for index in range(self._first_transform, len(self.plan)):
            stage, steps = self.plan[index], self.steps[index]
            if depth >= 1:
                stages.append(operators.unwind)
                depth = 0
            depth += 1 / (_NESTED_BUILTINS if steps and not self._traces else _NESTED_GENERATORS)
            if forecasts and forecasts[index].uses_threads:
                if isinstance(stage, Prefetch):
                    stages, depth = [partial(read_ahead, stages, None, 1, stage.count)], 0
                else:
                    stages, depth = self._with_parallel_calls(stages, index, forecasts[index].compiled), 0
            elif steps:
                stages.append(self._apply(index, len(steps)))
            elif not isinstance(stage, Prefetch):
                stages.append(_transform(stage))
        return stream(stages)

    def forecast(self) -> Iterator[Forecast]:
        spec = None
        for index, (stage, steps) in enumerate(zip(self.plan, self.steps, strict=True)):
            compiled, uses_threads = None, False
            match stage:
                case Tensors(block):
                    spec = block.spec
                case Range():
                    spec = sources.RANGE_SPEC
                case Batch(size=size):
                    spec = batched_spec(spec, size) if spec and spec.is_numeric else None
                case Shuffle() if (
                    index >= self._first_transform and spec and (spec.on_device or spec.has_objects)
                ):
                    spec = None
                case Prefetch():
                    is_worth_one = spec is None or spec.nbytes >= _BYTES_WORTH_A_THREAD
                    uses_threads = is_worth_one and not self._is_on_gpu
                    spec = None if uses_threads else spec
                case Apply():
                    if spec and self._traces:
                        compiled = self._compiler(index, len(steps)).compile(spec)
                    called = steps[compiled.traced :] if compiled else steps
                    spec = compiled.program.spec if compiled and not called else None
                    uses_threads = any(step.threads > 1 for step in called)
            yield Forecast(spec, compiled, uses_threads)

    def _compiler(self, index: int, count: int) -> Compiler:
        """For the first `count` steps of a stage."""
        if (index, count) not in self._compilers:
            later = (self.plan[each] for each in range(index + 1, len(self.plan)))
            viewer = next((stage for stage in later if not isinstance(stage, (*_REORDERING, Prefetch))), None)
            is_batched = isinstance(viewer, Batch) and count == len(self.steps[index])
            self._compilers[index, count] = Compiler(self.steps[index][:count], is_batched=is_batched)
        return self._compilers[index, count]

    def _apply(self, index: int, count: int) -> Resume:
        compiler = self._compiler(index, count)
        return FusedStage(compiler).start if self._traces else partial(call_for_each, compiler.caller(0))

    def _with_parallel_calls(
        self, stages: list[Resume], index: int, compiled: Compiled | None
    ) -> list[Resume]:
        steps, traced = self.steps[index], compiled.traced if compiled else 0
        first = next(place for place in range(traced, len(steps)) if steps[place].threads > 1)
        if first:
            stages.append(self._apply(index, first))
        for is_parallel, group in itertools.groupby(steps[first:], _is_parallel):
            if is_parallel:
                for step in group:
                    stages = [partial(read_ahead, stages, caller([step]), step.threads, step.threads)]
            else:
                stages.append(partial(call_for_each, caller(list(group))))
        return stages


def _is_parallel(step: Step) -> bool:
    return step.threads > 1


def _read(plan: Sequence[Stage]) -> tuple[list[Resume], list[Stage], int]:
    """The source's running stages, those that go between them, and how many of the plan's all cover."""
    source, *rest = plan
    if isinstance(source, Generated):
        return [partial(sources.read_generator, source.make_iterator)], [], 1
    repeats = [stage.count for stage in rest[:1] if isinstance(stage, Repeat)]
    passes, covered = repeats[0] if repeats else 1, 1 + len(repeats)
    if isinstance(source, Range):
        return [partial(sources.read_range, source.numbers, passes)], [], covered
    assert isinstance(source, Tensors)
    reordering = list(itertools.takewhile(lambda stage: isinstance(stage, _REORDERING), plan[covered:]))
    if not any(isinstance(stage, Shuffle | Shard) for stage in reordering):
        return [partial(sources.read_block, source.block, passes)], [], covered
    # Those stages work on indices instead, so that an element is copied once, and only if it is drawn.
    indices = partial(sources.read_range, range(source.block.length), passes)
    return [indices, partial(sources.gather, source.block)], reordering, covered + len(reordering)


def _transform(stage: Stage) -> Resume:
    match stage:
        case Repeat(count=count):
            return partial(operators.repeat, count)
        case Take(count=count):
            return partial(operators.take, count)
        case Shard(count=count, index=index):
            return partial(operators.shard, count, index)
        case Shuffle():
            return shuffling(stage)
        case Batch(size=size, drop_remainder=drop_remainder):
            return Batcher(size, drop_remainder).start
    raise AssertionError(stage)
