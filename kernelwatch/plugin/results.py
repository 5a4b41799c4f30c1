"""Keeps asv's own result files safe."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from asv import util
from asv.console import log
from asv.results import Results, get_filename
from asv.runner import BenchmarkResult

from ..files import replacing
from ..project import Project
from ..store.records import set_aside
from ..store.work import case_names
from ..verdict import Problem
from .patching import wrap
from .publish import WORKSHOP

Outcome = Problem | list[float]


class DamagedResults(util.UserError):  # type: ignore[misc]
    """The file has been set aside."""


def install() -> None:
    wrap(util, "write_json", _write_json)
    wrap(Results, "load", _load)
    wrap(Results, "load_data", _load_data)


def results_path(project: Project, commit: str) -> Path:
    return project.results_dir / get_filename(project.machine.name, commit, project.env_name)


def open_results(project: Project, commit: str) -> Results:
    """This machine's results for `commit`, as `asv run` would begin them."""
    env = project.environment
    params = {**project.machine.details, "python": env.python, **env.requirements}
    date = project.repo.get_date(commit)
    results = Results(params, env.requirements, commit, date, env.python, env.name, env.env_vars)
    results.load_data(str(project.results_dir))
    return results


def fill_gaps(
    results: Results, benchmarks: Mapping[str, dict[str, Any]], outcomes: Mapping[str, Outcome]
) -> dict[str, Outcome]:
    """Enter the outcomes of cases that have no number yet, and return those."""
    entered = {}
    current = results.get_result_keys(benchmarks)
    for name, benchmark in benchmarks.items():
        cases = case_names(name, benchmark["params"])
        old = results.get_result_value(name, benchmark["params"]) if name in current else [None] * len(cases)
        gaps = [index for index, case in enumerate(cases) if case in outcomes and util.is_na(old[index])]
        if not gaps:
            continue
        entered.update({cases[index]: outcomes[cases[index]] for index in gaps})
        columns = zip(*(_cell(entered.get(case), benchmark) for case in cases), strict=True)
        found = BenchmarkResult(*map(list, columns), errcode=0, stderr="", profile=None)
        old_samples = results.get_result_samples(name, benchmark["params"]) if name in current else []
        results.add_result(benchmark, found, selected_idx=gaps, record_samples=any(old_samples))
    return entered


def _cell(outcome: Outcome | None, benchmark: dict[str, Any]) -> tuple[Any, list[float] | None, int | None]:
    """asv's value, samples and calls a sample. None is a failure there, and NaN a case that did not run."""
    if outcome is None or isinstance(outcome, Problem):
        return (None if outcome and outcome.kind == "failed" else math.nan), None, None
    if benchmark["type"] == "time":
        return True, outcome, 0  # asv takes the median, and 0 leaves `--append-samples` to choose again
    return sorted(outcome)[len(outcome) // 2], None, None


def _write_json(write: Callable, path: str, *arguments: Any, **options: Any) -> None:
    if WORKSHOP in Path(path).parts:  # a new site is swapped in whole, and has thousands of files
        write(path, *arguments, **options)
        return
    with replacing(Path(path)) as draft:
        write(str(draft), *arguments, **options)


def _load(load: Callable, path: str, machine_name: str | None = None) -> Results:
    try:
        results = load(path, machine_name)
    except (util.UserError, UnicodeDecodeError) as error:
        cause = error.__context__ if isinstance(error, util.UserError) else error
        if not isinstance(cause, ValueError):
            raise
        set_aside(Path(path), str(cause))
        raise DamagedResults("Measure that commit again, or mend the file and rename it back.") from None
    for name, values in results._results.items():
        if values and (math.inf in values or -math.inf in values):  # step detection would never end
            log.warning(f"{path}: {name} has an infinite value, which counts as a failure.")
            results._results[name] = [None if value in (math.inf, -math.inf) else value for value in values]
    return results


def _load_data(load_data: Callable, results: Results, results_dir: str) -> None:
    with suppress(DamagedResults):
        load_data(results, results_dir)
