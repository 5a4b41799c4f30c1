"""Verdicts, and the rule for when a case has been measured enough."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from .evidence import Evidence
from .intervals import Estimate, combine, enough_rounds

DEFAULT_THRESHOLD = 0.02
# The chance that a run on unchanged code flags anything is the sum of these. They add up to well below
# one in twenty, since a trimmed mean's interval is only approximate this far into its tails.
FINAL_ERROR_RATE = 0.02
EARLY_STOP_ERROR_RATE = 0.005
GROUPS_ERROR_RATE = 0.002  # three times: for the suite, for its modules together, and for its grids
# `same` raises no alarm, so its error rate is a case's own. Half of it lies on the slower side.
SAME_ERROR_RATE = 0.01
ROUNDS_FOR_SAME = enough_rounds(SAME_ERROR_RATE)
SAME_WITHIN_THRESHOLDS = 2.5
SETTLED_WITHIN_THRESHOLDS = 1.25
SETTLED_MISS_RATE = 0.1
# A run never passes while a case may have become this much worse.
GROSS_CHANGE = math.log(1.5)
# Processes often fall into a fast and a slow mode. Until there are enough rounds, agreement between
# them may be luck, and only a change larger than such modes tend to be is believed.
MODES_APART = math.log(1.25)
# On the noisiest machines that we model, one round in 14 reads a gross change as this much smaller, and two
# in a row read it as next to none once in 2,500. Each way of ruling one out may err that seldom.
HIDDEN_BY, CHANCE_OF_HIDING = 0.25, 0.07
TWO_ROUNDS_WITHIN = math.log(1.06)
GROSS_MISS_RATE = 0.0004
LONG_ROUNDS_TO_CLEAR_A_HINT = 5  # a random cost may miss a few of them
LONE_SAMPLE_ERROR = 0.05
# How far one round may be from what is expected of it, at least and at most; between them, its own noise.
ROUNDS_AGREE_WITHIN = math.log(1.05), math.log(1.2)
NINETIETH_PERCENTILE = statistics.NormalDist().inv_cdf(0.9)


class Verdict(StrEnum):
    """In order of how much it matters."""

    FAILED = "failed"
    LOST = "lost"
    SLOWER = "slower"
    FASTER = "faster"
    INCONCLUSIVE = "inconclusive"
    NEW = "new"
    SAME = "same"
    SKIPPED = "skipped"

    @property
    def rank(self) -> int:
        """The one that matters most is lowest."""
        return _RANKS[self]

    @property
    def is_confirmed_change(self) -> bool:
        return self in (Verdict.SLOWER, Verdict.FASTER)


_RANKS = {verdict: rank for rank, verdict in enumerate(Verdict)}


class Decision(NamedTuple):
    verdict: Verdict
    change: float  # log(head / base)
    margin: float  # half the width of the interval that the verdict rests on
    is_of_totals: bool = False


def _leeway_if_untouched(error: float | None) -> float:
    """How far the times of a case that the change does not reach may differ, given a round's error."""
    least, most = ROUNDS_AGREE_WITHIN
    return min(max(least, 3 * (LONE_SAMPLE_ERROR if error is None else error)), most)


def margin_of(found: Estimate, error_rate: float) -> float:
    may_be_luck = found.rounds < enough_rounds(error_rate) and bool(found.change or found.standard_error)
    return max(found.half_width(error_rate), MODES_APART * may_be_luck)


