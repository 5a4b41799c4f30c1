"""Compares two builds: measures, judges, explains and stores."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..asv_adapter.project import Project
from ..errors import UsageError
from ..measure.selection import Selection
from ..measure.trial import Trial
from ..measure.unmeasured import Change
from ..model import BASE, Coverage, Measurement, Suite
from ..store.pairs import as_stored
from ..terminal import say
from ..verdict import Comparison, Verdict, is_comparable, judge_all
from ..verdict.judgement import incomparable
from .explain import explain_regressions
from .options import Options
from .pairing import Pairing, pair
from .sides import Side, Variant, build_sides, describe_differences, differences_between, origin_of, suite_for
from .suite_history import edited_files, place_in_repository, suite_of_commit


@dataclass(frozen=True)
class Paired:
    comparison: Comparison
    trials: list[Trial]  # of today's suite


def compare(project: Project, base: Variant, head: Variant, options: Options) -> Comparison:
    with project.lock(stores=base.is_plain and head.is_plain):
        old, new = build_sides(project, base, head)
        return compare_sides(old, new, options).comparison


def compare_sides(base: Side, head: Side, options: Options, *, always_pairs: bool = False) -> Paired:
    """An interruption returns what was measured, marked as such."""
    today = pair(suite_for(base, head, options.attributes), base, head, options, always_pairs=always_pairs)
    pairings = [today, *([] if today.interruption else _with_the_bases_suite(today, base, head, options))]
    trials = {trial.name: trial for each in pairings for trial in each.trials}
    measurements = {name: as_stored(trial.measurement) for name, trial in trials.items()}
    cases = today.shard.cases if today.shard else sum(map(is_comparable, measurements.values()))
    change = Change(differences_between(base, head), place_in_repository(today.suite))
    comparison = Comparison(
        base.build.source.label,
        head.build.source.label,
        head.project.machine.name,
        judge_all(list(measurements.values()), options.threshold, cases),
        options.threshold,
        describe_differences(base, head),
        today.shard,
        max(each.interruption for each in pairings),
        reused=sum(bool(trial.reused_rounds) for trial in trials.values()),
        outputs={name: trial.output for name, trial in trials.items() if trial.output},
        changed_functions=change.functions,
        unmeasured=change.unmeasured(_coverage(pairings, True), _coverage(pairings, False)),
        origin=origin_of(base, head),
    )
    for pairing in pairings:
        own = [trial for trial in pairing.trials if trials[trial.name] is trial]
        _explain(comparison, pairing, own, base, head, options)
        if options.stores:
            news = [measurements[trial.name] for trial in own if _is_news(trial)]
            pairing.keeper.keep(news, cases, comparison.explanations, pairing.coverage(of_compared=True))
    return Paired(comparison, today.trials)


def _with_the_bases_suite(today: Pairing, base: Side, head: Side, options: Options) -> list[Pairing]:
    """A case is not new just because its module has come to need something that the base lacks."""
    judgements = judge_all([trial.measurement for trial in today.trials])
    unpaired = {
        trial.name: trial.measurement
        for trial, found in zip(today.trials, judgements, strict=True)
        if found.verdict is Verdict.NEW
    }
    builds = base.build.installation, head.build.installation
    if not (suite := suite_of_commit(today.suite, builds[0])):
        for trial in today.trials:
            if trial.name in unpaired and BASE not in trial.cases:
                _give_up(trial.measurement, "its commit has no suite to take instead")
        return []
    if not unpaired or not edited_files(today.suite, *builds):
        return []
    say("Looking in the base commit's suite for the cases that it cannot run as they are now")
    try:
        earlier = _pair_again(suite, set(unpaired), today, base, head, options)
    except UsageError as error:
        for measurement in unpaired.values():
            _give_up(measurement, f"its own suite cannot be run: {error}")
        return []
    kept = []
    for trial, found in zip(
        earlier.trials, judge_all([each.measurement for each in earlier.trials]), strict=True
    ):
        if trial.name in unpaired and not trial.measurement.problems:
            kept.append(trial)
        elif found.verdict is not Verdict.NEW:
            for name in (
                unpaired.keys() & {trial.name} if trial.cases else _in_module(today.trials, trial.name)
            ):
                if name in unpaired:
                    _give_up(
                        unpaired[name], f"with the base's own suite it is {found.verdict}: {found.reason}"
                    )
    return [replace(earlier, trials=kept)]


def _pair_again(
    suite: Suite, names: set[str], today: Pairing, base: Side, head: Side, options: Options
) -> Pairing:
    cases = today.shard.cases if today.shard else len(today.trials)
    wanted = replace(options, selection=Selection(names=names), shard=None, is_recorded=False, among=cases)
    return pair(suite, base, head, wanted, always_pairs=True)


def _in_module(trials: Sequence[Trial], module: str) -> list[str]:
    return [trial.name for trial in trials if trial.cases and trial.benchmark.module == module]


def _give_up(measurement: Measurement, why: str) -> None:
    """A base that skips a case has said that it lacks something. One that fails may be hiding a slowdown."""
    if (problem := measurement.problems[BASE]).kind == "failed":
        measurement.problems[BASE] = incomparable(f"the base failed ({problem.reason}), and {why}")


def _coverage(pairings: Sequence[Pairing], of_compared: bool) -> Coverage:
    whole = Coverage()
    for pairing in pairings:
        whole.add(pairing.coverage(of_compared=of_compared))
    return whole


def _explain(
    comparison: Comparison, pairing: Pairing, trials: list[Trial], base: Side, head: Side, options: Options
) -> None:
    slower = {found.name: found for found in comparison.judgements if found.verdict is Verdict.SLOWER}
    stored = pairing.stored_explanations()
    comparison.explanations |= {name: stored[name] for name in slower.keys() & stored}
    if options.explains and not comparison.interruption:
        comparison.explanations |= explain_regressions(comparison, pairing.suite, base, head, trials, options)
    for name, explanation in comparison.explanations.items():
        slower[name].causes = explanation.causes


def _is_news(trial: Trial) -> bool:
    """A skip or a failure is tried again each time, and need not be stored each time."""
    new, old = trial.measurement, trial.stored
    is_known = bool(new.rounds or new.problems or new.basis == "identical")
    is_repeat = old is not None and old.problems == new.problems and bool(old.problems or not new.rounds)
    return is_known and not trial.is_answered and not is_repeat
