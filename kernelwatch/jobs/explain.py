"""Finds the functions that a change in a case's time went to."""

import re
import threading
from collections.abc import Sequence
from dataclasses import replace

from ..asv_adapter.project import Project
from ..errors import UsageError
from ..interruption import signal_of
from ..measure.campaign import Campaign, Resources
from ..measure.processes import Cancelled, Processes
from ..measure.profiles.goal import Profiles
from ..measure.profiles.recording import native_library
from ..measure.selection import Selection
from ..measure.trial import Trial
from ..model import BASE, HEAD, Explanation, Measurement, Suite
from ..terminal import say, saying_while
from ..verdict import Comparison, Verdict
from .measuring import find_trials, resources_for
from .options import Options
from .sides import Side, Variant, build_sides, describe_differences, suite_for

DEFAULT_BUDGET, FEWEST_ROUNDS = 30.0, 6
# For a regression that is explained unasked. The round that is under way at the second limit is given up.
UNASKED_BUDGET, UNASKED_LIMIT, FEWEST_UNASKED_ROUNDS = 13.0, 15.0, 3
_MOST_NAMED = 10


class NotExplained(Exception):
    """The case gave no profile; the message says why."""


def explain(
    project: Project, base: Variant, head: Variant, patterns: Sequence[str], options: Options
) -> Explanation:
    """Of the one case that `patterns` match, or that one of them spells out. Nothing is stored."""
    native_library()
    with project.lock(stores=False):
        old, new = build_sides(project, base, head)
        suite = suite_for(old, new, options.attributes)
        options = replace(options, selection=Selection([*patterns, *map(re.escape, patterns)]))
        resources = resources_for(options, 1, options.budget or DEFAULT_BUDGET)
        with Processes() as processes:
            trials = find_trials(processes, suite, [old.contender(BASE), new.contender(HEAD)], options)
            trial = _the_one(trials, patterns)
            return _profile(processes, suite, old, new, trial, resources, FEWEST_ROUNDS)


def explain_regressions(
    comparison: Comparison, suite: Suite, base: Side, head: Side, trials: Sequence[Trial], options: Options
) -> dict[str, Explanation]:
    """Of the largest that were measured just now. Nothing here raises, and an interruption is noted."""
    explanations: dict[str, Explanation] = {}
    timed = {trial.name: trial for trial in trials if trial.cases and _is_timed_call(trial)}
    slower = [found.name for found in comparison.judgements if found.verdict is Verdict.SLOWER]
    largest = [timed[name] for name in slower if name in timed][: head.project.settings.explain]
    for trial in (each for each in largest if each.new_rounds and each.name not in comparison.explanations):
        try:
            explanations[trial.name] = _profile_briefly(suite, base, head, trial, options)
        except KeyboardInterrupt as interruption:
            comparison.interruption = signal_of(interruption)
            break
        except Exception as error:
            say(f"{trial.name} is not explained: {error}")
    return explanations


def _the_one(trials: Sequence[Trial], patterns: Sequence[str]) -> Trial:
    cases = [trial for trial in trials if trial.cases]
    cases = [trial for trial in cases if trial.name in patterns] or cases
    timed = list(filter(_is_timed_call, cases))
    if len(timed) > 1:
        names = [trial.name for trial in timed[:_MOST_NAMED]] + ["…"] * (len(timed) > _MOST_NAMED)
        raise UsageError("\n  ".join([f"-b must pick one case, and it matches {len(timed)}:", *names]))
    if cases and not timed:
        raise UsageError(f"{cases[0].name} does not time a call in its own process, so it has no profile")
    if not timed:
        broken = [f"; {trial.name} {_problem(trial)}" for trial in trials]
        raise UsageError(f"no case matches {' or '.join(patterns)}{''.join(broken[:1])}")
    return timed[0]


def _is_timed_call(trial: Trial) -> bool:
    return trial.benchmark.type == "time" and not trial.benchmark.is_raw


def _profile_briefly(suite: Suite, base: Side, head: Side, judged: Trial, options: Options) -> Explanation:
    """In a trial and processes of its own, which start from what the verdict's have learnt about the case."""
    if min(judged.costs) > UNASKED_LIMIT:
        raise NotExplained("its calls take too long; `kernelwatch explain` has the time")
    trial = replace(judged, measurement=Measurement(judged.name), costs=[], new_rounds=0, overhead=0.0)
    with Processes() as processes:
        limit = threading.Timer(UNASKED_LIMIT, processes.cancel)
        limit.start()
        try:
            resources = Resources(UNASKED_BUDGET, cpus=options.cpus)
            return _profile(processes, suite, base, head, trial, resources, FEWEST_UNASKED_ROUNDS)
        finally:
            limit.cancel()


def _profile(
    processes: Processes,
    suite: Suite,
    base: Side,
    head: Side,
    trial: Trial,
    resources: Resources,
    fewest: int,
) -> Explanation:
    contenders = [base.contender(BASE), head.contender(HEAD)]
    goal, reason = Profiles(suite, contenders, fewest), "its calls are too few and too short to be profiled"
    try:
        with saying_while(f"Profiling {trial.name}"):
            Campaign(processes, suite, contenders, goal, resources, afterwards=goal.collect).run([trial])
    except Cancelled:
        reason = "it takes too long; `kernelwatch explain` has the time"
    if found := goal.explanation(trial, base.build.source.label, head.build.source.label):
        found.differences = describe_differences(base, head)
        return found
    raise NotExplained(_problem(trial) or reason)


def _problem(trial: Trial) -> str:
    problems = trial.measurement.problems.items()
    return next((f"{each.kind} on the {side}: {each.reason}" for side, each in problems), "")
