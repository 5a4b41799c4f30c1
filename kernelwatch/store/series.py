"""The drift-free series: the level of each commit that best explains all paired ratios together.

For one case, commits are the nodes of a graph and pairs its edges. Weighted least squares on the log
ratios gives the levels, so a long link to an old commit corrects the errors of the short ones beside it.
"""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..verdict import DEFAULT_THRESHOLD
from ..verdict.intervals import student_quantile
from ..verdict.rules import FINAL_ERROR_RATE
from .network import Indices, Network, Numbers
from .pairs import NUMBERS, PairSummary

CREEP_ERROR_RATE = 0.05  # for all ranges of all cases together
_SMALLEST_ERROR = 1e-5  # a tracked value that repeats exactly has none, and nor have identical builds
# A case that a change does not reach can still move with the layout of the code, by about this much at most.
_UNTOUCHED_ERROR = 0.002
_FREEDOM_OF_A_PAIR, _MOST_FREEDOM = 4, 32
_LEVEL_WITHIN = 0.05  # of a creep: a stretch that rises by less is no part of it
_USED_NUMBERS = [NUMBERS.index(name) for name in ("ratio", "base_value", "head_value", "error")]
_BASES = {"measured": 0, "identical": 1, "untouched": 2}


class Creep(NamedTuple):
    """A confirmed change between two rows, although no pair of neighbours between them confirms one."""

    base: int
    head: int
    column: int
    ratio: float
    low: float
    high: float


@dataclass(frozen=True)
class Series:
    """Arrays have a row for each commit and a column for each case, with NaN where nothing was paired."""

    level: Numbers  # in the case's unit
    low: Numbers  # a 95% band, relative to the mean level of the chain
    high: Numbers
    chains: NDArray[np.int32]  # two levels in a column are comparable if equal here; -1 where there is none
    creeps: list[Creep]


class _Edges(NamedTuple):
    """Arrays are [edge, case]."""

    ends: Indices  # [edge, 2], the lower row first
    change: Numbers  # log(second / first)
    error: Numbers
    middle: Numbers  # the mean logarithm of the two values
    is_confirmed: Numbers
    basis: Numbers


def fit_series(
    pairs: Sequence[PairSummary],
    commits: Sequence[str],
    versions: Mapping[str, str | None],
    threshold: float = DEFAULT_THRESHOLD,
) -> Series:
    """Rows are `commits`, oldest first. Columns are the items of `versions`: a case's name and version."""
    fit, count = Fit(pairs, commits, versions), len(commits)
    level, band = fit.level[:count], fit.band[:count]
    creeps = fit.creeps(np.arange(count), [threshold] * len(versions))
    return Series(level, level / np.exp(band), level * np.exp(band), fit.chains[:count], creeps)


