"""All that one machine has stored in one environment, as arrays of commits by cases."""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..model import Case, Cause, Problem
from ..verdict import Verdict
from ..verdict.comparison import OtherCost
from ..verdict.costs import Import
from ..verdict.judgement import incomparable
from ..verdict.rules import Rule
from .network import Indices, Numbers
from .pairs import NUMBERS, PairSummary
from .runs import TIMED_OUT, RunRecord
from .series import Fit, with_columns

# A pair's verdicts are positions in this list; 0 is a case that the pair did not cover.
VERDICTS = ("", *(verdict.value for verdict in Verdict))
CODES = {verdict: code for code, verdict in enumerate(VERDICTS)}
SLOWER, FASTER, SAME, INCONCLUSIVE = (CODES[name] for name in ("slower", "faster", "same", "inconclusive"))
# What each verdict becomes when base and head change places. The others say nothing that way round.
REVERSED = {SLOWER: FASTER, FASTER: SLOWER, SAME: SAME, INCONCLUSIVE: INCONCLUSIVE}
NO_REASON = Problem("failed", "no reason was stored")
SUITE_EDITED = "measured with uncommitted edits to the suite"

_OF_THE_BASE = re.compile("base (failed|skipped): (.*)", re.DOTALL)
_PROBLEM_CODES = [CODES[name] for name in ("failed", "lost", "new", "skipped")]
_EXACT_WITHIN = 1e-6  # ratios are stored to eight digits


class Measured(NamedTuple):
    """One of asv's result files."""

    commit: str
    date: float
    details: dict[str, str]
    values: Numbers  # NaN for a case that did not run, and infinite for one that failed
    left_out: dict[str, str]  # the benchmarks that had another "version", or other "axes"
    measured_at: float | None = None  # in milliseconds, like `date`


@dataclass(eq=False)
class Pair:
    """Two commits that were timed in alternation: the latest record of each case."""

    base: int
    head: int
    verdicts: NDArray[np.uint8]
    numbers: Numbers  # a row for each of NUMBERS
    reasons: NDArray[np.object_]
    created: NDArray[np.object_]
    is_edited: NDArray[np.bool_]
    causes: dict[int, list[Cause]] = field(default_factory=dict)
    is_identical: bool = False  # the builds, and so also for the cases that it does not cover
    memory: Numbers | None = None  # the base's bytes and the head's
    imports: dict[str, Import] = field(default_factory=dict)
    other_costs: list[OtherCost] = field(default_factory=list)  # those that changed

    @classmethod
    def blank(cls, base: int, head: int, cases: int) -> "Pair":
        numbers, texts = np.full((len(NUMBERS), cases), np.nan), np.full((2, cases), "", object)
        return cls(base, head, np.zeros(cases, np.uint8), numbers, texts[0], texts[1], np.zeros(cases, bool))

    @property
    def changes(self) -> Numbers:
        """Log ratios, and their counterpart for values that are zero or negative."""
        ratio, _, _, base, head, _ = self.numbers
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(ratio > 0, np.log(ratio), 2 * (head - base) / (np.abs(head) + np.abs(base)))

    def reversed(self) -> "Pair":
        ratio, low, high, base, head, error = self.numbers
        numbers = np.array([1 / ratio, 1 / high, 1 / low, head, base, error])
        codes = np.array([REVERSED.get(code, 0) for code in range(len(VERDICTS))], np.uint8)
        found = Pair(
            self.head, self.base, codes[self.verdicts], numbers, self.reasons, self.created, self.is_edited
        )
        found.is_identical = self.is_identical
        return found

    def add_other_costs(self, summary: PairSummary, columns: Indices) -> None:
        if summary.memory is not None:
            if self.memory is None:
                self.memory = np.full((2, len(self.verdicts)), np.nan)
            self.memory[:, columns[columns >= 0]] = summary.memory[:, columns >= 0]
        self.imports |= {each.name: each for each in summary.imports}
        if self.other_costs:
            renewed = {*summary.names, *(f"import {each.name}" for each in summary.imports)}
            self.other_costs = [each for each in self.other_costs if each.name not in renewed]
        self.other_costs += summary.other_costs


