"""Shares the time that is left among the cases that are still in doubt."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

# The rest is shared evenly, so that costly cases are not starved by those that can reach a verdict.
SHARE_FOR_FIRST_VERDICTS = 0.8


class Demand(NamedTuple):
    cost: float  # seconds for one more round
    spent: float  # seconds so far
    needed: int  # further rounds that a verdict is likely to take
    wanted: int  # further rounds at most

    def times(self, lanes: int) -> "Demand":
        """For a case that keeps this many lanes from other work."""
        return self._replace(cost=self.cost * lanes, spent=self.spent * lanes)


def allot(demands: Sequence[Demand], seconds: float) -> list[int]:
    """How many more rounds each case may have, in all within `seconds`."""
    if sum(demand.cost * demand.wanted for demand in demands) <= seconds:
        return [demand.wanted for demand in demands]
    rounds = [0] * len(demands)
    reserve = SHARE_FOR_FIRST_VERDICTS * seconds
    for index in sorted(range(len(demands)), key=lambda i: demands[i].cost * demands[i].needed):
        demand = demands[index]
        count = demand.needed
        if count > demand.wanted or count * demand.cost > reserve:
            continue
        rounds[index] = count
        reserve -= count * demand.cost
        seconds -= count * demand.cost

    # The next round goes to whichever case will then have had the least time.
    queue = [(d.spent + (rounds[index] + 1) * d.cost, index) for index, d in enumerate(demands)]
    heapq.heapify(queue)
    while queue:
        spent, index = heapq.heappop(queue)
        demand = demands[index]
        if rounds[index] < demand.wanted and demand.cost <= seconds:
            rounds[index] += 1
            seconds -= demand.cost
            heapq.heappush(queue, (spent + demand.cost, index))
    return rounds
