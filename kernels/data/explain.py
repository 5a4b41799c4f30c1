"""Describes a plan."""

from collections.abc import Sequence

import numpy as np

from .blocks import Leaf, Spec
from .calls import describe
from .elements import unflatten
from .stages import Apply, Batch, Range, Repeat, Stage, Step, Take, Tensors
from .tracing import trace


def explain(plan: Sequence[Stage], *, traced: bool) -> str:
    """One line for each stage, source first."""
    lines = []
    spec: Spec | None = None  # of the elements so far, as long as they come in blocks
    for stage in plan:
        match stage:
            case Tensors(block, sliced):
                spec = block.spec
                name = f"FromTensorSlices({block.length})" if sliced else "FromTensors"
                lines.append(f"{name}: {_describe_spec(spec)}")
            case Range(numbers):
                spec = Spec(None, (Leaf(np.dtype(np.int64), ()),))
                lines.append(f"Range({numbers.start}, {numbers.stop}, {numbers.step}): int64")
            case Repeat(count=count):
                lines.append(f"Repeat({'forever' if count is None else count})")
            case Take(count=count):
                lines.append(f"Take({count})")
            case Batch(size=size, drop_remainder=drop_remainder):
                lines.append(f"Batch({size}{', drop_remainder' if drop_remainder else ''})")
                spec = _batched(spec, size)
            case Apply():
                steps = stage.steps()
                how, spec = _describe_tracing(steps, spec if traced else None)
                lines.append(f"{type(stage).__name__}({_count(steps)}): {how}")
    return "\n".join(lines)


def _batched(spec: Spec | None, size: int) -> Spec | None:
    if spec is None or not spec.is_numeric:
        return None
    return Spec(spec.structure, tuple(Leaf(dtype, (size, *shape)) for dtype, shape in spec.leaves))


def _count(steps: Sequence[Step]) -> str:
    filters = sum(step.is_filter for step in steps)
    counts = {"map": len(steps) - filters, "filter": filters}
    return ", ".join(f"{count} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count)


def _describe_tracing(steps: Sequence[Step], spec: Spec | None) -> tuple[str, Spec | None]:
    if spec is None:
        return "called per element", None
    program, traced, obstacle = trace(steps, spec)
    if traced == len(steps):
        return f"traced, giving {_describe_spec(program.spec)}", program.spec
    rest = f"called per element from step {traced + 1}, {describe(steps[traced].function)}: {obstacle}"
    return (f"{traced} traced, then {rest}" if traced else rest), None


class _Text(str):
    __repr__ = str.__str__


def _describe_spec(spec: Spec) -> str:
    leaves = (_Text(f"{dtype}{list(shape) or ''}") for dtype, shape in spec.leaves)
    return repr(unflatten(spec.structure, leaves))
