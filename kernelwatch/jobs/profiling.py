"""Runs the rounds that profile one case on two sides."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from ..measure.profiles.allocations import Allocations
from ..measure.profiles.goal import Profiles
from ..measure.rounds.lanes import RealLanes
from ..measure.rounds.processes import Cancelled, Processes
from ..measure.schedule.loop import Budget, Loop
from ..measure.schedule.state import CaseState
from ..model import Explanation, Suite
from ..terminal import saying_while
from ..verdict.costs import Part
from .sides import Side, contenders_of, describe_differences, differences_between


class NotExplained(Exception):
    """The case gave no profile; the message says why."""


@dataclass(frozen=True)
class Profiling:
    processes: Processes
    suite: Suite
    base: Side
    head: Side
    cpus: Sequence[int] | None

    def time(self, state: CaseState, budget: Budget, fewest_rounds: int) -> Explanation:
        goal = Profiles(self.suite, differences_between(self.base, self.head), fewest_rounds)
        state, why = self._run(state, goal, budget)
        if found := goal.explanation(state, self.base.build.source.label, self.head.build.source.label):
            found.differences = describe_differences(self.base, self.head)
            return found
        raise NotExplained(why or "its calls are too few and too short to be profiled")

    def memory(self, state: CaseState) -> list[Part]:
        goal = Allocations(self.suite, differences_between(self.base, self.head))
        if why := self._run(state, goal, Budget())[1]:
            raise NotExplained(why)
        return goal.parts()

    def _run(self, state: CaseState, goal: Profiles | Allocations, budget: Budget) -> tuple[CaseState, str]:
        """Also returns what ended it early, if anything did."""
        contenders = contenders_of(self.base, self.head)
        lanes = RealLanes(self.processes, self.suite, contenders, cpus=self.cpus, afterwards=goal.collect)
        loop = Loop([state], goal, budget, lanes)
        with contextlib.suppress(Cancelled), lanes, saying_while(f"Profiling {state.name}"):
            loop.run()
        state = loop.states[state.name]
        return state, problem_of(state) or "it takes too long" * bool(loop.unfinished)


def can_be_profiled(state: CaseState) -> bool:
    """A command's program is brought into the worker for it."""
    return state.benchmark.type == "time" and (not state.benchmark.is_raw or bool(state.benchmark.command))


def problem_of(state: CaseState) -> str:
    problems = state.measurement.problems.items()
    return next((f"{each.kind} on the {side}: {each.reason}" for side, each in problems), "")
