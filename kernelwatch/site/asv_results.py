"""Turns what `asv publish` has in hand into a `Site`: all that any asv project has."""

import itertools
import math
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np
from asv.config import Config
from asv.graph import GraphSet
from asv.repo import Repo
from asv.results import Results, iter_results

from ..store.work import work_by_case
from .model import Benchmark, Case, Commit, Numbers, Problem, Site, Step, Testbed

NO_REASON = Problem("failed", "no reason was stored")

_GraphKey = frozenset[tuple[str, str]]


@dataclass
class _Gathered:
    """One machine's results in one environment, by commit."""

    values: dict[str, Numbers] = field(default_factory=dict)
    failed: dict[str, list[int]] = field(default_factory=dict)
    details: dict[str, dict[str, Any]] = field(default_factory=dict)


def empty_site(conf: Config) -> Site:
    return Site(str(conf.project), web_address(conf.project_url), web_address(conf.show_commit_url))


def web_address(url: str | None) -> str:
    """`url`, unless it is asv's placeholder or anything else that is not for a browser to open."""
    return url if url and url.lower().startswith(("http://", "https://")) else ""


def read_site(
    conf: Config,
    repo: Repo,
    benchmarks: dict[str, dict[str, Any]],
    graphs: GraphSet,
    revisions: dict[str, int],
    subjects: dict[str, str],
) -> Site:
    site = empty_site(conf)
    _add_benchmarks(site, benchmarks)
    gathered: dict[tuple[str, str], _Gathered] = defaultdict(_Gathered)
    dates = {}
    for results in iter_results(conf.results_dir):
        values, failed = _values(site, results, benchmarks)
        if failed or np.isfinite(values).any():
            commit, found = results.commit_hash, gathered[results.params["machine"], results.env_name]
            variables = {f"env-{name}": value for name, value in results.env_vars.items()}
            found.values[commit], found.failed[commit] = values, failed
            found.details[commit] = {**results.params, **variables}
            dates[commit] = datetime.fromtimestamp(results.date / 1000, UTC)

    branches = {
        repo.get_branch_name(branch): repo.get_branch_commits(branch)[::-1] for branch in conf.branches
    }
    depths = {commit: depth for commits in branches.values() for depth, commit in enumerate(commits)}
    tags = defaultdict(list)
    for tag, commit in repo.get_tags().items():
        tags[commit].append(tag)
    placed = {commit for commit in dates if commit in depths or commit in tags}
    site.unplaced = sorted(commit[: conf.hash_length] for commit in dates.keys() - placed)

    hashes = sorted(placed & revisions.keys(), key=revisions.__getitem__)
    length = next(n for n in itertools.count(conf.hash_length) if len({h[:n] for h in hashes}) == len(hashes))
    site.commits = [
        Commit(h, h[:length], subjects.get(h, ""), dates[h], tuple(tags.get(h, ())), depths.get(h))
        for h in hashes
    ]

    by_key = defaultdict(list)
    for _, graph in graphs:
        by_key[_graph_key(graph.params)].append(graph)
    for (machine, environment), found in sorted(gathered.items()):
        for branch, branch_commits in branches.items():
            members = set(branch_commits)
            commits = [
                c for c in site.commits if c.hash in found.values and (c.hash in members or c.depth is None)
            ]
            if not commits:
                continue
            has_siblings = sum(other == machine for other, _ in gathered) > 1
            label = " · ".join([machine, *[environment] * has_siblings, *[branch] * (len(branches) > 1)])
            keys = {_graph_key({**found.details[commit.hash], "branch": branch}) for commit in commits}
            rows = {revisions[commit.hash]: row for row, commit in enumerate(commits)}
            testbed = _testbed(label, machine, environment, commits, found)
            testbed.steps = _steps(site, [graph for key in keys for graph in by_key[key]], rows)
            site.testbeds.append(testbed)

    site.testbeds.sort(key=lambda testbed: (-revisions[testbed.commits[-1].hash], -len(testbed.commits)))
    for number, testbed in enumerate(site.testbeds):
        testbed.number = number
    return site


def _add_benchmarks(site: Site, benchmarks: dict[str, dict[str, Any]]) -> None:
    for name, given in sorted(benchmarks.items()):
        names = given.get("param_names", [])
        # asv lets two parameters share a name; a filter needs them apart.
        unique = [f"{axis} {at + 1}" if names.count(axis) > 1 else axis for at, axis in enumerate(names)]
        benchmark = Benchmark(
            name,
            str(given.get("pretty_name") or name.partition(".")[2] or name),
            str(given.get("unit", "unit")),
            dict(zip(unique, given.get("params", []), strict=True)),
            given.get("code") or "",
            given.get("version"),
        )
        for params in itertools.product(*benchmark.axes.values()):
            benchmark.cases.append(Case(len(site.cases), benchmark, params))
            site.cases.append(benchmark.cases[-1])
        site.benchmarks.append(benchmark)
    work = work_by_case(benchmarks)
    for case in site.cases:
        if case.benchmark.unit == "seconds":
            case.work = work.get(case.name, case.work)


def _values(site: Site, results: Results, benchmarks: dict[str, dict[str, Any]]) -> tuple[Numbers, list[int]]:
    """The value of every case in one result file, and the columns of those that failed."""
    values, failed = [math.nan] * len(site.cases), []
    current = results.get_result_keys(benchmarks)
    for benchmark in site.benchmarks:
        if benchmark.name not in current:
            continue
        stored = results.get_result_value(benchmark.name, list(benchmark.axes.values()))
        grid = results.get_result_params(benchmark.name) or []
        for case, value in zip(benchmark.cases, stored, strict=True):
            if isinstance(value, int | float) and not math.isinf(value):
                values[case.column] = value
            elif len(grid) == len(case.params) and all(map(list.__contains__, grid, case.params)):
                failed.append(case.column)  # otherwise the case did not exist yet
    return np.array(values, dtype=float), failed


def _testbed(label: str, machine: str, environment: str, commits: list[Commit], found: _Gathered) -> Testbed:
    measured = np.array([found.values[commit.hash] for commit in commits])
    return Testbed(
        number=0,
        label=label,
        machine=machine,
        environment=environment,
        details=found.details[commits[-1].hash],
        commits=commits,
        measured=measured,
        problems=[dict.fromkeys(found.failed[commit.hash], NO_REASON) for commit in commits],
        level=np.full_like(measured, np.nan),
        low=np.full_like(measured, np.nan),
        high=np.full_like(measured, np.nan),
        chains=np.full(measured.shape, -1, dtype=np.int32),
    )


def _graph_key(params: dict[str, Any]) -> _GraphKey:
    return frozenset((name, str(value)) for name, value in params.items() if value not in (None, ""))


def _steps(site: Site, graphs: list[Any], rows: dict[int, int]) -> list[Step]:
    """The steps that asv has already found in `graphs`. `rows` gives the row of each of asv's revisions."""
    benchmarks = {benchmark.name: benchmark for benchmark in site.benchmarks}
    steps = []
    for graph in graphs:
        plateaus = [graph.get_steps()] if graph.scalar_series else graph.get_steps()
        for case, pieces in zip(benchmarks[graph.benchmark_name].cases, plateaus, strict=False):
            for (_, end, before, _, _), (start, _, after, _, _) in itertools.pairwise(pieces):
                if before > 0 and after > 0 and end - 1 in rows and start in rows:
                    steps.append(Step(rows[end - 1], rows[start], case.column, after / before))
    return steps