@dataclass(frozen=True)
class Rule:
    """How a case is judged in a run whose false-alarm rate is shared equally among its `cases`."""

    threshold: float = DEFAULT_THRESHOLD
    cases: int = 1
    higher_is_better: bool = False

    @property
    def error_rate(self) -> float:
        return FINAL_ERROR_RATE / self.cases

    @property
    def enough_rounds(self) -> int:
        return enough_rounds(self.error_rate)

    def verdict_on(self, change: float, margin: float) -> Verdict:
        """From a log ratio and half its interval alone. site/static/between.js repeats it."""
        if abs(change) > max(margin, self._least_change):
            return Verdict.SLOWER if self._worse(change) > 0 else Verdict.FASTER
        return Verdict.SAME if self._is_close(change, margin) else Verdict.INCONCLUSIVE

    def decide(self, evidence: Evidence) -> Decision:
        if evidence.is_exact_tie:
            return Decision(Verdict.SAME, 0.0, 0.0)
        changes, is_of_totals = self._series(evidence)
        found, margin = self._interval(changes, self.error_rate)
        if (verdict := self.verdict_on(found.change, margin)).is_confirmed_change:
            # Typical calls that are faster are no gain while the totals may be worse.
            totals_agree = is_of_totals or not self._totals_are_worse(evidence)
            if verdict is Verdict.SLOWER or (totals_agree and self._rules_out_gross(evidence)):
                return Decision(verdict, found.change, margin, is_of_totals)
        near, within = self._interval(changes, SAME_ERROR_RATE)
        if (
            self._is_close(near.change, within)
            and not self._totals_are_worse(evidence)
            and not self.may_be_grossly_worse(evidence)
        ):
            return Decision(Verdict.SAME, near.change, within, is_of_totals)
        return Decision(Verdict.INCONCLUSIVE, found.change, margin, is_of_totals)

    def decide_group(self, found: Estimate, members: int, *, are_all_same: bool) -> Decision:
        """`found` has a round for each import. A group's share of the error rate goes by its size."""
        margin = margin_of(found, GROUPS_ERROR_RATE * members / self.cases)
        if (verdict := self.verdict_on(found.change, margin)).is_confirmed_change:
            return Decision(verdict, found.change, margin)
        if self._is_close(found.change, within := margin_of(found, SAME_ERROR_RATE)):
            return Decision(Verdict.SAME, found.change, within)
        if are_all_same and abs(found.change) <= self._least_change:
            return Decision(Verdict.SAME, found.change, math.inf)
        return Decision(Verdict.INCONCLUSIVE, found.change, margin)

    def is_settled(self, evidence: Evidence) -> bool:
        """Whether to stop before the budget says so.

        Testing after every round gives luck many chances, so a change must be clear at a far stricter
        rate, whose shares over all possible rounds add up to `EARLY_STOP_ERROR_RATE`.
        """
        changes, _ = self._series(evidence)
        count = len(changes)
        if count < 2 or (verdict := self.decide(evidence).verdict) is Verdict.INCONCLUSIVE:
            return evidence.is_exact_tie
        if verdict is Verdict.SAME:
            if evidence.needs_long_rounds and len(evidence.excesses) < LONG_ROUNDS_TO_CLEAR_A_HINT:
                return False
            # Stopping here can only miss a change, so one just past the threshold need only be unlikely.
            found = combine(changes, SAME_ERROR_RATE)
            reach = abs(found.change) + found.half_width(SETTLED_MISS_RATE)
            is_narrow = reach <= SETTLED_WITHIN_THRESHOLDS * self._least_change
            return is_narrow and not self.has_rare_cost(evidence)
        this_round = EARLY_STOP_ERROR_RATE / self.cases * 2 / (count * (count + 1))
        found, margin = self._interval(changes, this_round, trimming_rate=self.error_rate)
        # An estimate that has only just passed the threshold may yet fall back.
        return abs(found.change) > max(margin, self._least_change + found.standard_error)

    def has_rare_cost(self, evidence: Evidence) -> bool:
        """Whether the totals hint at a cost that few calls pay, which only long rounds can measure."""
        typical = self._worse(statistics.median(evidence.changes or [0.0]))
        if self._totals_are_worse(evidence) and typical < self._least_change:
            return True
        is_telling = len(evidence.excesses) > 2 and self._worse(evidence.excess) > 0
        if abs(evidence.excess) <= (self._least_change if is_telling else self._same_within):
            return False
        agreeing = sum(excess * evidence.excess > 0 for excess in evidence.excesses)
        return agreeing >= 0.8 * len(evidence.excesses)

    def may_be_grossly_worse(self, evidence: Evidence) -> bool:
        return not self._rules_out_gross(evidence) or self._may_reach_gross(evidence)

    def lacks_only_rounds(self, evidence: Evidence) -> bool:
        """Whether nothing hints at a gross change, and yet none can be ruled out."""
        is_early = len(evidence.changes) <= 2 and not self._rules_out_gross(evidence)
        return is_early and not self._may_reach_gross(evidence)

    def seems_untouched(self, evidence: Evidence, is_time: bool) -> bool:
        """Whether the few samples of a case that the change does not reach bear that out."""
        _, most = ROUNDS_AGREE_WITHIN
        allowed = max(self._least_change, min(map(_leeway_if_untouched, evidence.errors)) if is_time else 0.0)
        typical = statistics.median(evidence.changes)
        return abs(typical) <= allowed and abs(evidence.total) <= max(allowed, most)

    def is_hinted_worse(self, evidence: Evidence) -> bool:
        """By the means of its long rounds."""
        return evidence.needs_long_rounds and self._totals_are_worse(evidence)

    def leans(self, evidence: Evidence) -> bool:
        """Towards a change, as four such cases in five would not by chance."""
        found = combine(self._series(evidence)[0], self.error_rate)
        least = max(self._least_change, found.half_width(0.2))
        return self.is_hinted_worse(evidence) or abs(found.change) > least

    def resolution(self, evidence: Evidence) -> float:
        """The log ratio that as many rounds, as noisy as these, would flag nine times in ten."""
        found, margin = self._interval(evidence.changes, self.error_rate)
        return max(margin, self._least_change) + NINETIETH_PERCENTILE * found.standard_error

    def _series(self, evidence: Evidence) -> tuple[Sequence[float], bool]:
        """Typical samples are far less noisy than totals, so totals count only where they surely differ."""
        if len(evidence.excesses) > 1 and abs(evidence.excess) > self._least_change:
            found, margin = self._interval(evidence.excesses, self.error_rate)
            if abs(found.change) > margin:
                return evidence.totals, True
        return evidence.changes, False

    def _totals_are_worse(self, evidence: Evidence) -> bool:
        return self._worse(evidence.total) > self._same_within

    def _rules_out_gross(self, evidence: Evidence) -> bool:
        """One round never does, since a stalled process can make it say anything, unless it has no noise."""
        changes, gross = list(map(self._worse, evidence.changes)), max(GROSS_CHANGE, self._least_change)
        count = len(changes)
        if not any(changes) or (count > 1 and min(changes) == max(changes)):
            return bool(changes) and changes[0] < gross
        if count <= 2:
            return count == 2 and max(map(abs, changes)) <= TWO_ROUNDS_WITHIN
        far_below = sum(change < gross - HIDDEN_BY for change in changes)
        if math.comb(count, far_below) * CHANCE_OF_HIDING**far_below <= GROSS_MISS_RATE:
            return True
        found, margin = self._interval(changes, GROSS_MISS_RATE / count)
        return found.change + margin < gross

    def _may_reach_gross(self, evidence: Evidence) -> bool:
        gross = max(GROSS_CHANGE, self._least_change)
        changes = list(map(self._worse, evidence.changes))
        if not changes or self._worse(evidence.total) >= gross - MODES_APART / 2:
            return True
        if len(changes) == 1:
            (error,) = evidence.errors
            return error is None or changes[0] + max(MODES_APART, 3 * error) >= gross
        found, margin = self._interval(changes, SAME_ERROR_RATE)
        highest = max(changes) + MODES_APART / math.sqrt(len(changes) - 1) * any(changes)
        return min(highest, found.change + margin) >= gross

    def _interval(
        self, changes: Sequence[float], error_rate: float, trimming_rate: float | None = None
    ) -> tuple[Estimate, float]:
        found = combine(changes, trimming_rate or error_rate)
        return found, max(found.half_width(error_rate), margin_of(found, trimming_rate or error_rate))

    def _is_close(self, change: float, margin: float) -> bool:
        return abs(change) <= self._least_change and abs(change) + margin <= self._same_within

    def _worse(self, change: float) -> float:
        return -change if self.higher_is_better else change

    @property
    def _least_change(self) -> float:
        return math.log1p(self.threshold)

    @property
    def _same_within(self) -> float:
        return math.log1p(SAME_WITHIN_THRESHOLDS * self.threshold)
