"""From paired samples to a change and its uncertainty, on a logarithmic scale.

The unit of evidence is a pair of processes, not a sample: each process carries a bias of its own
(where its memory and code happened to land) that no number of samples averages away.
"""

import itertools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import stdtrit

from .samples import Pair

TRIMMED_SHARE = 0.2
# Processes often fall into a fast and a slow mode. Until there are `enough_pairs`, agreement between
# pairs may be luck, and only a change larger than such modes tend to be is believed.
FEW_PAIRS_HALF_WIDTH = math.log(1.25)


@dataclass(frozen=True)
class Estimate:
    change: float  # log(head / base)
    standard_error: float  # infinite after a single pair
    degrees_of_freedom: int
    pairs: int


def sample_change(base: float, head: float) -> float:
    if base > 0 and head > 0:
        return math.log(head) - math.log(base)
    # A tracked value may be zero or negative. This agrees with the logarithm for small changes.
    return 0.0 if head == base else 2 * (head - base) / (abs(head) + abs(base))


def pair_change(pair: Pair) -> float:
    """Neighbouring samples share the machine's drift, and the median ignores interrupted ones."""
    return statistics.median(map(sample_change, pair.base, pair.head))


def _chance_of_agreeing(pairs: int, exceptions: int) -> float:
    """A bound on how often all but a few pairs lean the same way, if processes fall into two modes.

    At most one pair in four has its base in the fast mode and its head in the slow one, and vice versa.
    """
    return 2 * math.comb(pairs, exceptions) / 4 ** (pairs - exceptions)


def enough_pairs(error_rate: float) -> int:
    return next(pairs for pairs in itertools.count(2) if _chance_of_agreeing(pairs, 0) <= error_rate)


def estimate(pairs: Sequence[Pair], error_rate: float = 0.05) -> Estimate:
    """The trimmed mean of the pairs' changes, with Tukey and McLaughlin's standard error."""
    return combine([pair_change(pair) for pair in pairs], error_rate)


def combine(changes: Sequence[float], error_rate: float) -> Estimate:
    count = len(changes)
    if count == 1:
        return Estimate(changes[0], math.inf, 0, 1)
    # Only pairs that can be spared are trimmed, or the rest could agree by luck.
    trimmed = int(TRIMMED_SHARE * count)
    while trimmed and _chance_of_agreeing(count, trimmed) > error_rate / 4:
        trimmed -= 1
    kept = sorted(changes)[trimmed : count - trimmed]
    winsorized = [kept[0]] * trimmed + kept + [kept[-1]] * trimmed
    centre = statistics.fmean(winsorized)
    squares = sum((change - centre) ** 2 for change in winsorized)
    standard_error = math.sqrt(squares / (len(kept) * (len(kept) - 1)))
    return Estimate(statistics.fmean(kept), standard_error, len(kept) - 1, count)


def half_width(found: Estimate, error_rate: float) -> float:
    """Half the width of the interval that misses the true change at the given rate."""
    if found.pairs == 1:
        return math.inf
    return -float(stdtrit(found.degrees_of_freedom, error_rate / 2)) * found.standard_error
