"""Turns a plan into an iterator."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

from . import operators
from .chunks import Start, drive
from .elements import Element
from .fused import FusedStage, run_unfused
from .stages import Apply, Batch, Range, Repeat, Stage, Take, Tensors

# Each stage may wrap its source's iterator in one of its own. These bound how deep they nest.
_NESTED_GENERATORS = 16  # each takes a Python frame
_NESTED_BUILTINS = 256  # each takes only a small C frame


def iterate(plan: Sequence[Stage], *, traced: bool) -> Iterator[Element]:
    source, *rest = plan
    passes: int | None = 1
    if rest and isinstance(rest[0], Repeat):  # so that a short source still fills whole blocks
        passes = rest[0].count
        del rest[0]
    stages = [_read(source, passes)]
    depth = 0.0
    for stage in rest:
        if depth >= 1:
            stages.append(operators.unwind)
            depth = 0
        stages.append(_transform(stage, traced))
        depth += 1 / (_NESTED_BUILTINS if isinstance(stage, Apply) and not traced else _NESTED_GENERATORS)
    return chain.from_iterable(drive(stages))


def _read(source: Stage, passes: int | None) -> Start:
    match source:
        case Tensors(block):
            return partial(operators.read_block, block, passes)
        case Range(numbers):
            return partial(operators.read_range, numbers, passes)
    raise AssertionError(source)


def _transform(stage: Stage, traced: bool) -> Start:
    match stage:
        case Repeat(count=count):
            return partial(operators.repeat, count)
        case Take(count=count):
            return partial(operators.take, count)
        case Batch(size=size, drop_remainder=drop_remainder):
            return partial(operators.batch, size, drop_remainder)
        case Apply() if traced:
            return FusedStage(stage.steps()).run
        case Apply():
            (step,) = stage.steps()
            return partial(run_unfused, step)
    raise AssertionError(stage)
