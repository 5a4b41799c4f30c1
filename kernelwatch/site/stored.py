"""Adds what kernelwatch keeps beside asv's results: reasons, pairs, peers and limits."""

from collections.abc import Sequence
from datetime import datetime
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..formatting import counted
from ..store.bench import load_bench
from ..store.pairs import NUMBERS, PairSummary, load_summaries
from ..store.runs import load_problems
from ..store.series import fit_series
from .model import VERDICTS, Pair, Peer, Problem, Site, Step, Testbed

_VERDICT_CODES = {verdict: code for code, verdict in enumerate(VERDICTS)}
_SHOWN_NUMBERS = [NUMBERS.index(name) for name in ("ratio", "low", "high", "base_value", "head_value")]


def add_stored(site: Site, results_dir: Path) -> None:
    for testbed in site.testbeds:
        summaries = load_summaries(results_dir, testbed.machine, testbed.environment)
        testbed.pairs = _pairs(site, testbed, summaries)
        _add_series(site, testbed, summaries)
        _add_reasons(site, testbed, results_dir)
        _add_peers(site, testbed, results_dir)


def _pairs(site: Site, testbed: Testbed, summaries: Sequence[PairSummary]) -> list[Pair]:
    """One for each base and head, in which a later record takes the place of an earlier one, case by case."""
    rows = {commit.hash: row for row, commit in enumerate(testbed.commits)}
    column_of = {(case.name, case.benchmark.version): case.column for case in site.cases}
    layouts: dict[object, NDArray[np.intp]] = {}
    pairs: dict[tuple[int, int], Pair] = {}
    for summary in summaries:
        if summary.base not in rows or summary.head not in rows:
            continue
        ends = rows[summary.base], rows[summary.head]
        if ends not in pairs:
            blank = np.full((len(_SHOWN_NUMBERS), len(site.cases)), np.nan)
            pairs[ends] = Pair(*ends, np.zeros(len(site.cases), np.uint8), blank, {})
        if (columns := layouts.get(layout := (summary.names, summary.versions))) is None:
            cases = zip(*layout, strict=True)
            columns = layouts[layout] = np.array([column_of.get(case, -1) for case in cases], np.intp)
        pair, current = pairs[ends], columns >= 0
        codes = np.fromiter(map(_VERDICT_CODES.__getitem__, summary.verdicts), np.uint8)
        pair.verdicts[columns[current]] = codes[current]
        pair.numbers[:, columns[current]] = summary.numbers[_SHOWN_NUMBERS][:, current]
        for column in pair.reasons.keys() & columns.tolist() if pair.reasons else ():
            del pair.reasons[column]
        for position in compress(range(len(columns)), summary.reasons):
            if current[position] and summary.verdicts[position] != "skipped":
                pair.reasons[int(columns[position])] = summary.reasons[position]
    return list(pairs.values())


def _add_series(site: Site, testbed: Testbed, summaries: Sequence[PairSummary]) -> None:
    versions = {case.name: case.benchmark.version for case in site.cases}
    series = fit_series(summaries, [commit.hash for commit in testbed.commits], versions)
    # Two cases can share a name, where two values of a parameter have the same repr.
    position = {name: at for at, name in enumerate(versions)}
    sources = [position[case.name] for case in site.cases]
    column_of = {source: column for column, source in enumerate(sources)}
    testbed.level, testbed.low, testbed.high = (
        each[:, sources] for each in (series.level, series.low, series.high)
    )
    testbed.chains = series.chains[:, sources]
    testbed.creeps = [Step(*creep._replace(column=column_of[creep.column])) for creep in series.creeps]


def _add_reasons(site: Site, testbed: Testbed, results_dir: Path) -> None:
    """Say why a case has no value. One that is skipped after it has had values is lost."""
    stored = load_problems(results_dir, testbed.machine, testbed.environment)
    column_of = {case.name: case.column for case in site.cases}
    had_value = np.zeros(len(site.cases), dtype=bool)
    for commit, problems, values in zip(testbed.commits, testbed.problems, testbed.measured, strict=True):
        has_value = np.isfinite(values)
        for name, problem in stored.get(commit.hash, {}).items():
            if (column := column_of.get(name)) is not None and not has_value[column]:
                is_lost = problem.kind == "skipped" and had_value[column]
                problems[column] = Problem("lost" if is_lost else problem.kind, problem.reason)
        had_value |= has_value

    for pair in testbed.pairs:
        for column, reason in pair.reasons.items():
            verdict = VERDICTS[pair.verdicts[column]]
            if verdict in ("failed", "lost") and pair.base < pair.head and not reason.startswith("base "):
                testbed.problems[pair.head].setdefault(column, Problem(verdict, reason))


def _add_peers(site: Site, testbed: Testbed, results_dir: Path) -> None:
    run = load_bench(results_dir, testbed.machine)
    if run is None:
        return
    testbed.limits = run.limits
    testbed.peer_run = f"on {run.date[:10]} with {counted(run.threads, 'thread')}"
    run_time = datetime.fromisoformat(run.date)
    benched = {(result.name, result.version): result for result in run.cases}
    made_before = [row for row, commit in enumerate(testbed.commits) if commit.made <= run_time]
    for case in site.cases:
        if (result := benched.get((case.name, case.benchmark.version or ""))) and result.peers:
            change = _change_since(testbed, made_before[-1] if made_before else 0, case.column)
            testbed.peers[case.column] = {
                name: Peer(peer.value, peer.ratio / change) for name, peer in result.peers.items()
            }


def _change_since(testbed: Testbed, row: int, column: int) -> float:
    """A case's newest value over that at `row`, by the pairs. It keeps a peer ratio from going stale."""
    chains = testbed.chains[:, column]
    linked = np.flatnonzero(chains == chains[row])
    return float(testbed.level[linked[-1], column] / testbed.level[row, column]) if chains[row] >= 0 else 1.0
