"""Shares the time that is left among the cases that are still in doubt."""

import heapq
from collections.abc import Sequence
from typing import NamedTuple

# The rest is shared evenly, so that costly cases are not starved by those that can reach a verdict.
SHARE_FOR_FIRST_VERDICTS = 0.7


class Demand(NamedTuple):
    cost: float  # seconds for one more pair
    spent: float  # seconds so far
    needed: int  # further pairs before a small change can be judged at all
    wanted: int  # further pairs at most


def allot(demands: Sequence[Demand], seconds: float) -> list[int]:
    """How many more pairs each case may have, in all within `seconds`.

    It never looks at the samples, so it cannot stop a case just when luck makes it look changed.
    """
    pairs = [0] * len(demands)
    reserve = SHARE_FOR_FIRST_VERDICTS * seconds
    for index in sorted(range(len(demands)), key=lambda i: demands[i].cost * demands[i].needed):
        demand = demands[index]
        count = min(demand.needed, demand.wanted)
        if count * demand.cost > reserve:
            break
        pairs[index] = count
        reserve -= count * demand.cost
        seconds -= count * demand.cost

    # The next pair goes to whichever case will then have had the least time.
    queue = [(d.spent + (pairs[index] + 1) * d.cost, index) for index, d in enumerate(demands)]
    heapq.heapify(queue)
    while queue:
        spent, index = heapq.heappop(queue)
        demand = demands[index]
        if pairs[index] < demand.wanted and demand.cost <= seconds:
            pairs[index] += 1
            seconds -= demand.cost
            heapq.heappush(queue, (spent + demand.cost, index))
    return pairs