class Fit:
    """Of all the pairs, so that two commits get one answer whichever branch or range is looked at.

    Rows are `commits`, and then the others that the pairs name.
    """

    def __init__(
        self, pairs: Sequence[PairSummary], commits: Sequence[str], versions: Mapping[str, str | None]
    ) -> None:
        everyone = dict.fromkeys([*commits, *(commit for pair in pairs for commit in (pair.base, pair.head))])
        self._edges = edges = _edges(pairs, {commit: row for row, commit in enumerate(everyone)}, versions)
        first, second = edges.ends.T
        is_known = np.isfinite(edges.change)
        self._counts = is_known.sum(axis=0)
        self._paired = np.flatnonzero(self._counts).tolist()
        errors, usual = _trusted_errors(edges)
        weights, change = np.where(is_known, errors**-2, 0), np.nan_to_num(edges.change)

        self.network = Network(len(everyone), edges.ends, weights)
        loads, precision = np.zeros((2, *self.network.shape))
        for rows, sign in (first, -1), (second, 1):
            np.add.at(loads, rows, sign * weights * change)
            np.add.at(precision, rows, weights)
        is_paired, roots = precision > 0, self.network.chains()
        self.chains = np.where(is_paired, roots, -1).astype(np.int32)
        self.change = self.network.solve(loads)  # logarithms, against one commit of the chain
        self.own_error = np.maximum(np.where(is_paired, precision, 1) ** -0.5, usual / 2)

        # Where the pairs contradict each other, they were less sure than they said.
        loops = self._counts - (roots != np.arange(len(roots))[:, None]).sum(axis=0)
        misfit = (weights * (self.change[second] - self.change[first] - change) ** 2).sum(axis=0)
        self._doubt = np.sqrt(np.maximum(1, misfit / np.maximum(loops, 1)))
        tail = FINAL_ERROR_RATE / max(1, len(self._paired)) / 2
        freedom = np.clip(_FREEDOM_OF_A_PAIR * self._counts, 1, _MOST_FREEDOM).tolist()
        # From a standard error to half an interval, at the error rate that a comparison's verdicts have.
        self.widening = self._doubt * [student_quantile(each, tail) for each in freedom]
        self.band = np.where(is_paired, 2 * self._doubt * _error_against_mean(self.network, roots), np.nan)
        self.level = self._levels()
        for column in self._paired:  # chains are numbered in the order of their first rows
            rows = is_paired[:, column]
            _, starts, labels = np.unique(roots[rows, column], return_index=True, return_inverse=True)
            self.chains[rows, column] = starts.argsort().argsort()[labels]

    def between(self, base: int, head: int, cases: slice = slice(None)) -> tuple[Numbers, Numbers]:
        """The log ratio, NaN where no chain joins the two, and half the width of its interval."""
        is_joined = (self.chains[base, cases] == self.chains[head, cases]) & (self.chains[base, cases] >= 0)
        change = np.where(is_joined, self.change[head, cases] - self.change[base, cases], np.nan)
        return change, self.widening[cases] * np.sqrt(self.network.variance_between(base, head, cases))

    def creeps(self, rows: Indices, thresholds: Sequence[float]) -> list[Creep]:
        """Along one line of history, oldest first. Their `base` and `head` are positions in `rows`."""
        position = np.full(len(self.chains), -1)
        position[rows] = np.arange(len(rows))
        spans = np.sort(position[self._edges.ends], axis=1)
        found: list[Creep] = []
        for column in self._paired:
            least, labels = math.log1p(thresholds[column]), self.chains[rows, column]
            chains = [np.flatnonzero(labels == label) for label in np.unique(labels[labels >= 0])]
            ranges = sum(math.comb(len(members), 2) for members in chains)
            for members in chains:
                if len(members) <= 2 or np.ptp(self.change[rows[members], column]) <= least:
                    continue  # a lone pair has its own verdict
                # The errors are estimates, each from as few as two rounds: one degree of freedom.
                freedom = min(int(self._counts[column]), 2 * _MOST_FREEDOM)
                certainty = student_quantile(freedom, CREEP_ERROR_RATE / (2 * ranges * len(self._paired)))
                steps = spans[(self._edges.is_confirmed[:, column] > 0) & np.isin(spans, members).all(axis=1)]
                before, after = np.searchsorted(members, steps).T
                search = _CreepSearch(self, rows[members], column, least, certainty * self._doubt[column])
                for first, last in search.between(sorted(after[after == before + 1].tolist())):
                    base, head = members[[first, last]].tolist()
                    (change,), (margin,) = self.between(rows[base], rows[head], slice(column, column + 1))
                    figures = map(math.exp, (change, change - margin, change + margin))
                    found.append(Creep(base, head, column, *figures))
        return sorted(found)

    def _levels(self) -> Numbers:
        """Ratios fix only differences, so each chain is placed at the median of its pairs' values."""
        first, second = self._edges.ends.T
        above = self._edges.middle - (self.change[first] + self.change[second]) / 2
        level = np.full(self.change.shape, np.nan)
        for column in self._paired:
            labels = np.where(np.isfinite(above[:, column]), self.chains[first, column], -1)
            for label in np.unique(labels[labels >= 0]):
                members = self.chains[:, column] == label
                level[members, column] = self.change[members, column] + np.median(
                    above[labels == label, column]
                )
        return np.exp(level)


def _edges(
    pairs: Sequence[PairSummary], row_of: Mapping[str, int], versions: Mapping[str, str | None]
) -> _Edges:
    pairs = [pair for pair in pairs if pair.base != pair.head]
    joined = [tuple(sorted((row_of[pair.base], row_of[pair.head]))) for pair in pairs]
    edge_of = {rows: edge for edge, rows in enumerate(dict.fromkeys(joined))}
    numbers = np.full((len(_Edges._fields) - 1, len(edge_of), len(versions)), np.nan)
    # A later record takes the place of an earlier one.
    for (pair, columns), rows in zip(with_columns(pairs, versions), joined, strict=True):
        ratio, base, head, error = pair.numbers[_USED_NUMBERS]
        basis = (
            np.fromiter(map(_BASES.__getitem__, pair.bases), float) if pair.bases else np.zeros(len(ratio))
        )
        is_measured = basis == _BASES["measured"]
        with np.errstate(divide="ignore", invalid="ignore"):
            # A lone round's ratio is mostly noise; what is known is that the change does not reach the case.
            change = np.where(is_measured, np.log(ratio), 0) * (1 if row_of[pair.base] == rows[0] else -1)
            middle = (np.log(base) + np.log(head)) / 2
        usable = (columns >= 0) & np.isfinite(change) & ((error >= 0) | ~is_measured)
        confirmed = np.fromiter(map({"slower", "faster"}.__contains__, pair.verdicts), bool)
        found = np.array([change, error, middle, confirmed, basis])
        numbers[:, edge_of[rows], columns[usable]] = found[:, usable]
    return _Edges(np.array(list(edge_of), np.intp).reshape(-1, 2), *numbers)


