"""The steps that every measuring job takes: from discovered cases to trials, and through a campaign."""

import contextlib
import math
from collections.abc import Callable, Mapping, Sequence

from ..errors import UsageError
from ..interruption import signal_of
from ..measure.campaign import Campaign, Resources
from ..measure.differences import Differences
from ..measure.discovery import Discovery, discover_all
from ..measure.goals import Goal, Verdicts
from ..measure.processes import Processes
from ..measure.sampling import Player
from ..measure.trial import Trial
from ..measure.worker import NotMeasured
from ..model import Benchmark, Contender, Measurement, Problem, Suite
from ..quotas import allowed_cpus, usable_cpus, usable_memory
from ..report.progress import showing_progress
from ..terminal import saying_while
from ..verdict.judgement import incomparable
from .options import Options

# In a smaller suite, a core that is left free is worth more than the time that it would save.
FEWEST_CASES_FOR_JOBS = 100
_MOST_JOBS_UNASKED = 8
_BYTES_FOR_A_JOB = 4 << 30


def find_trials(
    processes: Processes,
    suite: Suite,
    contenders: Sequence[Contender],
    options: Options,
    threshold_for: Callable[[str], float | None] = lambda case: None,
    differences: Differences | None = None,
) -> list[Trial]:
    """One for each picked case that any contender has, by name, and for each module that none can import."""
    with saying_while("Finding the cases"):
        discoveries = discover_all(
            processes, suite, contenders, options.selection, differences, fresh=options.fresh
        )
    if suite.kind == "pytest" and all("" in each.broken for each in discoveries):
        raise UsageError(f"pytest cannot collect {suite.folder}: {discoveries[-1].broken[''].reason}")
    found = {contender.name: each for contender, each in zip(contenders, discoveries, strict=True)}
    for discovery in discoveries[:-1]:
        _order_axes(discovery, like=discoveries[-1])
    cases = {name: discovery.cases(options.selection) for name, discovery in found.items()}
    trials = [
        Trial(Measurement(case), {name: own[case] for name, own in cases.items() if case in own})
        for case in sorted(set().union(*cases.values()))
    ]
    for trial in trials:
        _describe(trial, found, options, threshold_for)
    for module in sorted(set().union(*(each.broken for each in discoveries))):
        problems = {name: problem for name, each in found.items() if (problem := each.problem_of(module))}
        if len(problems) == len(found):
            trials.append(Trial(Measurement(module or suite.folder.name, problems=problems), {}))
    if suite.kind == "pytest" and not trials and not any(each.benchmarks for each in discoveries):
        raise UsageError(f"no test under {suite.folder} uses the `benchmark` fixture")
    return trials


def _describe(
    trial: Trial,
    found: Mapping[str, Discovery],
    options: Options,
    threshold_for: Callable[[str], float | None],
) -> None:
    measurement, benchmark = trial.measurement, trial.benchmark
    benchmark.rounds = options.attributes.get("rounds", benchmark.rounds)
    measurement.version, measurement.unit = benchmark.version, benchmark.unit
    measurement.threshold = benchmark.threshold or threshold_for(trial.name)
    measurement.higher_is_better = benchmark.higher_is_better
    for name, discovery in found.items():
        if name not in trial.cases:
            measurement.problems[name] = discovery.why_absent(trial.case)
        elif reason := discovery.errors.get(benchmark.name):
            measurement.problems[name] = Problem("failed", reason)
        elif why := _unlike(trial.cases[name].benchmark, benchmark):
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


def resources_for(options: Options, cases: int, seconds: float = math.inf) -> Resources:
    if unknown := set(options.cpus or ()) - set(allowed_cpus()):
        raise UsageError(f"--cpu-affinity names CPU {min(unknown)}, which this process may not use")
    cores = min(len(options.cpus or allowed_cpus()), usable_cpus())
    unasked = min(cores, _MOST_JOBS_UNASKED, max(1, usable_memory() // _BYTES_FOR_A_JOB))
    jobs = min(cores, options.jobs or (unasked if cases >= FEWEST_CASES_FOR_JOBS else 1))
    return Resources(seconds, options.budget is not None, jobs, options.cpus)


def run_campaign(
    title: str,
    processes: Processes,
    suite: Suite,
    contenders: Sequence[Contender],
    trials: Sequence[Trial],
    goal: Goal,
    resources: Resources,
    *,
    differences: Differences | None = None,
    profiles: bool = False,
    watches: bool = True,
) -> int:
    """Returns the signal that interrupted it, or 0. The trials keep what was measured either way."""

    def take_profile(trial: Trial, players: Sequence[Player]) -> None:
        for player in players:
            if profiles and player.name == contenders[-1].name and not trial.new_rounds:
                path = processes.new_folder() / "profile"
                with contextlib.suppress(NotMeasured):
                    player.worker.request("profile_calls", path=str(path))
                    trial.profile = path.read_bytes()

    try:
        with showing_progress(title, goal.judge if isinstance(goal, Verdicts) else None) as report:
            campaign = Campaign(
                processes, suite, contenders, goal, resources, differences, take_profile, watches=watches
            )
            campaign.run(trials, report)
    except KeyboardInterrupt as interruption:
        return signal_of(interruption)
    return 0
