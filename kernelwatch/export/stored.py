"""Reads asv's result files, and adds the samples and reasons that are kept beside them."""

import functools
import math
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from asv import util
from asv.benchmarks import Benchmarks
from asv.results import Results

from ..asv_adapter.project import Project
from ..errors import UsageError
from ..model import Problem, Work, case_names
from ..store.records import machine_names
from ..store.runs import load_problems, outcomes_in, run_records
from ..store.work import work_by_case
from .model import Case, Run

_HASH_LENGTH = 8  # in the name of a result file: <hash>-<environment>.json


class StoredRuns:
    def __init__(self, project: Project, machine: str | None, environment: str | None) -> None:
        self._project = project
        self._problems = functools.cache(functools.partial(load_problems, project.results_dir))
        self._files: dict[str, list[Path]] = {}
        machines = machine_names(project.results_dir)
        if machine is not None and machine not in machines:
            raise UsageError(f"no results are from {machine!r}; there are some from: {', '.join(machines)}")
        for name in machines if machine is None else [machine]:
            for path in sorted((project.results_dir / name).glob("*-*.json")):
                short_hash, _, file_environment = path.stem.partition("-")
                if environment in (None, file_environment):
                    self._files.setdefault(short_hash, []).append(path)
        if not self._files:
            which = f" of the environment {environment!r}" if environment else ""
            raise UsageError(f"{project.results_dir} holds no results{which}; `asv run` makes some")

    def newest(self) -> list[Run]:
        """Those of HEAD, or else of its nearest ancestor that has any."""
        head = self._project.repository.resolve("HEAD")
        for commit in [head, *self._project.repository.ancestors(head)]:
            if runs := self._of_commit(commit):
                return runs
        raise UsageError("neither HEAD nor an ancestor has results; name a commit, or pass --all")

    def everything(self) -> list[Run]:
        """By commit date, rewritten commits included."""
        loaded = [_load(path) for paths in self._files.values() for path in paths]
        return [self._run(results) for results in sorted(loaded, key=lambda results: results.date)]

    def of(self, revisions: Sequence[str]) -> list[Run]:
        runs = []
        for revision in revisions:
            found = [run for commit in self._commits(revision) for run in self._of_commit(commit)]
            if not found:
                raise UsageError(f"{revision} has no stored results")
            runs += found
        return list({(run.commit, run.machine, run.environment): run for run in runs}.values())

    def _commits(self, revision: str) -> list[str]:
        older, is_range, newer = revision.partition("..")
        resolve = self._project.repository.resolve
        if is_range:
            return self._project.repository.commits_between(
                resolve(older or "HEAD"), resolve(newer or "HEAD")
            )
        return [resolve(revision)]

    def _of_commit(self, commit: str) -> list[Run]:
        loaded = map(_load, self._files.get(commit[:_HASH_LENGTH], []))
        return [self._run(results) for results in loaded if results.commit_hash == commit]

    @functools.cached_property
    def _benchmarks(self) -> dict[str, dict[str, Any]]:
        path = self._project.results_dir / "benchmarks.json"
        try:
            return util.load_json(str(path), api_version=Benchmarks.api_version)
        except (OSError, util.UserError):
            raise UsageError(f"cannot read {path}; `asv run --bench just-discover` writes it anew") from None

    @functools.cached_property
    def _work(self) -> dict[str, Work]:
        return work_by_case(self._benchmarks)

    def _run(self, results: Results) -> Run:
        machine, commit, environment = results.params["machine"], results.commit_hash, results.env_name
        problems = self._problems(machine, environment).get(commit, {})
        samples = _recorded_samples(self._project.results_dir, machine, environment, commit)
        cases = []
        for name in sorted(results.get_all_result_keys()):
            for case in self._cases(results, name):
                if case.status == "ok":
                    case.samples = case.samples or samples.get(case.name, [])
                elif problem := problems.get(case.name):
                    case.reason = problem.reason
                elif case.status == "skipped":
                    continue  # asv writes the same NaN for a case that `--bench` left out
                cases.append(case)
        started = max(filter(None, results.started_at.values()), default=results.date)
        details = {name: value for name, value in results.params.items() if value}
        return Run(datetime.fromtimestamp(started // 1000, UTC), details, cases, commit, environment)

    def _cases(self, results: Results, name: str) -> Iterator[Case]:
        benchmark = self._benchmarks.get(name, {})
        params, version = results.get_result_params(name) or [], results.benchmark_version.get(name)
        is_current = version in (None, benchmark.get("version"))  # otherwise it did other work
        for case, value, samples, stats in zip(
            case_names(name, params),
            results.get_result_value(name, params),
            results.get_result_samples(name, params),
            results.get_result_stats(name, params),
            strict=True,
        ):
            found = Case(case, version or "", benchmark.get("unit", ""), "failed")
            if isinstance(value, int | float) and math.isfinite(value):
                found.status, found.value, found.samples = "ok", value, samples or []
                found.number = (stats or {}).get("number") or 1
                found.work = self._work.get(case) if is_current else None
            elif util.is_nan(value):
                found.status = "skipped"
            yield found


def _recorded_samples(
    results_dir: Path, machine: str, environment: str, commit: str
) -> dict[str, list[float]]:
    """By case: the samples of the latest run of `commit` that measured it."""
    samples: dict[str, list[float]] = {}
    for record in run_records(results_dir, machine, environment, commit):
        samples |= {name: each for name, each in outcomes_in(record).items() if not isinstance(each, Problem)}
    return samples


def _load(path: Path) -> Results:
    try:
        return Results.load(str(path))
    except (util.UserError, OSError, ValueError) as error:
        raise UsageError(f"cannot read {path}: {error}") from None
