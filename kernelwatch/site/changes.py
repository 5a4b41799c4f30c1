"""The overview's rows: what changed at each commit, and what is broken now."""

import itertools
import math
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..formatting import counted
from ..model import Case
from ..store.between import judge_case
from ..store.ledger import FASTER, SLOWER, SUITE_EDITED
from ..verdict import DEFAULT_THRESHOLD, Judgement, Verdict
from ..verdict.turns import sample_change
from .causes import flame_page
from .model import Commit, Problem, Step, Testbed
from .standings import Standing

LISTED_COMMITS, LISTED_FINDINGS = 50, 20
# Unpaired values carry the machine's drift. This is asv's own default for reporting a step in them.
LEAST_UNCONFIRMED_CHANGE = 0.05

_KINDS = ("failed", "lost", "slower", "faster", "unconfirmed")


class Finding(NamedTuple):
    kind: str  # one of _KINDS
    case: Case
    figures: Judgement | None = None  # those of the page that `evidence` opens
    evidence: str = ""
    remark: str = ""
    others: int = 0  # further cases with the same problem
    flame: str = ""
    command: str = ""  # that finds the cause, if none is stored


@dataclass
class Change:
    commit: Commit
    span: int  # how many commits lie between the previous measurement and this one, itself included
    findings: list[Finding]  # the first few
    kinds: list[str]  # of them all
    link: str

    def tally(self, start: int) -> str:
        return "Also " + ", ".join(f"{count:,} {kind}" for kind, count in Counter(self.kinds[start:]).items())


