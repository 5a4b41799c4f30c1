"""What a ledger says about two commits, case by case. site/static/between.js gives the same answers."""

import math
from collections.abc import Iterator

import numpy as np

from ..verdict import DEFAULT_THRESHOLD, Judgement, Verdict
from ..verdict.intervals import ratio_interval
from ..verdict.judgement import INCOMPARABLE, NOT_REACHED, UNJUDGED, judge_problems
from ..verdict.rules import Rule
from .ledger import SUITE_EDITED, VERDICTS, Ledger, Pair

CHAINED = "from the drift-free series"
UNPAIRED = "not paired, so the machine's drift is in these values"


def judge_between(
    ledger: Ledger, base: int, head: int, threshold: float = DEFAULT_THRESHOLD
) -> list[Judgement]:
    """Their own pair if there is one, or else the series, or else the values as measured.

    `threshold` is for the series' verdicts, where a case has none of its own.
    """
    return list(_judge(ledger, base, head, slice(None), threshold))


def judge_case(
    ledger: Ledger, base: int, head: int, column: int, *, by_series: bool = False
) -> Judgement | None:
    return next(_judge(ledger, base, head, slice(column, column + 1), DEFAULT_THRESHOLD, by_series), None)


def _judge(
    ledger: Ledger, base: int, head: int, cases: slice, threshold: float, by_series: bool = False
) -> Iterator[Judgement]:
    pairs = [] if by_series else list(ledger.pairs_between(base, head))
    fitted = (each.tolist() for each in ledger.fit.between(base, head, cases))
    for column, change, margin in zip(range(len(ledger.cases))[cases], *fitted, strict=True):
        if pair := next((pair for pair in pairs if pair.verdicts[column]), None):
            yield _of_pair(ledger, pair, column)
        elif found := _without_pair(ledger, base, head, column, change, margin, threshold):
            found.threshold = ledger.thresholds[column]
            if ledger.is_edited[[base, head], column].any():
                found.reason = _marked(found.reason)
            yield found


def has_paired_evidence(ledger: Ledger, base: int, head: int) -> bool:
    is_direct = any(pair.verdicts.any() for pair in ledger.pairs_between(base, head))
    return is_direct or bool(np.isfinite(ledger.fit.between(base, head)[0]).any())


def _of_pair(ledger: Ledger, pair: Pair, column: int) -> Judgement:
    case, reason = ledger.cases[column], pair.reasons[column]
    ratio, low, high, before, after, error = map(_known, pair.numbers[:, column].tolist())
    found = Judgement(case.name, Verdict(VERDICTS[pair.verdicts[column]]), ratio, low, high, before, after)
    found.unit, found.error, found.causes = case.benchmark.unit, error, pair.causes.get(column, [])
    found.threshold = ledger.thresholds[column]
    found.is_unjudged = reason in (NOT_REACHED, UNJUDGED) or reason.startswith(INCOMPARABLE)
    found.reason = _marked(reason) if pair.is_edited[column] else reason
    return found


def _without_pair(
    ledger: Ledger, base: int, head: int, column: int, change: float, margin: float, threshold: float
) -> Judgement | None:
    case = ledger.cases[column]
    before, after = map(_known, ledger.measured[[base, head], column].tolist())
    found = Judgement(case.name, Verdict.INCONCLUSIVE, base_value=before, head_value=after)
    found.unit = case.benchmark.unit
    base_problem, head_problem = ledger.problems[base].get(column), ledger.problems[head].get(column)
    has_head_failed = head_problem and head_problem.kind == "failed"
    if has_head_failed or (head_problem and before is not None) or (base_problem and after is not None):
        found.verdict, found.reason = judge_problems(base_problem, head_problem)
        found.is_unjudged = found.verdict is Verdict.INCONCLUSIVE
    elif math.isfinite(change):
        rule = Rule(ledger.thresholds[column] or threshold, higher_is_better=case.benchmark.higher_is_better)
        found.verdict = rule.verdict_on(change, margin)
        found.ratio, found.reason = math.exp(change), CHAINED
        found.low, found.high = ratio_interval(change, margin)
        if math.isfinite(ledger.level[base, column]):
            found.base_value, found.head_value = ledger.level[[base, head], column].tolist()
    elif before is not None and after is not None:
        found.ratio, found.reason = after / before if min(before, after) > 0 else None, UNPAIRED
    else:
        return None
    return found


def _marked(reason: str) -> str:
    return "; ".join(filter(None, [reason, SUITE_EDITED]))


def _known(value: float) -> float | None:
    return value if math.isfinite(value) else None
