"""Narrows a change that a pair of distant commits has confirmed, by pairs between them."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ..asv_adapter.project import Project
from ..building.build import BuildFailed
from ..formatting import counted
from ..measure.finding.selection import Selection
from ..report import print_comparison
from ..report.wording import tally
from ..store.blame import Line, Step
from ..store.history import History
from ..store.pairs import records_with_head
from ..terminal import say
from ..verdict import Verdict
from .compare import compare_sides
from .options import Options
from .sides import side_of_commit, up_to_date


class Narrowing:
    """Of the changes that only the pairs of `commit` tell. Commits go by their depth on its line."""

    def __init__(self, project: Project, commit: str, options: Options, cases: set[str]) -> None:
        self._project, self._cases = project, cases
        self._options = replace(options, profiles=False, trusts_stored=True, judges_imports=False)
        self._commits = [*project.repository.ancestors(commit)[::-1], commit]
        self._tried: set[tuple[int, int, str]] = set()
        self._untestable: set[int] = set()

    def run(self, end: float) -> int:
        """Until the monotonic clock shows `end`. Returns the signal that interrupted it, or 0."""
        if not self._has_distant_news():
            return 0
        line, tip = self._read(), len(self._commits) - 1
        starts = {
            step.column: line.depths[step.base]
            for steps in line.steps.values()
            for step in steps
            if line.depths[step.head] == tip and line.ledger.cases[step.column].name in self._cases
        }
        while questions := self._questions(line, starts):
            (base, head), cases = next(iter(questions.items()))
            if time.monotonic() >= end:
                say("The budget is spent. `kernelwatch bisect` finds the commit that a change came with.")
                break
            self._tried |= {(base, head, case) for case in cases}
            if interruption := self._ask(base, head, cases, end):
                return interruption
            line = self._read()
        return 0

    def _has_distant_news(self) -> bool:
        """It spares most commits the reading of the whole history."""
        project, (*parent, commit) = self._project, self._commits[-2:]
        return any(
            record.summary.base not in parent and {"slower", "faster"} & {*record.summary.cases.verdict}
            for record in records_with_head(project.results_dir, project.machine.name, commit)
        )

    def _read(self) -> Line:
        project = self._project
        ledgers = History(project.results_dir, project.threshold_for).ledgers(project.machine.name)
        ledger = next(each for each in ledgers if each.environment == project.env_name)
        depths = [depth for depth, commit in enumerate(self._commits) if commit in ledger.row_of]
        return Line(ledger, [ledger.row_of[self._commits[depth]] for depth in depths], depths)

    def _questions(self, line: Line, starts: dict[int, int]) -> dict[tuple[int, int], set[str]]:
        """The cases for each pair to take next, with the worst change's first."""
        cases, found = line.ledger.cases, defaultdict(set)

        def gain(step: Step) -> float:
            return step.change if cases[step.column].benchmark.higher_is_better else -step.change

        steps = (
            step for at, start in starts.items() for step in line.steps[at] if line.depths[step.base] >= start
        )
        for step in sorted(steps, key=gain):
            for base, head in self._next_pair(line, step):
                if (base, head, name := cases[step.column].name) not in self._tried:
                    found[base, head].add(name)
        return found

    def _next_pair(self, line: Line, step: Step) -> Iterator[tuple[int, int]]:
        """To the middle suspect, or to the only one, so that it has a pair of its own."""
        if line.depths[step.head] - line.depths[step.base] > 1:
            suspects = line.suspects(step)
            if ends := [each for each in suspects[:-1] or suspects if each not in self._untestable]:
                yield suspects[0] - 1, ends[len(ends) // 2]

    def _ask(self, base: int, head: int, cases: set[str], end: float) -> int:
        commits = self._commits[base], self._commits[head]
        say(f"Narrowing the change in {counted(len(cases), 'case')}: {commits[0][:8]} → {commits[1][:8]}")
        try:
            old, new = up_to_date([side_of_commit(self._project, each) for each in commits])
        except BuildFailed as error:
            say(f"{error.source.short} does not build.")
            self._untestable.add(head)
            return 0
        budget, is_final = max(1, math.ceil(end - time.monotonic())), head - base == 1
        options = replace(self._options, selection=Selection(names=cases), budget=budget, explains=is_final)
        comparison = compare_sides(old, new, options).comparison
        if is_final:
            print_comparison(comparison, only_changed=True)
        else:
            say(tally(comparison))
        if comparison.verdicts <= {Verdict.FAILED, Verdict.LOST, Verdict.SKIPPED}:
            self._untestable.add(head)
        return comparison.interruption
