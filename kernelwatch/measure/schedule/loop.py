"""The one loop that owns the cases' states, and keeps the lanes busy until no case wants a round."""

import math
import random
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from ...model import Problem
from .advance import advance
from .batches import Batch, TimeLeft, Waiting, next_batch
from .failures import Failures
from .goals import Census, Goal, Urgency
from .state import CaseState, Cost, Outcome, Plan, Retry, Sampled

LEAST_DEFAULT_BUDGET, DEFAULT_SECONDS_A_CASE = 570.0, 0.2
# Past the budget, suspects get this share of it again, or these seconds.
OVERTIME_SHARE, LEAST_OVERTIME = 0.5, 10.0
_REPORT_SECONDS = 1.0


class Lanes(Protocol):
    """Shares of a machine, real or simulated, that each run one round at a time."""

    count: int

    def now(self) -> float: ...

    def start(self, lane: int, batch: Batch, state: CaseState, plan: Plan) -> None:
        """The rounds of one batch share an import."""

    def wait(self) -> tuple[int, Outcome] | None:
        """For any lane's round to end, but not for long."""


@dataclass(frozen=True)
class Budget:
    seconds: float = math.inf
    bounds_suspects: bool = True  # otherwise they get whatever time they need, on top of it

    @classmethod
    def of(cls, asked: float | None, cases: int) -> "Budget":
        """For a comparison."""
        return cls(asked) if asked else cls(max(LEAST_DEFAULT_BUDGET, DEFAULT_SECONDS_A_CASE * cases), False)


@dataclass(frozen=True)
class Status:
    looked_at: int
    settled: int
    cases: int
    seconds_spent: float
    seconds_left: float | None  # a guess, once there is something to go by
    finished: Sequence[CaseState] = ()  # by this run, in the order in which they were


@dataclass
class _Running:
    batch: Batch
    ahead: deque[Waiting]
    done: list[Waiting] = field(default_factory=list)  # and want more
    current: Waiting | None = None
    began: float = 0.0


