"""Finds the commit that changed a case, by paired comparisons with the last commit known to be good."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum

from .judgement import Judgement
from .rules import Verdict

BROKEN = (Verdict.FAILED, Verdict.LOST)


class Standing(Enum):
    GOOD = "good"
    BAD = "bad"
    UNTESTABLE = "skipped"


@dataclass(frozen=True)
class Suspects:
    last_good: str
    commits: Sequence[str]  # the last is bad; any before it could not be tested


def classify(step: Judgement, overall: Judgement) -> Standing:
    """Whether a commit, judged against the good end, already shows the change between the two ends."""
    if overall.verdict in BROKEN:
        if step.verdict in (*BROKEN, Verdict.SKIPPED):
            return Standing.BAD if step.verdict is overall.verdict else Standing.UNTESTABLE
        return Standing.GOOD
    if step.verdict not in (Verdict.SLOWER, Verdict.FASTER, Verdict.SAME, Verdict.INCONCLUSIVE):
        return Standing.UNTESTABLE
    if step.is_unjudged and step.ratio is None:
        return Standing.UNTESTABLE
    if step.ratio is None or overall.ratio is None:
        return Standing.BAD if step.verdict is overall.verdict else Standing.GOOD
    # Which end it is nearer to: a small change on the way must not be blamed for a large one.
    return Standing.BAD if math.log(step.ratio) / math.log(overall.ratio) > 0.5 else Standing.GOOD


def bisect(good: str, commits: Sequence[str], test: Callable[[str], Standing]) -> Suspects:
    """`commits` follow `good`, oldest first, and the last is known to be bad."""
    line = [good, *commits]
    low, high = 0, len(commits)
    untestable: set[int] = set()
    while candidates := [index for index in range(low + 1, high) if index not in untestable]:
        middle = candidates[len(candidates) // 2]
        match test(line[middle]):
            case Standing.GOOD:
                low = middle
            case Standing.BAD:
                high = middle
            case Standing.UNTESTABLE:
                untestable.add(middle)
    return Suspects(line[low], line[low + 1 : high + 1])
