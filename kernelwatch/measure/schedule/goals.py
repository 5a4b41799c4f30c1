"""What a run is after. A goal assesses a case: how badly it wants another round, and of what kind."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from math import inf
from typing import NamedTuple, Protocol

from .state import CaseState, Plan


class Urgency(IntEnum):
    OPEN = 1  # as far as the budget goes
    OWED = 2  # whatever the budget
    SUSPECT = 3  # before any other case, and a little past the budget


class Assessment(NamedTuple):
    urgency: Urgency
    plan: Plan
    cost: float = 0.0  # the seconds that a round is likely to take, at least
    price: float = 0.0  # among equally urgent cases, the lowest goes first
    seconds_to_go: float = 0.0  # a guess at what it will take in all


class Census(NamedTuple):
    """Of a run, as far as is known."""

    cases: int  # that every contender can run
    reached: int  # those of them that are not untouched
    budget: float  # the seconds of all lanes together
    is_final: bool  # every case has had a round

    @classmethod
    def of(cls, states: Collection[CaseState], budget: float, *, is_final: bool) -> "Census":
        able = [state.measurement for state in states if not state.measurement.problems]
        return cls(
            max(1, len(able)), max(1, sum(each.basis != "untouched" for each in able)), budget, is_final
        )


class Goal(Protocol):
    def assess(self, state: CaseState, census: Census) -> Assessment | None:
        """None if the case has had enough."""


@dataclass(frozen=True)
class Values:
    """A few rounds of each case, for its value and its ratios to peers."""

    rounds: int
    seconds: float  # of sampling, for each case and contender
    is_recorded: bool = False
    optional: Collection[str] = ()  # these cases are left out once the budget is spent
    limit: float = inf  # for them

    def assess(self, state: CaseState, census: Census) -> Assessment | None:
        is_optional = state.name in self.optional
        # Peers are measured only beside the contender that they are peers of.
        if state.live[:1] != list(state.cases)[:1] or not state.live:
            return None
        # A first round gives nothing if watching it cost too much, or if it met the limit.
        is_spent = len(state.costs) > 1 or state.cost.own > self.limit
        rounds_to_go = self._rounds(state) - state.new_rounds
        if rounds_to_go <= 0 or (is_optional and is_spent):
            return None
        plan = Plan(
            self.seconds * len(state.live) / self.rounds,
            is_watched=not state.seen,
            is_recorded=self.is_recorded,
            limit=self.limit if is_optional else inf,
        )
        urgency = Urgency.OPEN if is_optional else Urgency.OWED
        return Assessment(urgency, plan, state.cost.total, len(state.costs), rounds_to_go * state.cost.total)

    def _rounds(self, state: CaseState) -> int:
        is_time = state.benchmark.type == "time"
        if not self.is_recorded:
            return self.rounds if is_time else 1
        return state.benchmark.rounds or (self.rounds if is_time and state.cost.call < 1 else 1)
