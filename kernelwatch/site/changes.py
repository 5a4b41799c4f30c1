"""The overview's rows: what changed at each commit, and what is broken now."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..formatting import counted, factor_text
from .model import VERDICTS, Case, Commit, Problem, Site, Step, Testbed
from .standings import Standing

LISTED_COMMITS = 50
# Unpaired values carry the machine's drift. This is asv's own default for reporting a step in them.
LEAST_UNCONFIRMED_CHANGE = 0.05

_KINDS = ("failed", "lost", "slower", "faster", "unconfirmed")
_SLOWER, _FASTER, _SAME = map(VERDICTS.index, ("slower", "faster", "same"))


class Finding(NamedTuple):
    kind: str  # one of _KINDS
    case: Case
    size: str
    interval: str = ""
    remark: str = ""
    weight: float = 0
    others: int = 0  # further cases with the same problem


@dataclass
class Change:
    commit: Commit
    span: int  # how many commits lie between the previous measurement and this one, itself included
    link: str
    findings: list[Finding]

    def tally(self, start: int) -> str:
        counts = Counter(finding.kind for finding in self.findings[start:])
        return "Also " + ", ".join(f"{count} {kind}" for kind, count in counts.items())


def recent_changes(site: Site, testbed: Testbed) -> list[Change]:
    """The newest commits at which something changed, newest first."""
    evidence = _Evidence(testbed)
    changes = []
    for row in reversed(range(len(testbed.commits))):
        findings = [_step_finding(site, testbed, step, confirmed=True) for step in evidence.confirmed(row)]
        findings += [
            _step_finding(site, testbed, step, confirmed=False) for step in evidence.unconfirmed(row)
        ]
        findings += _problem_findings(
            (site.cases[column], problem) for column, problem in evidence.began(row)
        )
        if findings:
            changes.append(_change(testbed, row, findings))
        if len(changes) == LISTED_COMMITS:
            break
    return changes


def broken_cases(testbed: Testbed, standings: list[Standing]) -> list[Change]:
    """The cases that are failed or lost now, under the commit where that began."""
    by_row = defaultdict(list)
    for standing in standings:
        if standing.problem and standing.problem.verdict != "skipped":
            by_row[standing.problem_row].append((standing.case, standing.problem))
    return [_change(testbed, row, _problem_findings(by_row[row])) for row in sorted(by_row, reverse=True)]


class _Evidence:
    def __init__(self, testbed: Testbed) -> None:
        self._testbed = testbed
        self._pairs, self._creeps, self._steps = defaultdict(list), defaultdict(list), defaultdict(list)
        for pair in sorted(testbed.pairs, key=lambda pair: -pair.base):
            if pair.base < pair.head:
                self._pairs[pair.head].append(pair)
        for creep in testbed.creeps:
            self._creeps[creep.head].append(creep)
        for step in testbed.steps:
            self._steps[step.head].append(step)
        # The rows at which a verdict has been given on a change, or will be once they are listed.
        self._changed = np.zeros(testbed.measured.shape, dtype=bool)
        for row in self._pairs:
            covered = np.zeros(testbed.measured.shape[1], dtype=bool)
            for pair in self._pairs[row]:
                self._changed[row] |= ~covered & np.isin(pair.verdicts, (_SLOWER, _FASTER))
                covered |= pair.verdicts != 0

    def confirmed(self, row: int) -> list[Step]:
        """Each case is judged by its pair with the nearest ancestor: an older one repeats earlier news."""
        steps: dict[int, Step] = {}
        for column in np.flatnonzero(self._changed[row]).tolist():
            pair = next(pair for pair in self._pairs[row] if pair.verdicts[column])
            if not self._changed[pair.base + 1 : row, column].any():
                steps[column] = Step(pair.base, row, column, *pair.numbers[:3, column].tolist())
        return [*steps.values(), *self._creeps[row]]

    def unconfirmed(self, row: int) -> list[Step]:
        return [step for step in self._steps[row] if self._is_news(step)]

    def _is_news(self, step: Step) -> bool:
        """Whether a step in the unpaired values is large enough, and neither confirmed nor refuted."""
        testbed, base, head, column = self._testbed, step.base, step.head, step.column
        least = math.log1p(LEAST_UNCONFIRMED_CHANGE)
        if abs(math.log(step.ratio)) < least or self._changed[base + 1 : head + 1, column].any():
            return False
        if any(pair.base == base and pair.verdicts[column] == _SAME for pair in self._pairs[head]):
            return False
        paired = testbed.level[head, column] / testbed.level[base, column]
        if paired > 0 and testbed.chains[base, column] == testbed.chains[head, column]:
            # The pairs were inconclusive: the step stands only if they lean well toward it.
            return math.log(paired) / math.log(step.ratio) > 0.5
        return True

    def began(self, row: int) -> list[tuple[int, Problem]]:
        before = self._testbed.problems[row - 1] if row else {}
        return [
            (column, problem)
            for column, problem in self._testbed.problems[row].items()
            if problem.verdict != "skipped" and before.get(column, ("",))[0] != problem.verdict
        ]


def _change(testbed: Testbed, row: int, findings: list[Finding]) -> Change:
    findings.sort(key=lambda finding: (_KINDS.index(finding.kind), -finding.weight))
    if row == 0:
        return Change(testbed.commits[row], 1, "", findings)
    return Change(
        testbed.commits[row], _span(testbed, row - 1, row), testbed.comparison_link(row - 1, row), findings
    )


def _span(testbed: Testbed, base: int, head: int) -> int:
    first, last = testbed.commits[base].depth, testbed.commits[head].depth
    return head - base if first is None or last is None else last - first


def _step_finding(site: Site, testbed: Testbed, step: Step, *, confirmed: bool) -> Finding:
    case = site.cases[step.column]
    worse = step.ratio > 1
    words = ("faster", "slower") if case.benchmark.unit == "seconds" else ("lower", "higher")
    factor, low, high = (
        (step.ratio, step.low, step.high) if worse else (1 / step.ratio, 1 / step.high, 1 / step.low)
    )
    size = f"{factor_text(factor)} {words[worse]}" if math.isfinite(factor) else words[worse]
    interval = f"{factor_text(low)[:-1]}–{factor_text(high)}" if math.isfinite(low * high) else ""
    remark = ""
    if step.base < step.head - 1:
        span = counted(_span(testbed, step.base, step.head), "commit")
        remark = f"over {span} since {testbed.commits[step.base].short}"
    kind = ("faster", "slower")[worse] if confirmed else "unconfirmed"
    return Finding(kind, case, size, interval if confirmed else "unconfirmed", remark, factor)


def _problem_findings(problems: Iterable[tuple[Case, Problem]]) -> list[Finding]:
    """One finding for each reason, since a failed build gives every case the same one."""
    cases = defaultdict(list)
    for case, problem in problems:
        cases[problem].append(case)
    return [
        Finding(verdict, first, verdict, remark=reason, others=len(others))
        for (verdict, reason), (first, *others) in cases.items()
    ]
