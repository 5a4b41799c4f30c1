"""Verdicts, and the rule for when a case has been measured enough."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from .intervals import FEW_PAIRS_HALF_WIDTH, Estimate, combine, enough_pairs, half_width, pair_change
from .samples import DEFAULT_THRESHOLD, Measurement, Pair

# The chance that a run on unchanged code flags anything is the sum of these two. They add up to half of
# the promised one in twenty, since a trimmed mean's interval is only approximate this far into its tails.
FINAL_ERROR_RATE = 0.02
EARLY_STOP_ERROR_RATE = 0.005
SAME_WITHIN_THRESHOLDS = 2.5
SETTLED_WITHIN_THRESHOLDS = 1.25
MISS_RATE = 0.05
NINETIETH_PERCENTILE = statistics.NormalDist().inv_cdf(0.9)
# An interval that spans more than this factor either way says nothing, and is left out.
WIDEST_INTERVAL = math.log(1000)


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


@dataclass(frozen=True)
class Judgement:
    name: str
    verdict: Verdict
    ratio: float | None = None  # head over base
    low: float | None = None
    high: float | None = None
    base_value: float | None = None  # in `unit`
    head_value: float | None = None
    unit: str = "seconds"
    pairs: int = 0
    reason: str = ""


@dataclass(frozen=True)
class Rule:
    """How one run is judged. Its error rate is shared equally among the `cases` that it compares."""

    threshold: float = DEFAULT_THRESHOLD
    cases: int = 1

    @classmethod
    def for_run(cls, measurements: Sequence[Measurement], threshold: float) -> Self:
        return cls(threshold, max(1, sum(map(is_comparable, measurements))))

    @property
    def error_rate(self) -> float:
        return FINAL_ERROR_RATE / self.cases

    @property
    def enough_pairs(self) -> int:
        return enough_pairs(self.error_rate)

    def decide(self, changes: Sequence[float]) -> tuple[Verdict, float, float]:
        """The verdict on the pairs' log ratios, their centre, and the interval's half-width."""
        found, margin = self._interval(changes)
        size = abs(found.change)
        if size > max(margin, math.log1p(self.threshold)):
            verdict = Verdict.SLOWER if found.change > 0 else Verdict.FASTER
        elif size <= math.log1p(self.threshold) and size + margin <= self._same_within:
            verdict = Verdict.SAME
        else:
            verdict = Verdict.INCONCLUSIVE
        return verdict, found.change, margin

    def is_settled(self, changes: Sequence[float]) -> bool:
        """Whether to stop before the budget says so.

        Looking after every pair gives luck many chances, so a change must be clear at a far stricter
        rate, whose shares over all possible looks add up to `EARLY_STOP_ERROR_RATE`.
        """
        count = len(changes)
        if count >= 2 and not any(changes):
            return True  # a tracked value that repeats exactly
        if count < self.enough_pairs:
            return False
        found = combine(changes, self.error_rate)
        size, threshold = abs(found.change), math.log1p(self.threshold)
        if size <= threshold:
            # Stopping here can only miss a change, so one just past the threshold need only be unlikely.
            is_small = size + half_width(found, MISS_RATE) <= SETTLED_WITHIN_THRESHOLDS * threshold
            return is_small and self.decide(changes)[0] is Verdict.SAME
        this_look = EARLY_STOP_ERROR_RATE / self.cases * self.enough_pairs / (count * (count + 1))
        # An estimate that has only just passed the threshold may yet fall back.
        return size > half_width(found, this_look) and size - found.standard_error > threshold

    def resolution(self, changes: Sequence[float]) -> float:
        """The log ratio that as many pairs, as noisy as these, would flag nine times in ten."""
        found, margin = self._interval(changes)
        return max(margin, math.log1p(self.threshold)) + NINETIETH_PERCENTILE * found.standard_error

    def _interval(self, changes: Sequence[float]) -> tuple[Estimate, float]:
        found = combine(changes, self.error_rate)
        margin = half_width(found, self.error_rate)
        if len(changes) < self.enough_pairs and any(changes):
            margin = max(margin, FEW_PAIRS_HALF_WIDTH)
        return found, margin

    @property
    def _same_within(self) -> float:
        return math.log1p(SAME_WITHIN_THRESHOLDS * self.threshold)


def is_comparable(measurement: Measurement) -> bool:
    return not (measurement.base_problem or measurement.head_problem)


def judge_all(measurements: Sequence[Measurement], threshold: float = DEFAULT_THRESHOLD) -> list[Judgement]:
    """Judge the cases of one run together, so that the error rate holds for the run as a whole."""
    rule = Rule.for_run(measurements, threshold)
    return [judge(measurement, rule) for measurement in measurements]


def judge(measurement: Measurement, rule: Rule) -> Judgement:
    pairs = measurement.pairs
    base, head = _typical([pair.base for pair in pairs]), _typical([pair.head for pair in pairs])
    ratio = low = high = None
    if is_comparable(measurement) and pairs:
        verdict, change, margin = rule.decide([pair_change(pair) for pair in pairs])
        reason = ""
        if _has_ratio(pairs) and base is not None and head is not None:
            ratio = math.exp(change)
            if margin < WIDEST_INTERVAL:
                low, high = math.exp(change - margin), math.exp(change + margin)
            if base > 0 and head > 0 and measurement.unit == "seconds":
                # Each side's own median drifts with the machine; only their level is taken from them.
                level = math.sqrt(base * head)
                base, head = level / math.sqrt(ratio), level * math.sqrt(ratio)
    else:
        verdict, reason = _verdict_without_ratio(measurement)
    return Judgement(
        measurement.name, verdict, ratio, low, high, base, head, measurement.unit, len(pairs), reason
    )


def _has_ratio(pairs: Sequence[Pair]) -> bool:
    return all(pair.base == pair.head or min(pair.base + pair.head) > 0 for pair in pairs)


def _typical(samples_by_pair: list[list[float]]) -> float | None:
    medians = [statistics.median(samples) for samples in samples_by_pair if samples]
    return statistics.median(medians) if medians else None


def _verdict_without_ratio(measurement: Measurement) -> tuple[Verdict, str]:
    base, head = measurement.base_problem, measurement.head_problem
    if head and head.kind == "failed":
        return Verdict.FAILED, head.reason
    if head:
        return Verdict.SKIPPED if base else Verdict.LOST, head.reason
    if base:
        # A commit that mends a case must pass, but a base that worked and then broke is unreliable.
        has_worked = any(pair.base for pair in measurement.pairs)
        return Verdict.FAILED if has_worked else Verdict.NEW, f"base {base.kind}: {base.reason}"
    return Verdict.INCONCLUSIVE, "interrupted before it was measured"
