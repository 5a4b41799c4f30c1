"""The steps that every measuring job takes: finding the cases, and running their rounds."""

import contextlib
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ..errors import CannotRun, UsageError, with_remedy
from ..interruption import signal_of
from ..measure.changes.differences import Differences
from ..measure.finding.discovery import Discovery, discover_all
from ..measure.rounds.lanes import RealLanes
from ..measure.rounds.processes import Processes
from ..measure.rounds.sampling import OpenCase
from ..measure.rounds.worker import NotMeasured
from ..measure.schedule.goals import Goal
from ..measure.schedule.loop import Budget, Loop
from ..measure.schedule.state import CaseState
from ..measure.schedule.verdicts import Verdicts
from ..model import Benchmark, Contender, Measurement, Problem, Suite
from ..quotas import allowed_cpus, usable_cpus, usable_memory
from ..report.progress import showing_progress
from ..terminal import saying_while
from ..verdict.judgement import incomparable
from .options import Options

# Cases that run side by side read slower. That cancels in a ratio, but not in a time that is recorded.
FEWEST_FOR_RATIOS, FEWEST_FOR_TIMES = 20, 100
_MOST_JOBS_UNASKED = 8
_BYTES_FOR_A_JOB = 4 << 30
_WITHOUT_ADDOPTS = (
    "If the project's `addopts` are not meant for its benchmarks, add --pytest-args '-o addopts='."
)


def find_cases(
    processes: Processes,
    suite: Suite,
    contenders: Sequence[Contender],
    options: Options,
    threshold_for: Callable[[str], float | None] = lambda case: None,
    differences: Differences | None = None,
) -> list[CaseState]:
    """One for each picked case that any contender has, by name, and for each module that none can import."""
    with saying_while("Finding the cases"):
        discoveries = discover_all(
            processes, suite, contenders, options.selection, differences, fresh=options.fresh
        )
    if suite.kind == "pytest" and all("" in each.broken for each in discoveries):
        reason = discoveries[-1].broken[""].reason
        hint = "" if "Error: " in reason else f"\n{_WITHOUT_ADDOPTS}"  # an import fails whatever the options
        raise CannotRun(with_remedy(f"pytest cannot collect {suite.folder}: {reason}") + hint)
    found = {contender.name: each for contender, each in zip(contenders, discoveries, strict=True)}
    for discovery in discoveries[:-1]:
        _order_axes(discovery, like=discoveries[-1])
    cases = {name: discovery.cases(options.selection) for name, discovery in found.items()}
    states = [
        CaseState(Measurement(case), {name: own[case] for name, own in cases.items() if case in own})
        for case in sorted(set().union(*cases.values()))
    ]
    for state in states:
        _describe(state, found, options, threshold_for)
    for module in sorted(set().union(*(each.broken for each in discoveries))):
        problems = {name: problem for name, each in found.items() if (problem := each.problem_of(module))}
        if len(problems) == len(found):
            states.append(CaseState(Measurement(module or suite.folder.name, problems=problems), {}))
    if suite.kind == "pytest" and not states and not any(each.benchmarks for each in discoveries):
        raise UsageError(f"no test under {suite.folder} has the `benchmark` fixture or mark")
    return states


def _describe(
    state: CaseState,
    found: Mapping[str, Discovery],
    options: Options,
    threshold_for: Callable[[str], float | None],
) -> None:
    measurement, benchmark = state.measurement, state.benchmark
    benchmark.rounds = options.attributes.get("rounds", benchmark.rounds)
    measurement.version, measurement.unit = benchmark.version, benchmark.unit
    measurement.threshold = benchmark.threshold or threshold_for(state.name)
    measurement.higher_is_better = benchmark.higher_is_better
    for name, discovery in found.items():
        if name not in state.cases:
            measurement.problems[name] = discovery.why_absent(state.case)
        elif reason := discovery.errors.get(benchmark.name):
            measurement.problems[name] = Problem("failed", reason)
        elif why := _unlike(state.cases[name].benchmark, benchmark):
            measurement.problems[name] = incomparable(why)


def _order_axes(discovery: Discovery, like: Discovery) -> None:
    """A case is known by its parameters' names, and a build may list them in another order."""
    wanted = {each.name: each.param_names for each in like.benchmarks}
    for benchmark in discovery.benchmarks:
        names, own = wanted.get(benchmark.name, []), benchmark.param_names
        if names != own and sorted(names) == sorted(set(own)) == sorted(own):
            benchmark.params = [benchmark.params[own.index(name)] for name in names]
            benchmark.param_names, benchmark.work = names, []


def _unlike(base: Benchmark, head: Benchmark) -> str:
    if base.higher_is_better != head.higher_is_better:
        return "they differ in higher_is_better"
    return head.unlike(base.unit, base.param_names)


def jobs_for(options: Options, cases: int, fewest: int = FEWEST_FOR_TIMES) -> int:
    if unknown := set(options.cpus or ()) - set(allowed_cpus()):
        raise UsageError(f"--cpu-affinity names CPU {min(unknown)}, which this process may not use")
    cores = min(len(options.cpus or allowed_cpus()), usable_cpus())
    unasked = min(cores, _MOST_JOBS_UNASKED, max(1, usable_memory() // _BYTES_FOR_A_JOB))
    return min(cores, options.jobs or (unasked if cases >= fewest else 1))


def measure(
    title: str,
    processes: Processes,
    suite: Suite,
    contenders: Sequence[Contender],
    states: Sequence[CaseState],
    goal: Goal,
    options: Options,
    budget: Budget | None = None,
    differences: Differences | None = None,
) -> tuple[list[CaseState], int]:
    """Returns what was measured, and the signal that interrupted it, or 0."""
    profiles: dict[str, bytes] = {}

    def take_profile(state: CaseState, opened: OpenCase) -> None:
        if options.profiles and opened.contender == contenders[-1].name and not state.new_rounds:
            path = processes.new_folder() / "profile"
            with contextlib.suppress(NotMeasured):
                opened.worker.request("profile_calls", path=str(path))
                profiles[state.name] = path.read_bytes()

    is_for_ratios = isinstance(goal, Verdicts) and not goal.is_recorded
    jobs = jobs_for(options, len(states), FEWEST_FOR_RATIOS if is_for_ratios else FEWEST_FOR_TIMES)
    lanes = RealLanes(processes, suite, contenders, jobs, options.cpus, differences, take_profile)
    loop = Loop(states, goal, budget or Budget(), lanes, tries_all=options.tries_all)
    judge = functools.partial(goal.judge, cases=len(states)) if isinstance(goal, Verdicts) else None
    interruption = 0
    try:
        with lanes, showing_progress(title, judge) as report:
            loop.run(report)
    except KeyboardInterrupt as stop:
        interruption = signal_of(stop)
    for name, state in loop.states.items():
        state.measurement.is_finished = name not in loop.unfinished
    measured = [replace(each, profile=profiles.get(each.name, b"")) for each in loop.states.values()]
    return measured, interruption
