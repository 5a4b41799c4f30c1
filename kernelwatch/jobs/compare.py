"""Compares two builds: measures, judges, explains and stores."""

import time
from dataclasses import dataclass, replace

from ..asv_adapter.project import Project
from ..measure.trial import Trial
from ..measure.unmeasured import Change
from ..model import Coverage
from ..store.pairs import as_stored
from ..verdict import Comparison, Verdict, is_comparable, judge_all
from .bases_suite import pair_with_bases_suite
from .explain import explain_regressions
from .options import Options
from .pairing import Pairing, pair
from .sides import Side, Variant, build_sides, describe_differences, differences_between, origin_of, suite_for
from .suite_history import place_in_repository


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
    start = time.monotonic()
    today = pair(suite_for(base, head, options.attributes), base, head, options, always_pairs=always_pairs)
    left = options.budget and max(options.budget - (time.monotonic() - start), options.budget / 4)
    earlier = not today.interruption and pair_with_bases_suite(
        today, base, head, replace(options, budget=left)
    )
    pairings = [today, earlier] if earlier else [today]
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
        unmeasured=change.unmeasured(Coverage.of(each.compared for each in pairings), today.uncompared),
        origin=origin_of(base, head),
    )
    for pairing in pairings:
        own = [trial for trial in pairing.trials if trials[trial.name] is trial]
        _explain(comparison, pairing, own, base, head, options)
        if options.stores:
            news = [measurements[trial.name] for trial in own if _is_news(trial)]
            pairing.keeper.keep(news, cases, comparison.explanations, pairing.compared)
    return Paired(comparison, today.trials)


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
