"""Pure functions from samples to ratios, intervals and verdicts."""

from .comparison import EXIT_NOT_MEASURED, EXIT_REGRESSION, Comparison, Origin, Shard
from .evidence import Evidence
from .judgement import Judgement, is_comparable, judge, judge_all
from .rules import DEFAULT_THRESHOLD, Rule, Verdict

__all__ = [
    "DEFAULT_THRESHOLD",
    "EXIT_NOT_MEASURED",
    "EXIT_REGRESSION",
    "Comparison",
    "Evidence",
    "Judgement",
    "Origin",
    "Rule",
    "Shard",
    "Verdict",
    "is_comparable",
    "judge",
    "judge_all",
]
