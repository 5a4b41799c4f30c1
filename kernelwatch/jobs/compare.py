"""Compares two builds: measures what is not stored, judges, explains and stores."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..asv_adapter.project import Project
from ..digests import digest_of
from ..measure.campaign import Resources
from ..measure.goals import Values, Verdicts
from ..measure.processes import Processes
from ..measure.trial import Trial
from ..model import BASE, HEAD, SIDES, Explanation, Measurement, Suite
from ..store.pairs import as_stored
from ..verdict import Comparison, Shard, Verdict, is_comparable, judge_all
from .explain import explain_regressions
from .keeping import Keeper
from .measuring import find_trials, resources_for, run_campaign
from .options import Options
from .sides import Side, Variant, build_sides, describe_differences, differences_between, suite_for

LEAST_DEFAULT_BUDGET = 570.0
DEFAULT_SECONDS_A_CASE = 0.2
# Identical builds need no verdict. Their cases get a value, or show a failure, while this lasts.
LOOK_SECONDS, LONGEST_LOOK = 12.0, 3.0


@dataclass(frozen=True)
class Paired:
    comparison: Comparison
    trials: list[Trial]


def compare(project: Project, base: Variant, head: Variant, options: Options) -> Comparison:
    with project.lock(stores=base.is_plain and head.is_plain):
        old, new = build_sides(project, base, head)
        return compare_sides(old, new, options).comparison


def compare_sides(base: Side, head: Side, options: Options, *, always_pairs: bool = False) -> Paired:
    """An interruption returns what was measured, marked as such."""
    suite = suite_for(base, head, options.attributes)
    keeper = Keeper.of(suite, base, head)
    is_identical = differences_between(base, head).is_identical and not always_pairs
    with Processes() as processes:
        contenders = [head.contender(HEAD)] if is_identical else [base.contender(BASE), head.contender(HEAD)]
        trials = find_trials(processes, suite, contenders, options, head.project.threshold_for)
        trials, shard = _take_shard(trials, options.shard)
        explanations = {} if options.fresh else keeper.restore(trials)
        _mark_answered(trials, options, shard, is_identical)
        if is_identical:
            interruption = _look(processes, suite, head, trials, options)
        else:
            interruption = _pair(processes, suite, base, head, trials, options, shard)

    measurements = [as_stored(trial.measurement) for trial in trials]  # so that asking again agrees
    cases = shard.cases if shard else sum(map(is_comparable, measurements))
    comparison = Comparison(
        base.build.source.label,
        head.build.source.label,
        head.project.machine.name,
        judge_all(measurements, options.threshold, cases),
        options.threshold,
        describe_differences(base, head),
        shard,
        interruption,
        reused=sum(trial.is_answered for trial in trials),
        outputs={trial.name: trial.output for trial in trials if trial.output},
    )
    if options.explains and not interruption:
        explanations |= explain_regressions(comparison, suite, base, head, trials, options)
    _attach(comparison, explanations)
    if options.stores:
        new = [each for each, trial in zip(measurements, trials, strict=True) if _is_news(trial)]
        keeper.keep(new, cases, comparison.explanations)
    return Paired(comparison, trials)


def as_identical(measurement: Measurement) -> None:
    """From the head's own measurement: whatever holds for it holds for the base."""
    measurement.basis, measurement.is_finished = "identical", True
    if HEAD in measurement.problems:
        measurement.problems[BASE] = measurement.problems[HEAD]


def _take_shard(trials: list[Trial], wanted: tuple[int, int] | None) -> tuple[list[Trial], Shard | None]:
    """Neighbouring cases cost about the same, so dealing them out in turn evens the shards' times."""
    if not wanted:
        return trials, None
    index, count = wanted
    return trials[index - 1 :: count], Shard(
        index, count, len(trials), digest_of([each.name for each in trials])
    )


def _mark_answered(
    trials: Sequence[Trial], options: Options, shard: Shard | None, is_identical: bool
) -> None:
    judgements = judge_all(
        [trial.measurement for trial in trials], options.threshold, shard.cases if shard else None
    )
    for trial, found in zip(trials, judgements, strict=True):
        is_open = found.is_unjudged or (found.verdict is Verdict.INCONCLUSIVE and options.resumes)
        needs_value = options.is_recorded and not is_identical and trial.live
        trial.is_answered = trial.measurement.is_finished and not is_open and not needs_value


def _look(processes: Processes, suite: Suite, head: Side, trials: Sequence[Trial], options: Options) -> int:
    goal = Values(rounds=1, seconds=0.02, is_optional=True, limit=LONGEST_LOOK)
    resources = Resources(min(LOOK_SECONDS, options.budget or LOOK_SECONDS), cpus=options.cpus)
    title = "The builds are identical; taking a look at the cases"
    interruption = run_campaign(title, processes, suite, [head.contender(HEAD)], trials, goal, resources)
    for trial in trials:
        as_identical(trial.measurement)
    return interruption


def _pair(
    processes: Processes,
    suite: Suite,
    base: Side,
    head: Side,
    trials: Sequence[Trial],
    options: Options,
    shard: Shard | None,
) -> int:
    differences = differences_between(base, head)
    sides = dict(zip(SIDES, (base, head), strict=True))
    seconds = options.budget or max(LEAST_DEFAULT_BUDGET, DEFAULT_SECONDS_A_CASE * len(trials))
    return run_campaign(
        f"{base.build.source.short} → {head.build.source.short}",
        processes,
        suite,
        [side.contender(name) for name, side in sides.items()],
        trials,
        Verdicts(
            options.threshold, options.budget is not None, shard.cases if shard else None, options.is_recorded
        ),
        resources_for(options, len(trials), seconds),
        changes={
            name: differences.as_seen_by(sides[name].build.installation, at) for at, name in enumerate(SIDES)
        },
        profiles=options.profiles,
    )


def _attach(comparison: Comparison, explanations: dict[str, Explanation]) -> None:
    for found in comparison.judgements:
        if found.verdict is Verdict.SLOWER and found.name in explanations:
            comparison.explanations[found.name] = explanations[found.name]
            found.causes = explanations[found.name].causes


def _is_news(trial: Trial) -> bool:
    measurement = trial.measurement
    is_known = bool(measurement.rounds or measurement.problems or measurement.basis == "identical")
    return is_known and not trial.is_answered
