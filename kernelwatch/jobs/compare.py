"""Compares two builds: measures, judges, explains and stores."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from ..asv_adapter.project import Project
from ..interruption import signal_of
from ..measure.changes.common_ground import why_all_are_touched
from ..measure.changes.differences import Differences
from ..measure.changes.unmeasured import SourceChange
from ..measure.schedule.state import CaseState
from ..model import Coverage
from ..store.pairs import as_stored
from ..verdict import Comparison, Judgement, is_comparable, judge_all
from ..verdict.groups import judge_groups, sum_groups
from .bases_suite import pair_with_bases_suite
from .causes import find_causes
from .options import Options
from .pairing import pair
from .sides import (
    BuildRequest,
    Side,
    build_sides,
    describe_differences,
    differences_between,
    origin_of,
    suite_for,
)


@dataclass(frozen=True)
class Paired:
    comparison: Comparison
    states: list[CaseState]  # of today's suite


@dataclass(frozen=True)
class Display:
    """Is given the verdicts once they are in, and then each case as it gets its causes, and of what."""

    verdicts: Callable[[Comparison], None] = lambda comparison: None
    causes: Callable[[Judgement, str], None] = lambda found, what: None


_NO_DISPLAY = Display()


def compare(
    project: Project, base: BuildRequest, head: BuildRequest, options: Options, display: Display = _NO_DISPLAY
) -> Comparison:
    with project.lock(stores=base.is_plain and head.is_plain):
        old, new = build_sides(project, base, head)
        return compare_sides(old, new, options, display).comparison


def compare_sides(
    base: Side, head: Side, options: Options, display: Display = _NO_DISPLAY, *, always_pairs: bool = False
) -> Paired:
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
    differences = differences_between(base, head)
    change = SourceChange(differences, today.suite)
    judgements = judge_all(list(measurements.values()), options.threshold, cases)
    # Several shards may measure a case that only the base's suite has.
    grouped = today.states if today.shard else states.values()
    groups_of = {
        each.name: each.benchmark.groups for each in grouped if each.cases and each.benchmark.type == "time"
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
        imports=today.imports,
        why_all_are_touched=_why_all_are_touched(today.states, differences),
        fails_on=options.fails_on,
    )
    stored = {name: each for pairing in pairings for name, each in pairing.stored_explanations().items()}
    for found in comparison.judgements:
        if found.name in stored and found.verdict.is_confirmed_change:
            comparison.explain(found, stored[found.name])
    kept = [(each, [state for state in each.states if states[state.name] is state]) for each in pairings]
    try:
        display.verdicts(comparison)
        for pairing, own in kept if options.explains and not comparison.interruption else ():
            for found, what in find_causes(comparison, pairing.suite, base, head, own, options):
                display.causes(found, what)
    except KeyboardInterrupt as interruption:
        comparison.interruption = signal_of(interruption)
    memory = {each.name: each.memory for each in comparison.judgements}
    for pairing, own in kept if options.stores else ():
        news = [measurements[state.name] for state in own if _is_news(state)]
        pairing.store.keep(news, cases, comparison.explanations, pairing.compared, pairing.imports, memory)
    return Paired(comparison, today.states)


def _why_all_are_touched(states: list[CaseState], differences: Differences) -> str:
    watched = [each for each in states if each.seen and is_comparable(each.measurement)]
    are_all_touched = len(watched) > 1 and all(each.measurement.basis == "measured" for each in states)
    if not are_all_touched or differences.is_identical:
        return ""
    return why_all_are_touched(differences, [each.trail for each in watched])


def _is_news(state: CaseState) -> bool:
    """A skip or a failure is tried again each time, and need not be stored each time."""
    new, old = state.measurement, state.stored
    is_known = bool(new.rounds or new.problems or new.basis == "identical")
    is_repeat = old is not None and old.problems == new.problems and bool(old.problems or not new.rounds)
    return is_known and not state.is_answered and not is_repeat
