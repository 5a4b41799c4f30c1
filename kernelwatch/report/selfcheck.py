"""What a build compared with itself says about the machine."""

import math
import statistics

from ..comparison import Comparison
from ..terminal import printable
from ..verdict import Rule, Verdict, is_comparable, pair_change
from .table import print_failure_outputs, print_rows, print_skips
from .wording import cells, tally

HEADINGS = ("Verdict", "Resolves", "Pair noise", "Ratio", "Value", "Pairs", "Case")


def print_selfcheck(comparison: Comparison) -> None:
    rule = Rule.for_run(comparison.measurements, comparison.threshold)
    changes = {m.name: list(map(pair_change, m.pairs)) for m in comparison.measurements if is_comparable(m)}
    resolution = {name: rule.resolution(found) for name, found in changes.items() if len(found) > 1}
    rows = []
    for found in sorted(comparison.judgements, key=lambda found: -resolution.get(found.name, math.inf)):
        verdict, ratio, _, value, _, pairs = cells(found)
        resolves = noise = ""
        if found.name in resolution:
            resolves = _percent(resolution[found.name])
            noise = _percent(statistics.stdev(changes[found.name]))
        if found.verdict is not Verdict.SKIPPED:
            rows.append((found, [verdict, resolves, noise, ratio, value, pairs]))

    print_failure_outputs(comparison)
    print(f"{comparison.head[:8]} against itself on {printable(comparison.machine)}\n")
    print_rows(HEADINGS, rows)
    print_skips(comparison.judgements)
    print(f"{tally(comparison)}.")
    print("Resolves: the slowdown that this many pairs would find nine times in ten.")
    print("Pair noise: the standard deviation of the ratio from one pair of processes to the next.")
    if any(found.verdict in (Verdict.SLOWER, Verdict.FASTER) for found in comparison.judgements):
        print("A build differed from itself. If that happens in more than 1 run in 20, distrust the case.")


def _percent(change: float) -> str:
    return f"{math.expm1(change):.1%}" if change < math.log(2) else ">100%"
