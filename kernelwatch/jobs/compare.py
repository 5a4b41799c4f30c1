"""Compares two builds: measures, judges, explains and stores."""

import time
from dataclasses import dataclass, replace

from ..asv_adapter.project import Project
from ..measure.changes.unmeasured import Change
from ..measure.schedule.state import CaseState
from ..model import Coverage
from ..store.pairs import as_stored
from ..verdict import Comparison, Verdict, is_comparable, judge_all
from ..verdict.groups import judge_groups, sum_groups
from .bases_suite import pair_with_bases_suite
from .explain import explain_regressions
from .options import Options
from .pairing import Pairing, pair
from .sides import (
    BuildRequest,
    Side,
    build_sides,
    describe_differences,
    differences_between,
    origin_of,
    suite_for,
)
from .suite_history import place_in_repository


@dataclass(frozen=True)
class Paired:
    comparison: Comparison
    states: list[CaseState]  # of today's suite


def compare(project: Project, base: BuildRequest, head: BuildRequest, options: Options) -> Comparison:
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
    states = {state.name: state for each in pairings for state in each.states}
    measurements = {name: as_stored(state.measurement) for name, state in states.items()}
    cases = today.shard.cases if today.shard else sum(map(is_comparable, measurements.values()))
    change = Change(differences_between(base, head), place_in_repository(today.suite))
    judgements = judge_all(list(measurements.values()), options.threshold, cases)
    # Several shards may measure a case that only the base's suite has.
    own = today.states if today.shard else states.values()
    groups_of = {
        each.name: each.benchmark.groups for each in own if each.cases and each.benchmark.type == "time"
    }
    sums = sum_groups(
        zip(measurements.values(), judgements, strict=True), groups_of, options.threshold, cases
    )
    comparison = Comparison(
        base.build.source.label,
        head.build.source.label,
        head.project.machine.name,
        judgements,
        options.threshold,
        describe_differences(base, head),
        today.shard,
        max(each.interruption for each in pairings),
        reused=sum(bool(state.reused_rounds) for state in states.values()),
        outputs={name: state.output for name, state in states.items() if state.output},
        changed_functions=change.functions,
        unmeasured=change.unmeasured(Coverage.of(each.compared for each in pairings), today.uncompared),
        origin=origin_of(base, head),
        groups=judge_groups(sums, max([cases, *(each.among for each in measurements.values())])),
        group_sums=sums if today.shard else {},
    )
    for pairing in pairings:
        kept = [state for state in pairing.states if states[state.name] is state]
        _explain(comparison, pairing, kept, base, head, options)
        if options.stores:
            news = [measurements[state.name] for state in kept if _is_news(state)]
            pairing.store.keep(news, cases, comparison.explanations, pairing.compared)
    return Paired(comparison, today.states)


def _explain(
    comparison: Comparison,
    pairing: Pairing,
    states: list[CaseState],
    base: Side,
    head: Side,
    options: Options,
) -> None:
    slower = {found.name: found for found in comparison.judgements if found.verdict is Verdict.SLOWER}
    stored = pairing.stored_explanations()
    comparison.explanations |= {name: stored[name] for name in slower.keys() & stored}
    if options.explains and not comparison.interruption:
        comparison.explanations |= explain_regressions(comparison, pairing.suite, base, head, states, options)
    for name, explanation in comparison.explanations.items():
        slower[name].causes = explanation.causes


def _is_news(state: CaseState) -> bool:
    """A skip or a failure is tried again each time, and need not be stored each time."""
    new, old = state.measurement, state.stored
    is_known = bool(new.rounds or new.problems or new.basis == "identical")
    is_repeat = old is not None and old.problems == new.problems and bool(old.problems or not new.rounds)
    return is_known and not state.is_answered and not is_repeat
