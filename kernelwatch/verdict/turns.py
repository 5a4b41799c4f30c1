"""From the turns that contenders took in one round to each one's `Samples`."""

import math
import statistics
from collections.abc import Sequence

from ..model import Samples

Turns = Sequence[Sequence[float]]  # the samples of each turn

KEPT_VALUES = 5
_FEWEST_FOR_QUARTILES = 4
# From the distance between the quartiles of normal values to the standard error of their median, times √n.
_MEDIAN_ERROR = 1.2533 / 1.349


def sample_change(base: float, head: float) -> float:
    if base > 0 and head > 0:
        return math.log(head) - math.log(base)
    # A tracked value may be zero or negative. This agrees with the logarithm for small changes.
    return 0.0 if head == base else 2 * (head - base) / (abs(head) + abs(base))


def offset_of(turns: Turns, reference: Turns) -> tuple[float, float | None]:
    """The log ratio and its standard error.

    A turn's least sample found its caches warm and was not interrupted. But on some processors a turn's first
    is quicker and less steady than the rest, so the last samples count instead where they agree better.
    """
    own, theirs = list(map(min, turns)), list(map(min, reference))
    if min(len(own), len(theirs)) < _FEWEST_FOR_QUARTILES:
        changes = _changes(own, theirs)
        return statistics.median(changes), max(changes) - min(changes) if len(changes) > 1 else None
    last = _median_change([turn[-1] for turn in turns], [turn[-1] for turn in reference])
    return min(_median_change(own, theirs), last, key=lambda found: found[1])


def _changes(own: Sequence[float], theirs: Sequence[float]) -> list[float]:
    """Each turn against the reference's before and after it, which share the machine's drift."""
    return [*map(sample_change, theirs, own), *map(sample_change, theirs[1:], own)]


def _median_change(own: Sequence[float], theirs: Sequence[float]) -> tuple[float, float]:
    low, middle, high = statistics.quantiles(_changes(own, theirs))
    return middle, _MEDIAN_ERROR * (high - low) / math.sqrt(min(len(own), len(theirs)))


def condense(turns: Turns, reference: Turns, number: int = 1, kept: int = KEPT_VALUES) -> Samples:
    """The first half of each turn is left out of the values: another contender has just had the caches."""
    offset, error = offset_of(turns, reference) if turns is not reference else (0.0, None)
    every = [value for turn in turns for value in turn]
    steady = sorted(value for turn in turns for value in turn[len(turn) // 2 :])
    if len(steady) > kept:
        steady = [steady[(2 * at + 1) * len(steady) // (2 * kept)] for at in range(kept)]
    mean = math.fsum(every) / len(every) if len(every) > 1 else None
    return Samples(steady, offset, error, mean, number * len(every), number)
