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
from .schedule import Forecast, Schedule


def explain(schedule: Schedule) -> str:
    """One line for each stage, source first."""
    forecasts = list(schedule.forecast())
    return "\n".join(map(_line, schedule.plan, schedule.steps, [Forecast(None), *forecasts], forecasts))


def _line(stage: Stage, steps: Sequence[Step], before: Forecast, forecast: Forecast) -> str:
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
            return f"Shuffle({size})" + (": element by element" if before.spec and not forecast.spec else "")
        case Prefetch(count=count):
            without = "in blocks, with no thread" if forecast.spec else "with no thread"
            return f"Prefetch({count}): {'on a thread' if forecast.uses_threads else without}"
        case Batch(size=size, drop_remainder=drop_remainder):
            return f"Batch({size}{', drop_remainder' if drop_remainder else ''})"
        case Apply():
            return f"{type(stage).__name__}({_count(steps)}): {_how(steps, forecast)}"
    raise AssertionError(stage)


def _count(steps: Sequence[Step]) -> str:
    filters = sum(step.is_filter for step in steps)
    counts = {"map": len(steps) - filters, "filter": filters}
    return ", ".join(f"{count} {noun}{'s' * (count > 1)}" for noun, count in counts.items() if count)


def _how(steps: Sequence[Step], forecast: Forecast) -> str:
    compiled = forecast.compiled
    traced = compiled.traced if compiled else 0
    if traced == len(steps):
        return f"traced, giving {forecast.spec}"
    how = "called per element"
    if forecast.uses_threads:
        how += f" on up to {max(step.threads for step in steps[traced:])} threads"
    if compiled is None:
        return how
    if compiled.program.instructions and not traced:  # all was traced, but a backend cannot run it
        return f"{how}: {compiled.obstacle}"
    how += f" from step {traced + 1}, {describe(steps[traced].function)}: {compiled.obstacle}"
    return f"{traced} traced, then {how}" if traced else how