class Loop:
    """`states` hold what has been measured at every moment, so an interruption loses nothing."""

    def __init__(
        self,
        states: Iterable[CaseState],
        goal: Goal,
        budget: Budget,
        lanes: Lanes,
        seed: int | None = None,
        *,
        tries_all: bool = True,
    ) -> None:
        """Without `tries_all`, a module is given up once its cases are seen to fail alike."""
        self._failures = None if tries_all else Failures()
        self.states = {state.name: state for state in states}
        self._goal, self._budget, self._lanes, self._chance = goal, budget, lanes, random.Random(seed)
        self._census = self._count(is_final=False)
        self._queues: dict[Hashable, list[Waiting]] = defaultdict(list)
        self._running: dict[int, _Running] = {}
        self._finished: list[CaseState] = []
        self._to_go: dict[str, float] = {}  # the seconds of the cases that want more
        self._start, self._for_suspects, self._overtime = lanes.now(), 0.0, 0.0
        self._enqueue(self._assess(state) for state in self.states.values())
        self._unseen = set(self._to_go)

    @property
    def unfinished(self) -> Collection[str]:
        return self._to_go.keys()

    def run(self, report: Callable[[Status], None] = lambda status: None) -> None:
        next_report = self._start + _REPORT_SECONDS
        while True:
            for lane in range(self._lanes.count):
                while lane not in self._running and self._begin_batch(lane):
                    pass  # all its cases were spared
            if not self._running:
                self._to_go.clear()
                return
            if ended := self._lanes.wait():
                self._take(*ended)
            if self._lanes.now() >= next_report:
                report(self._status())
                next_report = self._lanes.now() + _REPORT_SECONDS

    def _begin_batch(self, lane: int) -> bool:
        if not self._unseen and not self._census.is_final:
            self._count_again()
        others = [each.ahead for each in self._running.values()]
        if batch := next_batch(self._queues.values(), list(map(list, others)), self._time_left()):
            names = {each.state.name for each in batch}
            key = batch[0].import_key
            self._queues[key] = [each for each in self._queues[key] if each.state.name not in names]
            for other in self._running.values():
                other.ahead = deque(each for each in other.ahead if each.state.name not in names)
            # A new order each time keeps one case from always following another.
            self._running[lane] = _Running(batch, deque(self._chance.sample(batch, len(batch))))
            self._begin_round(lane, is_first=True)
        return bool(batch)

    def _begin_round(self, lane: int, *, is_first: bool = False) -> None:
        running, time_left = self._running[lane], self._time_left()
        while running.ahead:
            running.current, running.began = running.ahead.popleft(), self._lanes.now()
            if problems := self._failures and self._failures.foreseen(running.current.state):
                self._spare(running.current.state, problems)
            elif is_first or time_left.allows(running.current.assessment):
                state, assessment = running.current
                for_calls = min(assessment.plan.seconds_for_calls, time_left.seconds_for(assessment.urgency))
                plan = replace(assessment.plan, seconds_for_calls=for_calls)
                return self._lanes.start(lane, running.batch, state, plan)
        # They were held back, or an idle lane would have paid an import for each.
        self._enqueue(self._running.pop(lane).done)

    def _spare(self, state: CaseState, problems: Mapping[str, Problem]) -> None:
        state = self.states[state.name] = advance(state, Sampled({}, Cost(), problems=problems))
        self._unseen.discard(state.name)
        del self._to_go[state.name]
        self._finished.append(state)

    def _take(self, lane: int, outcome: Outcome) -> None:
        running = self._running[lane]
        assert running.current
        name, assessment = running.current.state.name, running.current.assessment
        state = self.states[name] = advance(self.states[name], outcome)
        if isinstance(outcome, Retry) or state.doubt:
            return self._lanes.start(lane, running.batch, state, assessment.plan)
        if self._failures and name in self._unseen:
            self._failures.note(state)
        self._unseen.discard(name)
        if waiting := self._assess(state):
            running.done.append(waiting)
        else:
            self._finished.append(state)
        seconds = (self._lanes.now() - running.began) / self._lanes.count
        if Urgency.SUSPECT in (assessment.urgency, waiting and waiting.assessment.urgency):
            self._for_suspects += seconds
        if assessment.urgency is Urgency.SUSPECT and self._time_left().seconds <= 0:
            self._overtime += seconds
        self._begin_round(lane)

    def _count(self, *, is_final: bool) -> Census:
        return Census.of(self.states.values(), self._budget.seconds * self._lanes.count, is_final=is_final)

    def _count_again(self) -> None:
        """Once all have had a round. The fewer the change reaches, the more time each of those is worth."""
        self._census = self._count(is_final=True)
        held = (each for run in self._running.values() for each in (run.current, *run.ahead, *run.done))
        busy = {each.state.name for each in held if each}
        self._queues.clear()
        self._enqueue(self._assess(state) for state in self.states.values() if state.name not in busy)

    def _assess(self, state: CaseState) -> Waiting | None:
        self._to_go.pop(state.name, None)
        assessment = None if state.is_answered else self._goal.assess(state, self._census)
        if assessment:
            self._to_go[state.name] = max(assessment.cost, assessment.seconds_to_go)
        return assessment and Waiting(state, assessment)

    def _enqueue(self, cases: Iterable[Waiting | None]) -> None:
        keys = set()
        for each in filter(None, cases):
            self._queues[each.import_key].append(each)
            keys.add(each.import_key)
        for key in keys:
            self._queues[key].sort(key=lambda each: each.rank)

    def _time_left(self) -> TimeLeft:
        left, for_suspects = self._budget.seconds - (self._lanes.now() - self._start), math.inf
        if self._budget.bounds_suspects:
            for_suspects = max(LEAST_OVERTIME, OVERTIME_SHARE * self._budget.seconds) - self._overtime
        else:
            left += self._for_suspects
        for_suspects = max(left, for_suspects)
        return TimeLeft(left, for_suspects, left * self._lanes.count / max(1, len(self._to_go)))

    def _status(self) -> Status:
        cases, spent = len(self.states), self._lanes.now() - self._start
        looked_at, left = cases - len(self._unseen), None
        if seen := sum(bool(state.costs) for state in self.states.values()):
            first_rounds = len(self._unseen) * spent / seen
            later = sum(self._to_go.values()) / self._lanes.count * (1 + len(self._unseen) / seen)
            left = max(first_rounds, min(first_rounds + later, self._time_left().seconds))
        return Status(looked_at, cases - len(self._to_go), cases, spent, left, self._finished)
