"""Finds the functions that a change in a case's time went to."""

import re
import threading
from collections.abc import Sequence
from dataclasses import replace

from ..asv_adapter.project import Project
from ..errors import UsageError
from ..interruption import signal_of
from ..measure.finding.selection import Selection
from ..measure.profiles.goal import Profiles
from ..measure.profiles.recording import native_library
from ..measure.rounds.lanes import RealLanes
from ..measure.rounds.processes import Cancelled, Processes
from ..measure.schedule.loop import Budget, Loop
from ..measure.schedule.state import CaseState
from ..model import BASE, HEAD, Explanation, Measurement, Suite
from ..terminal import say, saying_while
from ..verdict import Comparison, Verdict
from .measuring import find_cases, jobs_for
from .options import Options
from .sides import BuildRequest, Side, build_sides, describe_differences, suite_for

DEFAULT_BUDGET, FEWEST_ROUNDS = 30.0, 6
# For a regression that is explained unasked. The round that is under way at the second limit is given up.
UNASKED_BUDGET, UNASKED_LIMIT, FEWEST_UNASKED_ROUNDS = 13.0, 15.0, 3
_MOST_NAMED = 10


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


def explain_regressions(
    comparison: Comparison,
    suite: Suite,
    base: Side,
    head: Side,
    states: Sequence[CaseState],
    options: Options,
) -> dict[str, Explanation]:
    """Of the largest that were measured just now. Nothing here raises, and an interruption is noted."""
    explanations: dict[str, Explanation] = {}
    timed = {state.name: state for state in states if state.cases and _is_timed_call(state)}
    slower = [found.name for found in comparison.judgements if found.verdict is Verdict.SLOWER]
    largest = [timed[name] for name in slower if name in timed][: head.project.settings.explain]
    for state in (each for each in largest if each.new_rounds and each.name not in comparison.explanations):
        try:
            explanations[state.name] = _profile_briefly(suite, base, head, state, options)
        except KeyboardInterrupt as interruption:
            comparison.interruption = signal_of(interruption)
            break
        except Exception as error:
            say(f"{state.name} is not explained: {error}")
    return explanations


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


def _profile_briefly(
    suite: Suite, base: Side, head: Side, judged: CaseState, options: Options
) -> Explanation:
    """In rounds of its own, which start from what the verdict's have learnt about the case."""
    if min(cost.own for cost in judged.costs) > UNASKED_LIMIT:
        raise NotExplained("its calls take too long; `kernelwatch explain` has the time")
    state = replace(judged, measurement=Measurement(judged.name), costs=(), new_rounds=0, stored=None)
    with Processes() as processes:
        limit = threading.Timer(UNASKED_LIMIT, processes.cancel)
        limit.start()
        try:
            budget = Budget(UNASKED_BUDGET)
            return _profile(processes, suite, base, head, state, budget, options, FEWEST_UNASKED_ROUNDS)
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
    contenders = [base.contender(BASE), head.contender(HEAD)]
    goal, reason = Profiles(suite, contenders, fewest), "its calls are too few and too short to be profiled"
    lanes = RealLanes(processes, suite, contenders, cpus=options.cpus, afterwards=goal.collect)
    loop = Loop([state], goal, budget, lanes)
    try:
        with lanes, saying_while(f"Profiling {state.name}"):
            loop.run()
    except Cancelled:
        reason = "it takes too long; `kernelwatch explain` has the time"
    state = loop.states[state.name]
    if found := goal.explanation(state, base.build.source.label, head.build.source.label):
        found.differences = describe_differences(base, head)
        return found
    raise NotExplained(_problem(state) or reason)


def _problem(state: CaseState) -> str:
    problems = state.measurement.problems.items()
    return next((f"{each.kind} on the {side}: {each.reason}" for side, each in problems), "")
