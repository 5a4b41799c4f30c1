"""What the rounds of one case say about the change from one contender to another."""

import math
import statistics
from dataclasses import dataclass
from typing import Self

from ..model import BASE, HEAD, Measurement, Samples
from .turns import sample_change

# A round of this many calls meets every cost that is paid on one call in as many.
THOROUGH_CALLS = 50
# Of a long round's excess. A cost that has gone is less worth the time than one that has come.
_NO_RARE_COST_WITHIN = math.log(0.8), math.log(1.05)


@dataclass(frozen=True)
class Evidence:
    changes: list[float]  # each round's log ratio of typical samples
    totals: list[float]  # that of the means, for the rounds with the most calls
    excesses: list[float]  # for those rounds, the second less the first
    errors: list[float | None]  # of each change, within its round
    calls: int = 1  # in the longest round
    is_exact_tie: bool = False  # sizes that are equal to the byte need no second round
    # They hint at a cost that shorter ones would miss, so only their totals count.
    needs_long_rounds: bool = False

    @classmethod
    def of(cls, measurement: Measurement, base: str = BASE, head: str = HEAD) -> Self:
        rounds = [(each[base], each[head]) for each in measurement.rounds if base in each and head in each]
        calls = max((_calls(*both) for both in rounds), default=1)
        totals, excesses = _totals(rounds, max(THOROUGH_CALLS, calls // 2))
        low, high = _NO_RARE_COST_WITHIN
        needs_long_rounds = not low < statistics.fmean(excesses or [0.0]) < high
        if not needs_long_rounds:
            totals, excesses = _totals(rounds, min(THOROUGH_CALLS, (calls + 1) // 2))
        changes = [new.offset - old.offset for old, new in rounds]
        is_tie = measurement.unit == "bytes" and bool(changes) and not any(changes)
        return cls(
            changes, totals, excesses, [_error(*both) for both in rounds], calls, is_tie, needs_long_rounds
        )

    @property
    def total(self) -> float:
        """The change of the means. Most long rounds may miss a random cost, and one may have stalled."""
        if self.needs_long_rounds and len(self.totals) > 1:
            return statistics.fmean(sorted(self.totals, key=abs)[:-1])
        return statistics.median(self.totals or [0.0])

    @property
    def excess(self) -> float:
        return statistics.median(self.excesses) if self.excesses else 0.0


def _totals(rounds: list[tuple[Samples, Samples]], fewest_calls: int) -> tuple[list[float], list[float]]:
    totals, excesses = [], []
    for old, new in rounds:
        if _calls(old, new) >= fewest_calls and old.mean is not None and new.mean is not None:
            totals.append(sample_change(old.mean, new.mean))
            excesses.append(totals[-1] - new.offset + old.offset)
    return totals, excesses


def _calls(base: Samples, head: Samples) -> int:
    return min(base.calls, head.calls)


def _error(base: Samples, head: Samples) -> float | None:
    known = [each.error for each in (base, head) if each.error is not None]
    return math.hypot(*known) if known else None