class Changes:
    def __init__(self, testbed: Testbed) -> None:
        self._testbed = testbed
        self.steps: dict[int, list[Step]] = defaultdict(list)  # the confirmed ones, by column
        # The shortest pair has the news, and a longer one across it only repeats it.
        for step in sorted(self._confirmed_pairs(), key=lambda step: (step.head - step.base, step.head)):
            if not any(other.change * step.change > 0 for other in self._overlapping(step)):
                self.steps[step.column].append(step)
        self._creeps = set(self._unexplained_creeps())
        for step in self._creeps:
            self.steps[step.column].append(step)

    def confirmed(self) -> list[Change]:
        """The newest commits at which something changed or broke, newest first."""
        testbed, by_row = self._testbed, self._reported(itertools.chain(*self.steps.values()))
        changes = (
            self._change(row, by_row[row], problems)
            for row in reversed(range(len(testbed.commits)))
            if (problems := _problem_findings(self._began(row))) or by_row[row]
        )
        return list(itertools.islice(changes, LISTED_COMMITS))

    def unconfirmed(self) -> list[Change]:
        by_row = self._reported(self._testbed.steps, LEAST_UNCONFIRMED_CHANGE)
        changes = (
            self._change(row, news, [], is_confirmed=False)
            for row in sorted(by_row, reverse=True)
            if (news := list(filter(self._is_news, by_row[row])))
        )
        return list(itertools.islice(changes, LISTED_COMMITS))

    def broken(self, standings: list[Standing]) -> list[Change]:
        """The cases that are failed or lost now, under the commit where that reason began."""
        by_row = defaultdict(list)
        for standing in standings:
            if standing.problem and standing.problem.verdict != "skipped":
                by_row[standing.problem_row].append((standing.case, standing.problem))
        return [self._change(row, [], _problem_findings(by_row[row])) for row in sorted(by_row, reverse=True)]

    def _confirmed_pairs(self) -> Iterator[Step]:
        position = {row: at for at, row in enumerate(self._testbed.rows.tolist())}
        for pair in self._testbed.ledger.pairs.values():
            columns = np.flatnonzero((pair.verdicts == SLOWER) | (pair.verdicts == FASTER))
            if len(columns) and pair.base in position and pair.head in position:
                base, head = sorted((position[pair.base], position[pair.head]))
                changes = np.nan_to_num(pair.changes[columns]) * (1 if base == position[pair.base] else -1)
                yield from (
                    Step(base, head, *each) for each in zip(columns.tolist(), changes.tolist(), strict=True)
                )

    def _unexplained_creeps(self) -> Iterator[Step]:
        """Those that the confirmed pairs among their commits do not account for."""
        thresholds = [each or DEFAULT_THRESHOLD for each in self._testbed.thresholds]
        for creep in self._testbed.ledger.fit.creeps(self._testbed.rows, thresholds):
            step = Step(*creep[:3], math.log(creep.ratio))
            found = self._overlapping(step)
            rest = step.change - sum(other.change for other in found)
            least = max(math.log1p(thresholds[creep.column]), math.log(creep.high / creep.ratio))
            if not found or (
                rest * step.change > 0 and abs(rest) > least and all(o[:2] != step[:2] for o in found)
            ):
                yield step

    def _overlapping(self, step: Step) -> list[Step]:
        return [
            other for other in self.steps[step.column] if other.base < step.head and step.base < other.head
        ]

    def _reported(self, steps: Iterable[Step], default: float = 0) -> dict[int, list[Step]]:
        """By their head, as far as the project's thresholds and first commits let them through."""
        testbed, by_row = self._testbed, defaultdict(list)
        for step in steps:
            is_large = abs(step.change) >= math.log1p(testbed.thresholds[step.column] or default)
            if is_large and testbed.commits[step.head].order > testbed.starts[step.column]:
                by_row[step.head].append(step)
        return by_row

    def _judged(self, step: Step) -> Judgement | None:
        base, head = self._testbed.rows[[step.base, step.head]].tolist()
        return judge_case(self._testbed.ledger, base, head, step.column, by_series=step in self._creeps)

    def _is_news(self, step: Step) -> bool:
        """Whether a step in the values as measured is neither confirmed nor refuted."""
        if self._overlapping(step) or not (found := self._judged(step)) or found.verdict is Verdict.SAME:
            return False
        if found.base_value is None or found.head_value is None:
            return False
        # If pairs were inconclusive, the step stands only if they lean well toward it.
        return sample_change(found.base_value, found.head_value) / step.change > 0.5

    def _began(self, row: int) -> Iterator[tuple[Case, Problem]]:
        testbed = self._testbed
        before = testbed.problems[row - 1] if row else {}
        for column, problem in testbed.problems[row].items():
            if problem.verdict != "skipped" and before.get(column) != problem:
                yield testbed.ledger.cases[column], problem

    def _change(
        self, row: int, steps: list[Step], problems: list[Finding], *, is_confirmed: bool = True
    ) -> Change:
        testbed = self._testbed

        def kind(step: Step) -> str:
            is_worse = (step.change > 0) != testbed.ledger.cases[step.column].benchmark.higher_is_better
            return ("faster", "slower")[is_worse] if is_confirmed else "unconfirmed"

        steps = sorted(
            steps, key=lambda step: (_KINDS.index(kind(step)), step in self._creeps, -abs(step.change))
        )
        findings = problems + [self._finding(step, kind(step)) for step in steps[:LISTED_FINDINGS]]
        base = Counter(step.base for step in steps).most_common(1)[0][0] if steps else row - 1
        span = testbed.depths[row] - testbed.depths[row - 1] if row else 1
        kinds = [finding.kind for finding in problems] + list(map(kind, steps))
        link = testbed.comparison_link(base, row) if row else ""
        return Change(testbed.commits[row], span, findings[:LISTED_FINDINGS], kinds, link)

    def _finding(self, step: Step, kind: str) -> Finding:
        testbed, found = self._testbed, self._judged(step)
        assert found
        case, base, head = (
            testbed.ledger.cases[step.column],
            testbed.commits[step.base],
            testbed.commits[step.head],
        )
        view = {"case": case.name} | ({"evidence": "series"} if step in self._creeps else {})
        remarks = []
        if step.base < step.head - 1:
            span = testbed.depths[step.head] - testbed.depths[step.base]
            remarks.append(f"over {counted(span, 'commit')} since {base.short}")
        if step in self._creeps:
            remarks.append("in steps too small for any one pair")
        if SUITE_EDITED in found.reason:
            remarks.append(SUITE_EDITED)
        finding = Finding(
            kind, case, found, testbed.comparison_link(step.base, step.head, **view), ", ".join(remarks)
        )
        if found.causes:
            return finding._replace(flame=flame_page(testbed.ledger, base.hash, head.hash, case.name))
        if kind == "slower" and case.benchmark.unit == "seconds":
            pattern = "^" + re.escape(case.name).replace("\\ ", " ") + "$"
            return finding._replace(
                command=f"kernelwatch explain {base.short} {head.short} -b {shlex.quote(pattern)}"
            )
        return finding


def _problem_findings(problems: Iterable[tuple[Case, Problem]]) -> list[Finding]:
    """One finding for each reason, since a failed build gives every case the same one."""
    cases = defaultdict(list)
    for case, problem in problems:
        cases[problem].append(case)
    return [
        Finding(verdict, first, remark=reason, others=len(others))
        for (verdict, reason), (first, *others) in sorted(cases.items(), key=lambda each: each[0].verdict)
    ]
