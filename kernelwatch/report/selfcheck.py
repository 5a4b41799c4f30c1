"""What a build compared with itself says about the machine."""

import math
import statistics
from collections.abc import Sequence

from ..model import Measurement
from ..terminal import printable
from ..verdict import Comparison, Evidence, Verdict, is_comparable
from ..verdict.judgement import rule_for
from .table import print_failure_outputs, print_rows, print_skips
from .wording import cells, group_lines, tally

HEADINGS = ("Verdict", "Resolves", "Pair noise", "Ratio", "Value", "Pairs", "Case")


def print_selfcheck(comparison: Comparison, measurements: Sequence[Measurement]) -> None:
    comparable = list(filter(is_comparable, measurements))
    evidence = {each.name: Evidence.of(each) for each in comparable}
    resolution = {
        each.name: rule_for(each, comparison.threshold, len(comparable)).resolution(evidence[each.name])
        for each in comparable
        if len(evidence[each.name].changes) > 1
    }
    rows = []
    for found in sorted(comparison.judgements, key=lambda found: -resolution.get(found.name, math.inf)):
        verdict, ratio, _, value, _, pairs = cells(found)
        resolves = noise = ""
        if found.name in resolution:
            resolves = _percent(resolution[found.name])
            noise = _percent(statistics.stdev(evidence[found.name].changes))
        if found.verdict is not Verdict.SKIPPED:
            rows.append((found, [verdict, resolves, noise, ratio, value, pairs]))

    print_failure_outputs(comparison)
    print(f"{comparison.head[:8]} against itself on {printable(comparison.machine)}\n")
    print_rows(HEADINGS, rows, comparison.threshold)
    print_skips(comparison.judgements)
    print(*group_lines(comparison), f"{tally(comparison)}.", sep="\n")
    print("Resolves: the slowdown that this many pairs would find nine times in ten.")
    print("Pair noise: the standard deviation of the ratio from one pair of processes to the next.")
    if comparison.verdicts & {Verdict.SLOWER, Verdict.FASTER}:
        print("A build differed from itself. If that happens in more than 1 run in 20, distrust the case.")


def _percent(change: float) -> str:
    return f"{math.expm1(change):.1%}" if change < math.log(2) else ">100%"
