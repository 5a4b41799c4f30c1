"""Pure functions from paired samples to ratios, intervals and verdicts."""

from .intervals import Estimate, estimate, pair_change
from .rules import Judgement, Rule, Verdict, is_comparable, judge, judge_all
from .samples import DEFAULT_THRESHOLD, Measurement, Pair, Problem

__all__ = [
    "DEFAULT_THRESHOLD",
    "Estimate",
    "Judgement",
    "Measurement",
    "Pair",
    "Problem",
    "Rule",
    "Verdict",
    "estimate",
    "is_comparable",
    "judge",
    "judge_all",
    "pair_change",
]
