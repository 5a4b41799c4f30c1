"""From the changes that rounds found to one change and its uncertainty, on a logarithmic scale.

The unit of evidence is a round, not a sample: each process carries a bias of its own (where its memory and
code happened to land) that no number of samples averages away.
"""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

TRIMMED_SHARE = 0.2
WIDEST_INTERVAL = math.log(1000)


@dataclass(frozen=True)
class Estimate:
    change: float  # log(head / base)
    standard_error: float  # infinite after a single round
    degrees_of_freedom: int
    rounds: int

    def half_width(self, error_rate: float) -> float:
        """Of the interval that misses the true change at this rate, on either side together."""
        if self.rounds == 1:
            return math.inf
        return student_quantile(self.degrees_of_freedom, error_rate / 2) * self.standard_error


def ratio_interval(change: float, margin: float) -> tuple[float | None, float | None]:
    """Its low and high end, unless it is so wide that it says nothing."""
    if margin < WIDEST_INTERVAL:
        return math.exp(change - margin), math.exp(change + margin)
    return None, None


@functools.lru_cache(4096)
def student_quantile(degrees_of_freedom: int, tail: float) -> float:
    from scipy.special import stdtrit  # a third of a command's start-up, which many never need

    return -float(stdtrit(degrees_of_freedom, tail))


def _chance_of_agreeing(rounds: int, exceptions: int) -> float:
    """A bound on how often all but a few rounds lean the same way, if processes fall into two modes.

    At most one round in four has its base in the fast mode and its head in the slow one, and vice versa.
    """
    return 2 * math.comb(rounds, exceptions) / 4 ** (rounds - exceptions)


@functools.lru_cache(64)
def enough_rounds(error_rate: float) -> int:
    return next(rounds for rounds in itertools.count(2) if _chance_of_agreeing(rounds, 0) <= error_rate)


def combine(changes: Sequence[float], error_rate: float) -> Estimate:
    """The trimmed mean, with Tukey and McLaughlin's standard error."""
    count = len(changes)
    if count == 1:
        return Estimate(changes[0], math.inf, 0, 1)
    # Only rounds that can be spared are trimmed, or the rest could agree by luck.
    trimmed = int(TRIMMED_SHARE * count)
    while trimmed and _chance_of_agreeing(count, trimmed) > error_rate / 4:
        trimmed -= 1
    kept = sorted(changes)[trimmed : count - trimmed]
    winsorized = [kept[0]] * trimmed + kept + [kept[-1]] * trimmed
    centre = math.fsum(winsorized) / count
    squares = sum((change - centre) ** 2 for change in winsorized)
    standard_error = math.sqrt(squares / (len(kept) * (len(kept) - 1)))
    return Estimate(math.fsum(kept) / len(kept), standard_error, len(kept) - 1, count)
