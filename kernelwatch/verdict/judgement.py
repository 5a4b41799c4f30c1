"""A case's verdict between two builds, with its figures and its reason."""

import math
import statistics
from collections.abc import Sequence

from msgspec import Struct

from ..model import BASE, HEAD, SIDES, Basis, Cause, Measurement, Problem
from .costs import FirstCall, Memory, judge_first_call, judge_memory
from .evidence import Evidence
from .intervals import combine, ratio_interval
from .rules import DEFAULT_THRESHOLD, Decision, Rule, Verdict

LARGEST_CHANGE = math.log(1e100)  # a ratio past this says nothing, and is left out
# One round has no measurable spread; this is a generous guess at its processes' biases.
_LONE_ROUND_ERROR = 0.1
_NORMAL_95 = 1.96

IDENTICAL = "the builds are identical"
NOT_RUN = "the builds are identical, and it was not run"
INCOMPARABLE = "the sides cannot be compared: "
UNTOUCHED = "the change does not reach it"
OF_TOTALS = "judged by its mean: a few calls cost much more than the rest"
NOT_REACHED = "interrupted before it was measured"
UNJUDGED = "it may be 1.5× worse, and the time ran out"


class Judgement(Struct):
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
    basis: Basis = "measured"
    is_unjudged: bool = False  # a large slowdown has been neither confirmed nor ruled out
    error: float | None = None  # the standard error of the log ratio
    causes: list[Cause] = []
    is_profiled: bool = False
    threshold: float | None = None  # the case's own, if it has one
    is_of_bases_suite: bool = False
    memory: Memory | None = None
    first_call: FirstCall | None = None


def incomparable(why: str) -> Problem:
    """For the base, where its values must not be divided by the head's."""
    return Problem("skipped", INCOMPARABLE + why)


def is_comparable(measurement: Measurement) -> bool:
    return not measurement.problems


def rule_for(measurement: Measurement, threshold: float, cases: int) -> Rule:
    """Rounds that were picked from a larger run for their result keep that run's share of the error rate."""
    return Rule(
        measurement.threshold or threshold, max(1, cases, measurement.among), measurement.higher_is_better
    )


def judge_all(
    measurements: Sequence[Measurement], threshold: float = DEFAULT_THRESHOLD, cases: int | None = None
) -> list[Judgement]:
    """Judge the cases of one run together. A shard names the `cases` of the whole run."""
    cases = cases or sum(map(is_comparable, measurements))
    return [judge(each, rule_for(each, threshold, cases)) for each in measurements]


def is_borne_out(measurement: Measurement, evidence: Evidence, rule: Rule) -> bool:
    """Whether the case is untouched, and its samples agree."""
    is_time = measurement.unit == "seconds"
    return (
        measurement.basis == "untouched"
        and bool(evidence.changes)
        and rule.seems_untouched(evidence, is_time)
    )


def judge(measurement: Measurement, rule: Rule) -> Judgement:
    evidence = Evidence.of(measurement)
    found = Judgement(measurement.name, Verdict.INCONCLUSIVE, unit=measurement.unit)
    found.base_value, found.head_value = _typical(measurement, BASE), _typical(measurement, HEAD)
    found.pairs, found.threshold = len(evidence.changes), measurement.threshold
    found.is_of_bases_suite = measurement.is_of_bases_suite
    if measurement.problems:
        base, head = map(measurement.problems.get, SIDES)
        found.verdict, found.reason = judge_problems(
            base, head, base_worked=bool(measurement.values_of(BASE))
        )
        found.is_unjudged = found.verdict is Verdict.INCONCLUSIVE
    elif measurement.basis == "identical":
        found.verdict, found.reason, found.basis = Verdict.SAME, IDENTICAL, "identical"
        if found.head_value is None:
            found.reason = NOT_RUN
        else:
            found.ratio, found.error, found.base_value = 1.0, 0.0, found.head_value
    elif not evidence.changes:
        found.reason, found.is_unjudged = NOT_REACHED, True
    else:
        decision = rule.decide(evidence)
        found.verdict, found.reason = decision.verdict, OF_TOTALS if decision.is_of_totals else ""
        is_unchanged = decision.verdict in (Verdict.SAME, Verdict.INCONCLUSIVE)
        if is_unchanged and is_borne_out(measurement, evidence, rule):
            found.verdict, found.reason, found.basis = Verdict.SAME, UNTOUCHED, "untouched"
            decision = decision._replace(change=statistics.median(evidence.changes), margin=math.inf)
        elif decision.verdict is Verdict.INCONCLUSIVE and rule.may_be_grossly_worse(evidence):
            found.reason, found.is_unjudged = UNJUDGED, True
        _add_figures(found, measurement, evidence, decision)
        found.memory = judge_memory(measurement, rule.cases)
        found.first_call = judge_first_call(measurement, rule.cases)
    return found


def _add_figures(found: Judgement, measurement: Measurement, evidence: Evidence, decision: Decision) -> None:
    base, head = measurement.values_of(BASE), measurement.values_of(HEAD)
    if (base != head and min(base + head) <= 0) or abs(decision.change) > LARGEST_CHANGE:
        return
    found.ratio = math.exp(decision.change)
    found.low, found.high = ratio_interval(decision.change, decision.margin)
    width = combine(evidence.totals if decision.is_of_totals else evidence.changes, 0.05).half_width(0.05)
    width = 0.0 if evidence.is_exact_tie else width
    found.error = width / _NORMAL_95 if math.isfinite(width) else _LONE_ROUND_ERROR
    if decision.is_of_totals:
        found.base_value, found.head_value = _mean(measurement, BASE), _mean(measurement, HEAD)
    if measurement.unit == "seconds" and found.base_value and found.head_value:
        # Each side's own median drifts with the machine; only their level is taken from them.
        level = math.sqrt(abs(found.base_value)) * math.sqrt(abs(found.head_value))
        level = math.copysign(level, found.base_value)
        found.base_value, found.head_value = level / math.sqrt(found.ratio), level * math.sqrt(found.ratio)


def _typical(measurement: Measurement, side: str) -> float | None:
    medians = [statistics.median(each[side].values) for each in measurement.rounds if side in each]
    return statistics.median(medians) if medians else None


def _mean(measurement: Measurement, side: str) -> float:
    rounds = [each[side] for each in measurement.rounds if side in each and each[side].mean is not None]
    return statistics.fmean([each.mean or 0.0 for each in rounds], [each.calls for each in rounds])


def judge_problems(
    base: Problem | None, head: Problem | None, *, base_worked: bool = False
) -> tuple[Verdict, str]:
    """With its reason, for a case that has no value on one side or both."""
    if head and head.kind == "failed":
        return Verdict.FAILED, head.reason
    if head:
        return Verdict.SKIPPED if base else Verdict.LOST, head.reason
    assert base
    if base.reason.startswith(INCOMPARABLE):
        return Verdict.INCONCLUSIVE, base.reason
    # A commit that mends a case must pass. But a base that was blocked, or worked once, hides the verdict.
    is_able = base.is_blocked or base_worked
    return Verdict.FAILED if is_able else Verdict.NEW, f"base {base.kind}: {base.reason}"
