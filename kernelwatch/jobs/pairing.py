"""Measures one suite's cases on two builds, or on one where they are identical."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ..digests import digest_of
from ..interruption import signal_of
from ..measure.changes.unmeasured import SourceChange
from ..measure.rounds.processes import Processes
from ..measure.schedule.goals import Values
from ..measure.schedule.loop import Budget
from ..measure.schedule.state import CaseState
from ..measure.schedule.verdicts import Verdicts
from ..model import BASE, HEAD, Coverage, Explanation, Measurement, Suite
from ..store.pairs import StoredPairs
from ..verdict import Shard, is_comparable, judge_all
from ..verdict.costs import Import
from .imports import judge_imports
from .measuring import find_cases, jobs_for, measure
from .options import Options
from .pair_store import PairStore
from .scripts import fail_changed_scripts
from .sides import Side, contenders_of, differences_between
from .suite_history import edited_in_suite, with_edited_code

# Identical builds need no verdict. Their cases get a value, or show a failure, while the budget lasts.
# One that takes longer than the limit is left out.
BUDGET_IF_IDENTICAL, LIMIT_IF_IDENTICAL = 12.0, 3.0


@dataclass
class Pairing:
    suite: Suite
    store: PairStore
    states: list[CaseState]
    names: set[str]  # of all shards' cases
    shard: Shard | None
    stored: StoredPairs
    interruption: int = 0
    imports: list[Import] = field(default_factory=list)

    def stored_explanations(self) -> dict[str, Explanation]:
        names = (state.name for state in self.states if state.reused_rounds)
        return {name: self.stored.explanations[name] for name in names if name in self.stored.explanations}

    @property
    def compared(self) -> Coverage:
        """Of the cases that both sides ran."""
        own = [state.trail.coverage for state in self.states if is_comparable(state.measurement)]
        return Coverage.of(own + [self.stored.coverage] * any(state.is_answered for state in self.states))

    @property
    def uncompared(self) -> Coverage:
        return Coverage.of(state.trail.coverage for state in self.states if state.measurement.problems)


def pair(
    suite: Suite,
    base: Side,
    head: Side,
    options: Options,
    *,
    always_pairs: bool = False,
    is_wanted: Callable[[CaseState], bool] = bool,
) -> Pairing:
    """An interruption returns what was measured, marked as such."""
    differences, store = differences_between(base, head), PairStore.of(suite, base, head)
    is_identical = differences.is_identical and not always_pairs
    with Processes() as processes:
        contenders = [head.contender(HEAD)] if is_identical else contenders_of(base, head)
        found = find_cases(processes, suite, contenders, options, head.project.threshold_for, differences)
        fail_changed_scripts(found, suite, differences)
        states, shard = _take_shard(list(filter(is_wanted, found)), options.shard)
        stored = StoredPairs({}, {}, Coverage(), []) if options.fresh else store.load(states)
        states = [_with_stored(each, stored, options) for each in states]
        pairing = Pairing(suite, store, states, {each.name for each in found}, shard, stored)
        run = _run_alone if is_identical else _run_paired
        states, pairing.interruption = run(processes, pairing, base, head, options)
        pairing.states = states
        if all(each.is_answered for each in states if not each.measurement.problems):
            pairing.imports = stored.imports
        elif options.judges_imports and not (is_identical or pairing.interruption):
            try:
                pairing.imports = judge_imports(processes, suite, contenders, differences, states)
            except KeyboardInterrupt as interruption:
                pairing.interruption = signal_of(interruption)
    if is_identical and not pairing.interruption and any(each.trail.is_past_inventory for each in states):
        return pair(suite, base, head, options, always_pairs=True)
    return pairing


def as_identical(measurement: Measurement) -> None:
    """From the head's own measurement: whatever holds for it holds for the base."""
    measurement.basis, measurement.is_finished = "identical", True
    if HEAD in measurement.problems:
        measurement.problems[BASE] = measurement.problems[HEAD]


def _take_shard(
    states: list[CaseState], wanted: tuple[int, int] | None
) -> tuple[list[CaseState], Shard | None]:
    """Neighbouring cases cost about the same, so dealing them out in turn evens the shards' times."""
    if not wanted:
        return states, None
    index, count = wanted
    digest = digest_of([(each.name, each.measurement.version) for each in states])
    return states[index - 1 :: count], Shard(index, count, len(states), digest)


def _with_stored(state: CaseState, stored: StoredPairs, options: Options) -> CaseState:
    """A skip or a failure is never taken from there."""
    new, old = state.measurement, stored.measurements.get(state.name)
    is_whole = old and old.is_finished and old.rounds and not (old.problems or new.problems)
    if not (old and is_whole and options.trusts_stored) or judge_all([old], options.threshold)[0].is_unjudged:
        return replace(state, stored=old)
    new.rounds, new.basis, new.inputs, new.among = old.rounds, old.basis, old.inputs, old.among
    return replace(state, stored=old, is_answered=True, reused_rounds=len(old.rounds))


def _run_alone(
    processes: Processes, pairing: Pairing, base: Side, head: Side, options: Options
) -> tuple[list[CaseState], int]:
    """Identical builds say nothing of a benchmark that was edited, nor of code that is in neither of them."""
    suite, states, differences = pairing.suite, pairing.states, differences_between(base, head)
    owed = with_edited_code(states, suite, edited_in_suite(suite, *differences.builds.values()))
    if SourceChange(differences, suite).has_unbuilt_code:
        owed = set(states)
    optional = {each.name for each in states if each not in owed}
    budget = Budget(min(BUDGET_IF_IDENTICAL, options.budget or BUDGET_IF_IDENTICAL))
    options = replace(options, jobs=jobs_for(options, len(owed)), profiles=False)
    title, contenders = "The builds are identical; taking a look at the cases", [head.contender(HEAD)]

    def run() -> tuple[list[CaseState], int]:
        goal = Values(rounds=1, seconds=0.02, optional=optional, limit=LIMIT_IF_IDENTICAL)
        return measure(title, processes, suite, contenders, states, goal, options, budget, differences)

    states, interruption = run()
    # At least one case must show that the builds are what runs.
    budget, count = Budget(0), 1
    while not interruption and not any(each.measurement.rounds for each in states):
        if not (unseen := [each.name for each in states if each.live and each.name in optional]):
            break
        optional, count = optional.difference(unseen[:count]), 4 * count
        states, interruption = run()
    for state in states:
        as_identical(state.measurement)
    return states, interruption


def _run_paired(
    processes: Processes, pairing: Pairing, base: Side, head: Side, options: Options
) -> tuple[list[CaseState], int]:
    states, cases = pairing.states, pairing.shard.cases if pairing.shard else options.among
    return measure(
        f"{base.build.source.short} → {head.build.source.short}",
        processes,
        pairing.suite,
        contenders_of(base, head),
        states,
        Verdicts(options.threshold, options.budget is not None, cases, options.is_recorded),
        options,
        Budget.of(options.budget, len(states)),
        differences_between(base, head),
    )
