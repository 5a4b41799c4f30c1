"""Describes how a plan will run."""

from collections.abc import Sequence

from ..plan.stages import (
    Apply,
    Batch,
    Generated,
    Prefetch,
    Range,
    Repeat,
    Shard,
    Shuffle,
    Skip,
    Stage,
    Step,
    Take,
    Tensors,
)
from .calls import describe
from .schedule import Schedule, Wiring


def explain(schedule: Schedule) -> str:
    """One line for each stage, source first."""
    wiring, lines = Wiring(schedule, only_to_explain=True), []
    for index, (stage, steps) in enumerate(zip(schedule.plan, schedule.steps, strict=True)):
        takes_blocks = wiring.spec is not None
        if index >= schedule.source.covered:
            wiring.add(index)
        lines.append(_line(stage, steps, takes_blocks, wiring))
    return "\n".join(lines)


def _line(stage: Stage, steps: Sequence[Step], takes_blocks: bool, wiring: Wiring) -> str:
    match stage:
        case Tensors(block, sliced):
            return (
                f"FromTensorSlices({block.length}): {block.spec}" if sliced else f"FromTensors: {block.spec}"
            )
        case Range(numbers):
            return f"Range({numbers.start}, {numbers.stop}, {numbers.step}): int64"
        case Generated(make_iterator):
            return f"FromGenerator({describe(make_iterator)})"
        case Repeat(count=count):
            return f"Repeat({'forever' if count is None else count})"
        case Take(count=count):
            return f"Take({count})"
        case Skip(index=count):
            return f"Skip({count})"
        case Shard(count=count, index=index):
            return f"Shard({count}, {index})"
        case Shuffle(buffer_size=size):
            return f"Shuffle({size})" + (": element by element" if takes_blocks and not wiring.spec else "")
        case Prefetch(count=count):
            without = "in blocks, with no thread" if wiring.spec else "with no thread"
            return f"Prefetch({count}): {'on a thread' if wiring.uses_threads else without}"
        case Batch(size=size, drop_remainder=drop_remainder):
            return f"Batch({size}{', drop_remainder' if drop_remainder else ''})"
        case Apply():
            return f"{type(stage).__name__}({_count(steps)}): {_how(steps, wiring)}"
    raise AssertionError(stage)


def _count(steps: Sequence[Step]) -> str:
    filters = sum(step.is_filter for step in steps)
    counts = {"map": len(steps) - filters, "filter": filters}
    return ", ".join(f"{count} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count)


def _how(steps: Sequence[Step], wiring: Wiring) -> str:
    compiled = wiring.compiled
    traced = compiled.traced if compiled else 0
    if traced == len(steps):
        return f"traced, giving {wiring.spec}"
    how = "called per element"
    if wiring.uses_threads:
        how += f" on up to {max(step.threads for step in steps[traced:])} threads"
    if compiled is None:
        return how
    if compiled.program.instructions and not traced:  # all was traced, but a backend cannot run it
        return f"{how}: {compiled.obstacle}"
    how += f" from step {traced + 1}, {describe(steps[traced].function)}: {compiled.obstacle}"
    return f"{traced} traced, then {how}" if traced else how