class Ledger:
    """Its rows are `commits`, in no order of history: it knows nothing of branches."""

    def __init__(
        self,
        machine: str,
        environment: str,
        cases: Sequence[Case],
        thresholds: Sequence[float | None],
        files: Sequence[Measured],
        runs: Sequence[RunRecord],
        summaries: Sequence[PairSummary],
    ) -> None:
        self.machine, self.environment, self.cases, self.thresholds = machine, environment, cases, thresholds
        self.files = {file.commit: file for file in files}
        self._summaries = [pair for pair in summaries if pair.base != pair.head]
        paired = [commit for pair in self._summaries for commit in (pair.base, pair.head)]
        by_date = [file.commit for file in sorted(files, key=lambda file: file.date)]
        self.commits = list(dict.fromkeys([*by_date, *(run.commit for run in runs), *paired]))
        self.row_of = {commit: row for row, commit in enumerate(self.commits)}
        self._versions = {case.name: case.benchmark.version for case in cases}
        self.column_of = {case.name: column for column, case in enumerate(cases)}

        self.measured = np.full((len(self.commits), len(cases)), np.nan)
        self.problems: list[dict[int, Problem]] = [{} for _ in self.commits]  # why there is no value
        self.is_edited = np.zeros(self.measured.shape, bool)
        for file in files:
            row, has_failed = self.row_of[file.commit], np.isinf(file.values)
            self.measured[row] = np.where(has_failed, np.nan, file.values)
            self.problems[row] = dict.fromkeys(np.flatnonzero(has_failed).tolist(), NO_REASON)
        self.pairs = self._merged_pairs()
        self._add_reasons(runs)
        self._leave_out_other_forms(runs)

    @functools.cached_property
    def fit(self) -> Fit:
        return Fit(self._summaries, self.commits, self._versions)

    @functools.cached_property
    def level(self) -> Numbers:
        """The drift-free series. A tracked value that does not drift keeps its last digits."""
        is_exact = np.isclose(self.fit.level, self.measured, rtol=_EXACT_WITHIN, atol=0)
        return np.where(is_exact, self.measured, self.fit.level)

    def pairs_between(self, base: int, head: int) -> Iterator[Pair]:
        """From `base` to `head`, whichever way round they were measured. The first to cover a case counts."""
        if pair := self.pairs.get((base, head)):
            yield pair
        if pair := self.pairs.get((head, base)):
            yield pair.reversed()

    def _merged_pairs(self) -> dict[tuple[int, int], Pair]:
        pairs: dict[tuple[int, int], Pair] = {}
        for summary, columns in with_columns(self._summaries, self._versions):
            base, head, is_current = self.row_of[summary.base], self.row_of[summary.head], columns >= 0
            if not len(covered := columns[is_current]):
                continue
            if (pair := pairs.get((base, head))) is None:
                pair = pairs[base, head] = Pair.blank(base, head, len(self.cases))
            codes = np.fromiter(map(CODES.__getitem__, summary.verdicts), np.uint8)
            pair.verdicts[covered] = codes[is_current]
            pair.numbers[:, covered] = summary.numbers[:, is_current]
            pair.reasons[covered] = np.array(summary.reasons, object)[is_current]
            pair.created[covered], pair.is_edited[covered] = summary.created, summary.suite_edited
            pair.causes = {at: found for at, found in pair.causes.items() if at not in covered}
            for name, causes in summary.causes.items():
                if self.column_of.get(name, -1) in covered:
                    pair.causes[self.column_of[name]] = causes
            pair.is_identical = "identical" in summary.bases
            pair.add_other_costs(summary, columns)
            if opposite := pairs.get((head, base)):
                opposite.verdicts[covered[np.isin(pair.verdicts[covered], list(REVERSED))]] = 0
        least = np.log1p(np.array(self.thresholds, float))
        signs = np.array([-1 if case.benchmark.higher_is_better else 1 for case in self.cases])
        for pair in pairs.values():
            _follow_settings(pair, least, signs)
        return pairs

    def _add_reasons(self, runs: Sequence[RunRecord]) -> None:
        """A run's own reason comes before that of a pair."""
        found: dict[int, dict[int, Problem]] = defaultdict(dict)
        for pair in self.pairs.values():
            for column in np.flatnonzero(np.isin(pair.verdicts, _PROBLEM_CODES)).tolist():
                has_failed, reason = pair.verdicts[column] == CODES["failed"], pair.reasons[column]
                if match := _OF_THE_BASE.fullmatch(reason):  # which fails the case only if it was blocked
                    kind: Any = match[1]
                    found[pair.base][column] = Problem(kind, match[2], bool(has_failed))
                else:
                    is_blocked = TIMED_OUT in reason
                    found[pair.head][column] = Problem(
                        "failed" if has_failed else "skipped", reason, is_blocked
                    )
        for run in runs:
            row = self.row_of[run.commit]
            measured = [self.column_of[name] for name in run.measured if name in self.column_of]
            self.is_edited[row, measured] = run.suite_edited
            for column in found[row].keys() & measured:
                del found[row][column]
            known = {self.column_of.get(name): problem for name, problem in run.problems_by_case().items()}
            found[row] |= {at: problem for at, problem in known.items() if at is not None}
        for row, problems in found.items():
            is_missing = np.isnan(self.measured[row]).tolist()
            self.problems[row] |= {at: problem for at, problem in problems.items() if is_missing[at]}

    def _leave_out_other_forms(self, runs: Sequence[RunRecord]) -> None:
        """asv's files hold neither a value's unit nor its parameters' names."""
        columns = defaultdict(list)
        for column, case in enumerate(self.cases):
            columns[case.benchmark].append(column)
        latest = {(run.commit, name): form for run in runs for name, form in run.forms.items()}
        by_name = {benchmark.name: benchmark for benchmark in columns}
        for (commit, name), (unit, *names) in latest.items():
            if name in by_name and (why := by_name[name].unlike(unit, names)):
                row, own = self.row_of[commit], columns[by_name[name]]
                self.problems[row] |= {
                    at: incomparable(why) for at in own if not np.isnan(self.measured[row, at])
                }
                self.measured[row, own] = np.nan


def _follow_settings(pair: Pair, least: Numbers, signs: NDArray[np.intp]) -> None:
    """A record may be older than its case's `threshold` or `higher_is_better`. `least` is NaN for none."""
    changes, is_changed = pair.changes, (pair.verdicts == SLOWER) | (pair.verdicts == FASTER)
    has_interval = pair.numbers[1] > 0
    is_passed = (pair.verdicts == SAME) & has_interval & (np.abs(changes) > least)
    pair.verdicts[is_passed] = INCONCLUSIVE
    if is_changed.any():
        is_told = is_changed & (np.abs(changes) > 0)
        pair.verdicts[is_told] = np.where(signs * changes > 0, SLOWER, FASTER)[is_told]
        for column in np.flatnonzero(is_changed & (np.abs(changes) <= least)).tolist():
            _, low, high = pair.numbers[:3, column]
            verdict = Rule(math.expm1(least[column])).verdict_on(changes[column], np.log(high / low) / 2)
            pair.verdicts[column] = SAME if verdict is Verdict.SAME else INCONCLUSIVE
