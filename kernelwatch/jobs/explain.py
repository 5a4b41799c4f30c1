"""Finds the functions that a change in a case's time went to."""

import contextlib
import re
import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import repeat

from ..asv_adapter.project import Project
from ..errors import UsageError
from ..measure.finding.selection import Selection
from ..measure.profiles.allocations import Allocations
from ..measure.profiles.goal import Profiles
from ..measure.profiles.recording import native_library
from ..measure.rounds.lanes import RealLanes
from ..measure.rounds.processes import Cancelled, Processes
from ..measure.schedule.loop import Budget, Loop
from ..measure.schedule.state import CaseState
from ..model import BASE, HEAD, Explanation, Measurement, Suite
from ..terminal import say, saying_while
from ..verdict import Comparison, Judgement, Verdict
from ..verdict.costs import largest_of
from .measuring import find_cases, jobs_for
from .options import Options
from .sides import BuildRequest, Side, build_sides, describe_differences, differences_between, suite_for

DEFAULT_BUDGET, FEWEST_ROUNDS = 30.0, 6
# For a change that is explained unasked. The round that is under way at the second limit is given up.
UNASKED_BUDGET, UNASKED_LIMIT, FEWEST_UNASKED_ROUNDS = 13.0, 15.0, 3
_MOST_NAMED = 10
TIME, MEMORY = "time", "memory"


class NotExplained(Exception):
    """The case gave no profile; the message says why."""


def explain(
    project: Project, base: BuildRequest, head: BuildRequest, patterns: Sequence[str], options: Options
) -> Explanation:
    """Of the one case that `patterns` match, or that one of them spells out. Nothing is stored."""
    native_library()
    with project.lock(stores=False):
        old, new = build_sides(project, base, head)
        suite = suite_for(old, new, options.attributes)
        options = replace(options, selection=Selection([*patterns, *map(re.escape, patterns)]))
        jobs_for(options, 1)  # refuses CPUs that cannot be had
        budget = Budget(options.budget or DEFAULT_BUDGET)
        with Processes() as processes:
            states = find_cases(processes, suite, [old.contender(BASE), new.contender(HEAD)], options)
            state = _the_one(states, patterns)
            return _profile(processes, suite, old, new, state, budget, options, FEWEST_ROUNDS)


def explain_changes(
    comparison: Comparison,
    suite: Suite,
    base: Side,
    head: Side,
    states: Sequence[CaseState],
    options: Options,
) -> Iterator[tuple[Judgement, str]]:
    """Of the largest that were measured just now. Yields each case as it gets its causes, and of what.

    A failure costs only that case's causes.
    """
    timed = {
        state.name: state for state in states if state.cases and state.new_rounds and _is_timed_call(state)
    }
    cases, most = (
        [found for found in comparison.judgements if found.name in timed],
        head.project.settings.explain,
    )
    slower, faster = (
        [f for f in cases if f.verdict is each][:most] for each in (Verdict.SLOWER, Verdict.FASTER)
    )
    heavier = [f for f in cases if f.memory and f.memory.verdict is Verdict.SLOWER]
    heavier.sort(key=lambda found: found.memory.base - found.memory.head if found.memory else 0)
    heavier = [found for found in heavier if not timed[found.name].benchmark.command][:most]
    for found, what in [
        *zip(slower, repeat(TIME)),
        *zip(heavier, repeat(MEMORY)),
        *zip(faster, repeat(TIME)),
    ]:
        if what == TIME and found.is_profiled:
            continue
        try:
            with _briefly(timed[found.name]) as (processes, state):
                if what == TIME:
                    budget = Budget(UNASKED_BUDGET)
                    explanation = _profile(
                        processes, suite, base, head, state, budget, options, FEWEST_UNASKED_ROUNDS
                    )
                    comparison.explain(found, explanation)
                elif memory := found.memory:
                    goal = Allocations(suite, differences_between(base, head))
                    _run(processes, suite, base, head, state, goal, Budget(), options)
                    memory.causes = largest_of(goal.parts(), memory.head - memory.base)
        except Exception as error:
            say(f"{found.name} is not explained: {error}")
        else:
            yield found, what


def _the_one(states: Sequence[CaseState], patterns: Sequence[str]) -> CaseState:
    cases = [state for state in states if state.cases]
    cases = [state for state in cases if state.name in patterns] or cases
    timed = list(filter(_is_timed_call, cases))
    if len(timed) > 1:
        names = [state.name for state in timed[:_MOST_NAMED]] + ["…"] * (len(timed) > _MOST_NAMED)
        raise UsageError("\n  ".join([f"-b must pick one case, and it matches {len(timed)}:", *names]))
    if cases and not timed:
        raise UsageError(f"{cases[0].name} does not time a call in its own process, so it has no profile")
    if not timed:
        broken = [f"; {state.name} {_problem(state)}" for state in states]
        raise UsageError(f"no case matches {' or '.join(patterns)}{''.join(broken[:1])}")
    return timed[0]


def _is_timed_call(state: CaseState) -> bool:
    """A command's program is brought into the worker to be profiled."""
    return state.benchmark.type == "time" and (not state.benchmark.is_raw or bool(state.benchmark.command))


@contextlib.contextmanager
def _briefly(judged: CaseState) -> Iterator[tuple[Processes, CaseState]]:
    """For rounds of its own, which start from what the verdict's have learnt about the case."""
    if min(cost.own for cost in judged.costs) > UNASKED_LIMIT:
        raise NotExplained("its calls take too long; `kernelwatch explain` has the time")
    with Processes() as processes:
        limit = threading.Timer(UNASKED_LIMIT, processes.cancel)
        limit.start()
        try:
            yield (
                processes,
                replace(judged, measurement=Measurement(judged.name), costs=(), new_rounds=0, stored=None),
            )
        finally:
            limit.cancel()


def _profile(
    processes: Processes,
    suite: Suite,
    base: Side,
    head: Side,
    state: CaseState,
    budget: Budget,
    options: Options,
    fewest: int,
) -> Explanation:
    goal = Profiles(suite, differences_between(base, head), fewest)
    state, is_cut_short = _run(processes, suite, base, head, state, goal, budget, options)
    if found := goal.explanation(state, base.build.source.label, head.build.source.label):
        found.differences = describe_differences(base, head)
        return found
    if is_cut_short:
        raise NotExplained("it takes too long; `kernelwatch explain` has the time")
    raise NotExplained(_problem(state) or "its calls are too few and too short to be profiled")


def _run(
    processes: Processes,
    suite: Suite,
    base: Side,
    head: Side,
    state: CaseState,
    goal: Profiles | Allocations,
    budget: Budget,
    options: Options,
) -> tuple[CaseState, bool]:
    """Also returns whether it was cancelled."""
    contenders = [base.contender(BASE), head.contender(HEAD)]
    lanes = RealLanes(processes, suite, contenders, cpus=options.cpus, afterwards=goal.collect)
    loop = Loop([state], goal, budget, lanes)
    with contextlib.suppress(Cancelled), lanes, saying_while(f"Profiling {state.name}"):
        loop.run()
    return loop.states[state.name], bool(loop.unfinished)


def _problem(state: CaseState) -> str:
    problems = state.measurement.problems.items()
    return next((f"{each.kind} on the {side}: {each.reason}" for side, each in problems), "")
