"""Measures one suite's cases on two builds, or on one where they are identical."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..digests import digest_of
from ..measure.campaign import Resources
from ..measure.goals import Values, Verdicts
from ..measure.processes import Processes
from ..measure.trial import Trial
from ..measure.unmeasured import Change
from ..model import BASE, HEAD, Coverage, Explanation, Measurement, Suite
from ..store.pairs import StoredPairs
from ..verdict import Shard, is_comparable, judge_all
from .keeping import Keeper
from .measuring import find_trials, resources_for, run_campaign
from .options import Options
from .sides import Side, differences_between
from .suite_history import edited_in_suite, place_in_repository, with_edited_code

LEAST_DEFAULT_BUDGET = 570.0
DEFAULT_SECONDS_A_CASE = 0.2
# Identical builds need no verdict. Their cases get a value, or show a failure, while this lasts.
LOOK_SECONDS, LONGEST_LOOK = 12.0, 3.0


@dataclass
class Pairing:
    suite: Suite
    keeper: Keeper
    trials: list[Trial]
    names: set[str]  # of all shards' cases
    shard: Shard | None
    stored: StoredPairs
    interruption: int = 0

    def stored_explanations(self) -> dict[str, Explanation]:
        names = (trial.name for trial in self.trials if trial.reused_rounds)
        return {name: self.stored.explanations[name] for name in names if name in self.stored.explanations}

    @property
    def compared(self) -> Coverage:
        """Of the cases that both sides ran."""
        own = [trial.trail.coverage for trial in self.trials if is_comparable(trial.measurement)]
        return Coverage.of(own + [self.stored.coverage] * any(trial.is_answered for trial in self.trials))

    @property
    def uncompared(self) -> Coverage:
        return Coverage.of(trial.trail.coverage for trial in self.trials if trial.measurement.problems)


def pair(
    suite: Suite,
    base: Side,
    head: Side,
    options: Options,
    *,
    always_pairs: bool = False,
    is_wanted: Callable[[Trial], bool] = bool,
) -> Pairing:
    """An interruption returns what was measured, marked as such."""
    differences, keeper = differences_between(base, head), Keeper.of(suite, base, head)
    is_identical = differences.is_identical and not always_pairs
    with Processes() as processes:
        contenders = [head.contender(HEAD)] if is_identical else [base.contender(BASE), head.contender(HEAD)]
        found = find_trials(processes, suite, contenders, options, head.project.threshold_for, differences)
        trials, shard = _take_shard(list(filter(is_wanted, found)), options.shard)
        stored = StoredPairs({}, {}, Coverage()) if options.fresh else keeper.load(trials)
        pairing = Pairing(suite, keeper, trials, {each.name for each in found}, shard, stored)
        if options.trusts_stored:
            _answer_from_store(trials, options)
        pairing.interruption = (_look if is_identical else _pair)(processes, pairing, base, head, options)
    if is_identical and not pairing.interruption and any(each.trail.is_past_inventory for each in trials):
        return pair(suite, base, head, options, always_pairs=True)
    return pairing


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
    digest = digest_of([(each.name, each.measurement.version) for each in trials])
    return trials[index - 1 :: count], Shard(index, count, len(trials), digest)


def _answer_from_store(trials: Sequence[Trial], options: Options) -> None:
    for trial in trials:
        new, old = trial.measurement, trial.stored
        if old and old.is_finished and old.rounds and not (old.problems or new.problems):
            trial.is_answered = not judge_all([old], options.threshold)[0].is_unjudged
        if old and trial.is_answered:
            new.rounds, new.basis, new.inputs, new.among = old.rounds, old.basis, old.inputs, old.among
            trial.reused_rounds = len(old.rounds)


def _look(processes: Processes, pairing: Pairing, base: Side, head: Side, options: Options) -> int:
    """Identical builds say nothing of a benchmark that was edited, nor of code that is in neither of them."""
    suite, trials, differences = pairing.suite, pairing.trials, differences_between(base, head)
    owed = with_edited_code(trials, suite, edited_in_suite(suite, *differences.builds.values()))
    if Change(differences, place_in_repository(suite)).has_unbuilt_code:
        owed = set(trials)
    goal = Values(rounds=1, seconds=0.02, optional=set(trials) - owed, limit=LONGEST_LOOK)
    resources = resources_for(options, len(owed), min(LOOK_SECONDS, options.budget or LOOK_SECONDS))
    title, contenders = "The builds are identical; taking a look at the cases", [head.contender(HEAD)]

    def run(some: Sequence[Trial], goal: Values, resources: Resources) -> int:
        return run_campaign(
            title, processes, suite, contenders, some, goal, resources, differences=differences
        )

    interruption = run(trials, goal, resources)
    # At least one case must show that the builds are what runs.
    unseen, count = [each for each in trials if each.live], 1
    while unseen and not interruption and not any(each.measurement.rounds for each in trials):
        interruption = run(unseen[:count], replace(goal, optional=()), resources)
        unseen, count = unseen[count:], 4 * count
    for trial in trials:
        as_identical(trial.measurement)
    return interruption


def _pair(processes: Processes, pairing: Pairing, base: Side, head: Side, options: Options) -> int:
    trials, cases = pairing.trials, pairing.shard.cases if pairing.shard else options.among
    seconds = options.budget or max(LEAST_DEFAULT_BUDGET, DEFAULT_SECONDS_A_CASE * len(trials))
    differences = differences_between(base, head)
    return run_campaign(
        f"{base.build.source.short} → {head.build.source.short}",
        processes,
        pairing.suite,
        [base.contender(BASE), head.contender(HEAD)],
        trials,
        Verdicts(options.threshold, options.budget is not None, cases, options.is_recorded, seconds),
        resources_for(options, len(trials), seconds),
        differences=differences,
        profiles=options.profiles,
    )