def with_columns(
    pairs: Sequence[PairSummary], versions: Mapping[str, str | None]
) -> Iterator[tuple[PairSummary, Indices]]:
    """Each with the column of each of its cases, or -1 for one that is gone or of another version."""
    column_of = {case: column for column, case in enumerate(versions.items())}
    layouts: dict[object, Indices] = {}
    for pair in pairs:
        if (columns := layouts.get(key := (pair.names, pair.versions))) is None:
            cases = zip(*key, strict=True)
            columns = layouts[key] = np.array([column_of.get(case, -1) for case in cases], np.intp)
        yield pair, columns


def _trusted_errors(edges: _Edges) -> tuple[Numbers, Numbers]:
    """An error found from a few rounds is often small by luck, so none counts as below the usual one."""
    is_measured = edges.basis == _BASES["measured"]
    by_case = zip(edges.error.T, is_measured.T, strict=True)
    usual = np.array([np.median(errors[known]) if known.any() else 0.0 for errors, known in by_case])
    untouched = np.where(edges.basis == _BASES["untouched"], np.minimum(usual / 4, _UNTOUCHED_ERROR), 0)
    trusted = np.where(is_measured, np.maximum(edges.error, usual), untouched)
    return np.maximum(trusted, _SMALLEST_ERROR), usual


def _error_against_mean(network: Network, chains: NDArray[np.int32]) -> Numbers:
    groups = chains.astype(np.intp) * chains.shape[1] + np.arange(chains.shape[1])
    weights = 1 / np.bincount(groups.ravel())[groups]
    with_mean = network.solve(weights)
    of_mean = np.bincount(groups.ravel(), (weights * with_mean).ravel())[groups]
    return np.sqrt(np.maximum(network.variances() - 2 * with_mean + of_mean, 0))


class _CreepSearch:
    """Among the commits of one chain, by their positions in `rows`."""

    def __init__(self, fit: Fit, rows: Indices, column: int, least: float, certainty: float) -> None:
        self._network, self._rows, self._case = fit.network, rows.tolist(), slice(column, column + 1)
        self._level, self._doubt = fit.change[rows, column], 2 * fit.own_error[rows, column]
        self._least, self._certainty = least, certainty

    def between(self, steps: list[int]) -> Iterator[tuple[int, int]]:
        """Look between confirmed steps for the largest rise or fall, then on either side of it."""
        pending = list(itertools.pairwise([0, *steps, len(self._rows)]))
        while pending:
            start, stop = pending.pop()
            if stop - start >= 2 and (found := self._rise(1, start, stop) or self._rise(-1, start, stop)):
                yield found
                pending += [(start, found[0] + 1), (found[1], stop)]

    def _rise(self, sign: int, start: int, stop: int) -> tuple[int, int] | None:
        level, doubt = sign * self._level[start:stop], self._doubt[start:stop]

        def is_confirmed(first: int, last: int) -> bool:
            rise, ends = level[last] - level[first], (self._rows[start + first], self._rows[start + last])
            if rise <= self._least:
                return False
            return rise > self._certainty * math.sqrt(self._network.variance_between(*ends, self._case)[0])

        last = 1 + int(np.argmax((level - doubt)[1:] - np.minimum.accumulate(level + doubt)[:-1]))
        first = int(np.argmin((level + doubt)[:last]))
        if not is_confirmed(first, last):
            return None
        # The extremes of two level stretches lie anywhere in them: move in to the climb's own ends.
        slack = np.maximum(doubt, (level[last] - level[first]) * _LEVEL_WITHIN)
        top = first + int(np.argmax(level[first : last + 1] >= level[last] - slack[last]))
        foot = top - int(np.argmax(level[first : top + 1][::-1] <= level[first] + slack[first]))
        if is_confirmed(foot, top):
            first, last = foot, top
        return start + first, start + last
