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
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu
from scipy.special import stdtrit

from ..verdict import DEFAULT_THRESHOLD
from .pairs import NUMBERS, PairSummary

Numbers = NDArray[np.float64]
Indices = NDArray[np.intp]

CREEP_ERROR_RATE = 0.05  # for all ranges of all cases together
# With more pairs than this, uncertainty is found from this many random draws, which keeps the cost linear.
_DRAWS = 64
_SMALLEST_ERROR = 1e-5  # a tracked value that repeats exactly has none
_USED_NUMBERS = [NUMBERS.index(name) for name in ("ratio", "base_value", "head_value", "error")]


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


@dataclass(frozen=True)
class _Chain:
    """Commits that pairs join together, for one case."""

    rows: Indices  # ascending
    level: Numbers  # logarithms
    noise: Numbers  # [row, draw]; the error of level[j] - level[i] is the norm of noise[j] - noise[i]
    own_error: Numbers  # of each level, given its neighbours'
    steps: Indices  # positions in `rows` whose pair with the one before confirmed a change

    def error(self, first: int, last: int) -> float:
        return float(np.linalg.norm(self.noise[last] - self.noise[first]))


def fit_series(
    pairs: Sequence[PairSummary],
    commits: Sequence[str],
    versions: Mapping[str, str | None],
    threshold: float = DEFAULT_THRESHOLD,
) -> Series:
    """Rows are `commits`, oldest first. Columns are the items of `versions`: a case's name and version."""
    shape = (len(commits), len(versions))
    level, low, high = (np.full(shape, np.nan) for _ in range(3))
    chains = np.full(shape, -1, np.int32)
    creeps: list[Creep] = []
    ends, numbers = _edges(pairs, commits, versions)
    columns = np.flatnonzero(np.isfinite(numbers[:, 0]).any(axis=1))
    draws = np.random.default_rng(0).standard_normal((len(ends), _DRAWS)) / math.sqrt(_DRAWS)
    for column in columns.tolist():
        known = np.isfinite(numbers[column, 0])
        found = list(_fit_case(ends[known], numbers[column][:, known], draws[known]))
        ranges = sum(math.comb(len(chain.rows), 2) for chain in found)
        # The errors are estimates, each from as few as two pairs of processes: one degree of freedom.
        freedom = min(int(known.sum()), _DRAWS)
        certainty = -stdtrit(freedom, CREEP_ERROR_RATE / (2 * ranges * len(columns)))
        for number, chain in enumerate(found):
            band = 2 * np.linalg.norm(chain.noise - chain.noise.mean(axis=0), axis=1)
            for array, values in (level, chain.level), (low, chain.level - band), (high, chain.level + band):
                array[chain.rows, column] = np.exp(values)
            chains[chain.rows, column] = number
            if len(chain.rows) > 2:  # a lone pair has its own verdict
                creeps += _find_creeps(chain, column, math.log1p(threshold), certainty)
    return Series(level, low, high, chains, sorted(creeps))


def _edges(
    pairs: Sequence[PairSummary], commits: Sequence[str], versions: Mapping[str, str | None]
) -> tuple[Indices, Numbers]:
    """Each edge's two rows, older first, and for [case, :, edge]: change, error, level, whether confirmed."""
    row_of = {commit: row for row, commit in enumerate(commits)}
    column_of = {case: column for column, case in enumerate(versions.items())}
    pairs = [pair for pair in pairs if pair.base in row_of and pair.head in row_of and pair.base != pair.head]
    joined = [tuple(sorted((row_of[pair.base], row_of[pair.head]))) for pair in pairs]
    edge_of = {rows: edge for edge, rows in enumerate(dict.fromkeys(joined))}
    numbers = np.full((len(edge_of), 4, len(versions)), np.nan)
    layouts: dict[object, Indices] = {}
    for pair, rows in zip(pairs, joined, strict=True):  # a later record takes the place of an earlier one
        if (columns := layouts.get(key := (pair.names, pair.versions))) is None:
            cases = zip(*key, strict=True)
            columns = layouts[key] = np.array([column_of.get(case, -1) for case in cases], np.intp)
        ratio, base, head, error = pair.numbers[_USED_NUMBERS]
        usable = (columns >= 0) & (ratio > 0) & (base > 0) & (head > 0) & (error >= 0)
        confirmed = np.fromiter(map({"slower", "faster"}.__contains__, pair.verdicts), bool)
        sign = 1 if row_of[pair.base] == rows[0] else -1
        middle = (np.log(base[usable]) + np.log(head[usable])) / 2
        found = [sign * np.log(ratio[usable]), error[usable], middle, confirmed[usable]]
        numbers[edge_of[rows]][:, columns[usable]] = found
    return np.array(list(edge_of), np.intp).reshape(-1, 2), numbers.transpose(2, 1, 0)


