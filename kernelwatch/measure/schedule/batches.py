"""Picks the cases that a free lane serves next, from one import."""

import itertools
import math
from collections.abc import Collection, Hashable, Sequence
from typing import NamedTuple

from .goals import Assessment, Urgency
from .state import CaseState

# A suspect waits for the end of its batch, and the verdict on a group needs several imports.
MOST_IN_A_BATCH = 250


class Waiting(NamedTuple):
    state: CaseState
    assessment: Assessment

    @property
    def import_key(self) -> Hashable:
        """Equal for the cases that one import can serve."""
        benchmark = self.state.benchmark
        return (
            benchmark.module,
            benchmark.cache_key,
            benchmark.unit == "bytes",
            self.assessment.plan.is_watched,
        )

    @property
    def rank(self) -> tuple[int, float]:
        """The lowest goes first."""
        return -self.assessment.urgency, self.assessment.price


Batch = Sequence[Waiting]


class TimeLeft(NamedTuple):
    seconds: float  # of the budget
    for_suspects: float
    for_each: float  # a lane's seconds, if all cases that wait had the same

    def seconds_for(self, urgency: Urgency) -> float:
        limits = {Urgency.OPEN: self.seconds, Urgency.OWED: math.inf, Urgency.SUSPECT: self.for_suspects}
        return limits[urgency]

    def allows(self, assessment: Assessment) -> bool:
        """A suspect's last round may overrun."""
        needed = assessment.cost if assessment.urgency is Urgency.OPEN else 0
        return self.seconds_for(assessment.urgency) > needed


def next_batch(queues: Collection[Batch], running: Collection[Batch], time_left: TimeLeft) -> Batch | None:
    """Each queue holds the cases of one `import_key`, by rank. `running` is what other lanes have yet to do.

    The case that goes first takes along those that are as pressing, and those that the budget will pay for.
    """
    for queue in sorted(filter(None, queues), key=lambda queue: queue[0].rank):
        allowed = (each for each in queue if time_left.allows(each.assessment))
        if first := next(allowed, None):
            lead = first.assessment
            highest = max(time_left.for_each, 2 * lead.price if lead.urgency is Urgency.OPEN else 0)
            others = (each for each in allowed if each.rank <= (-Urgency.OPEN, highest))
            return [first, *itertools.islice(others, MOST_IN_A_BATCH - 1)]
    # Rather than idle, take over half of another lane's batch, if that is worth an import.
    longest = max(running, key=len, default=())
    half = longest[(len(longest) + 1) // 2 :]
    return half if half and sum(each.assessment.cost for each in half) >= half[0].state.cost.imports else None