def _fit_case(ends: Indices, numbers: Numbers, draws: Numbers) -> Iterator[_Chain]:
    change, error, middle, confirmed = numbers
    rows, nodes = np.unique(ends, return_inverse=True)
    older, newer = nodes.reshape(-1, 2).T
    count = len(change)
    # An error found from a few pairs is often small by luck, so none is trusted to be below the usual one.
    error = np.maximum(error, max(float(np.median(error)), _SMALLEST_ERROR))
    entries = np.concatenate([-1 / error, 1 / error]), (np.tile(np.arange(count), 2), np.r_[older, newer])
    design = sparse.csr_array(entries, shape=(count, len(rows)))
    normal = (design.T @ design).tocsc()
    chain_count, labels = connected_components(normal, directed=False)

    # Ratios fix only differences, so each chain's first commit is held at zero.
    precision = normal.diagonal()
    held = np.zeros(len(rows))
    held[np.unique(labels, return_index=True)[1]] = 1
    solver = splu((normal + sparse.diags_array(held * precision)).tocsc(), permc_spec="MMD_AT_PLUS_A")
    solved = solver.solve(design.T @ np.c_[change / error, np.eye(count) if count <= _DRAWS else draws])
    level, noise = solved[:, 0], solved[:, 1:]

    loops = count - len(rows) + chain_count
    if loops:  # where the pairs contradict each other, they were less sure than they said
        noise = noise * max(1, np.linalg.norm(design @ level - change / error) / math.sqrt(loops))

    measured_above = middle - (level[older] + level[newer]) / 2
    for label in range(chain_count):
        members, inside = np.flatnonzero(labels == label), labels[older] == label
        first, second = np.searchsorted(members, [older[inside], newer[inside]])
        yield _Chain(
            rows[members],
            level[members] + np.median(measured_above[inside]),
            noise[members],
            precision[members] ** -0.5,
            np.sort(second[(second == first + 1) & (confirmed[inside] > 0)]),
        )


def _find_creeps(chain: _Chain, column: int, threshold: float, certainty: float) -> Iterator[Creep]:
    """Look between confirmed steps for the largest rise or fall, then on either side of it."""
    pending = list(itertools.pairwise([0, *chain.steps.tolist(), len(chain.rows)]))
    while pending:
        start, stop = pending.pop()
        if stop - start < 2:
            continue
        for sign in (1, -1):
            if found := _clearest_rise(chain, sign, start, stop, threshold, certainty):
                first, last = found
                change, margin = chain.level[last] - chain.level[first], certainty * chain.error(first, last)
                ratio, low, high = np.exp([change, change - margin, change + margin]).tolist()
                yield Creep(int(chain.rows[first]), int(chain.rows[last]), column, ratio, low, high)
                pending += [(start, first + 1), (last, stop)]
                break


def _clearest_rise(
    chain: _Chain, sign: int, start: int, stop: int, threshold: float, certainty: float
) -> tuple[int, int] | None:
    level, doubt = sign * chain.level[start:stop], 2 * chain.own_error[start:stop]

    def is_confirmed(first: int, last: int) -> bool:
        return level[last] - level[first] > max(
            threshold, certainty * chain.error(start + first, start + last)
        )

    last = 1 + int(np.argmax((level - doubt)[1:] - np.minimum.accumulate(level + doubt)[:-1]))
    first = int(np.argmin((level + doubt)[:last]))
    if not is_confirmed(first, last):
        return None
    # The extremes of two level stretches lie anywhere in them: move in to where the climb begins and ends.
    top = first + int(np.argmax(level[first : last + 1] >= level[last] - doubt[last]))
    foot = top - int(np.argmax(level[first : top + 1][::-1] <= level[first] + doubt[first]))
    if is_confirmed(foot, top):
        first, last = foot, top
    return start + first, start + last
