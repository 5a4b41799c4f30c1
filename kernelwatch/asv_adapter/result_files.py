"""Writes asv's own files: the list of benchmarks, and the results of one commit."""

import contextlib
import math
import statistics
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from asv import runner, util
from asv.benchmarks import Benchmarks
from asv.commands.run import Run
from asv.console import log
from asv.results import Results, get_filename, iter_results

from ..files import replacing
from ..model import MODULE_KEY, Benchmark, Problem, case_names
from ..terminal import printable, say
from .project import Project
from .seams import WRITE_JSON, replaced

DAMAGED_SUFFIX = ".damaged"
_LISTING = "benchmarks.json"


@dataclass(frozen=True)
class Value:
    samples: list[float]
    number: int = 1  # calls in a sample
    seconds: float = 0.0  # that it took to measure
    output: str = ""
    profile: bytes = b""


Outcomes = Mapping[str, Value | Problem]  # by case


@contextlib.contextmanager
def writing_atomically() -> Iterator[None]:
    """asv writes in place, so a kill or a full disk would truncate the file."""

    def write_json(write: Callable, path: str, *arguments: Any, **options: Any) -> None:
        with replacing(Path(path)) as draft:
            write(str(draft), *arguments, **options)

    with replaced(WRITE_JSON, write_json):
        yield


def show_values() -> None:
    """`ResultFile.show` prints through asv's log, which only asv's own command switches on."""
    log.enable()


def listing_of(benchmark: Benchmark) -> dict[str, Any]:
    """Its entry in benchmarks.json."""
    ours = {"threshold": benchmark.threshold, "higher_is_better": benchmark.higher_is_better}
    ours["work"] = msgspec.to_builtins(benchmark.work) if any(benchmark.work) else None
    theirs = {name: value for name, value in benchmark.listing.items() if name not in ours}
    named: dict[str, Any] = {
        "name": benchmark.name,
        "params": benchmark.params,
        "param_names": benchmark.param_names,
    }
    if "type" not in theirs:  # asv has not described it, and its name does not begin with its module
        named |= {field: getattr(benchmark, field) for field in ("type", "unit", "version")}
        named[MODULE_KEY] = benchmark.module
    return theirs | named | {name: value for name, value in ours.items() if value}


def _read_listing(project: Project) -> dict[str, dict[str, Any]]:
    try:
        return util.load_json(str(project.results_dir / _LISTING), Benchmarks.api_version)
    except (OSError, ValueError, TypeError, util.UserError):  # it is written anew
        return {}


def listed_benchmarks(project: Project) -> list[Benchmark]:
    """As an earlier run found them: enough to name the cases of a commit that cannot be imported."""
    fields = ("param_names", "params", "version", "type", "unit")
    return [
        Benchmark(
            name,
            entry.get(MODULE_KEY, ""),
            listing=entry,
            **{field: entry[field] for field in fields if field in entry},
        )
        for name, entry in _read_listing(project).items()
    ]


def save_listing(project: Project, benchmarks: Iterable[Benchmark], superseded: Collection[str] = ()) -> None:
    """The earlier entries stay, but for those of modules that have just been looked at."""
    path, earlier = project.results_dir / _LISTING, _read_listing(project)
    listed = {benchmark.name: listing_of(benchmark) for benchmark in benchmarks}
    for name, entry in listed.items():
        before, now = len(earlier.get(name, entry).get("params", [])), len(entry["params"])
        if before != now:
            say(f"{name} now has {now} axes of parameters, not {before}: its earlier results are left out.")
    listed = {name: entry for name, entry in earlier.items() if name not in superseded} | listed
    if listed != earlier or not path.exists():
        with writing_atomically():
            util.write_json(str(path), listed, Benchmarks.api_version)


def result_path(project: Project, commit: str) -> Path:
    return project.results_dir / get_filename(project.machine.name, commit, project.env_name)


def commits_with_results(project: Project) -> list[str]:
    """On any machine."""
    return list(dict.fromkeys(each.commit_hash for each in iter_results(str(project.results_dir))))


class ResultFile:
    """This machine's results for one commit and environment. Without a commit, none are kept."""

    def __init__(self, project: Project, commit: str | None) -> None:
        env = project.environment
        params = {**project.machine.details, "python": env.python, **env.requirements}
        date = commit and project.repository.asv.get_date(commit)
        self._results = Results(params, env.requirements, commit, date, env.python, env.name, env.env_vars)
        self._project, self._damage = project, ""
        if commit:
            try:
                self._results.load_data(str(project.results_dir))
            except (util.UserError, ValueError, TypeError) as error:
                self._damage = str(error)

    def values(self) -> dict[str, float | None]:
        """By case, of whatever version. None is a failure; cases that did not run are left out."""
        found: dict[str, float | None] = {}
        for name in self._results.get_all_result_keys():
            params = self._results.get_result_params(name) or []
            values = zip(case_names(name, params), self._results.get_result_value(name, params), strict=True)
            found |= {case: value for case, value in values if not util.is_nan(value)}
        return found

    def current_values(self, benchmark: Benchmark) -> dict[str, float | None]:
        """The same, if they are of the benchmark's version; NaN for a case that did not run."""
        if not self._results.get_result_keys({benchmark.name: {"version": benchmark.version}}):
            return {}
        values = self._results.get_result_value(benchmark.name, benchmark.params)
        return dict(zip(case_names(benchmark.name, benchmark.params), values, strict=True))

    def enter(
        self,
        benchmarks: Iterable[Benchmark],
        outcomes: Outcomes,
        *,
        only_gaps: bool = False,
        records_samples: bool = False,
        appends_samples: bool = False,
    ) -> dict[str, Value | Problem]:
        """Returns those that were entered. With `only_gaps`, a case that has a number keeps it."""
        entered: dict[str, Value | Problem] = {}
        for benchmark in benchmarks:
            cases = case_names(benchmark.name, benchmark.params)
            old = (
                self.current_values(benchmark) if only_gaps and any(map(outcomes.__contains__, cases)) else {}
            )
            chosen = {
                at: outcomes[c] for at, c in enumerate(cases) if c in outcomes and util.is_na(old.get(c))
            }
            if chosen:
                entered |= {cases[at]: outcome for at, outcome in chosen.items()}
                has_samples = bool(old) and any(
                    self._results.get_result_samples(benchmark.name, benchmark.params)
                )
                self._add(benchmark, cases, chosen, records_samples or has_samples, appends_samples)
        return entered

    def note_build(self, seconds: float) -> None:
        if seconds:
            self._results.set_build_duration(seconds)

    def save(self) -> None:
        path = self._project.results_dir / self._results._filename
        if self._damage and path.exists():
            _set_aside(path, self._damage)
        self._damage = ""
        with writing_atomically():
            self._results.save(str(self._project.results_dir))

    def show(self, benchmarks: Iterable[Benchmark], outcomes: Outcomes, *, with_output: bool) -> None:
        """As asv prints them. But a few cases of a large grid are listed, not hidden among n/a."""
        for benchmark in benchmarks:
            cases = case_names(benchmark.name, benchmark.params)
            values = self.current_values(benchmark)
            if not (ran := [case for case in cases if case in outcomes]):
                continue
            log.info(printable(benchmark.name), reserve_space=True)
            shown = [case for case in ran if not util.is_nan(values[case])]
            if benchmark.params and 2 * len(shown) < len(cases):
                log.add_padded("n/a" if not shown else "failed" if None in map(values.get, shown) else "ok")
                for case in shown:
                    value = util.human_value(values[case], benchmark.unit)
                    log.info(printable(f"  {case.removeprefix(benchmark.name)}: {value}"), color="default")
                if with_output and (output := self._results.stderr.get(benchmark.name)):
                    log.error(output)
            else:
                runner.log_benchmark_result(self._results, listing_of(benchmark), show_stderr=with_output)
        log.flush()

    def show_durations(self, count: float) -> None:
        log.info(Run.format_durations(self._results.duration, count))
        log.flush()

    def _add(
        self,
        benchmark: Benchmark,
        cases: Sequence[str],
        chosen: Mapping[int, Value | Problem],
        records_samples: bool,
        appends_samples: bool,
    ) -> None:
        values = [each for each in chosen.values() if isinstance(each, Value)]
        failed = {
            at: each for at, each in chosen.items() if isinstance(each, Problem) and each.kind == "failed"
        }
        output = [
            *(each.output for each in values),
            *(f"{cases[at]}: {each.reason}" for at, each in failed.items()),
        ]
        columns = zip(*(_cell(chosen.get(at), benchmark) for at in range(len(cases))), strict=True)
        result = runner.BenchmarkResult(
            *map(list, columns),
            errcode=0,
            stderr="\n".join(map(printable, "\n".join(filter(None, output)).strip().splitlines())),
            profile=runner._combine_profile_data([each.profile or None for each in values]),
        )
        self._results.add_result(
            listing_of(benchmark),
            result,
            duration=sum(each.seconds for each in values),
            record_samples=records_samples or appends_samples,
            append_samples=appends_samples,
            selected_idx=set(chosen),
        )


def _cell(
    outcome: Value | Problem | None, benchmark: Benchmark
) -> tuple[Any, list[float] | None, int | None]:
    """asv's value, samples and calls a sample. None is a failure there, and NaN a case that did not run."""
    if outcome is None or isinstance(outcome, Problem):
        return (None if outcome and outcome.kind == "failed" else math.nan), None, None
    if benchmark.type == "time":
        return True, outcome.samples, outcome.number  # asv takes the median
    return statistics.median_low(outcome.samples), None, None


def _set_aside(path: Path, reason: str) -> None:
    """Rename a file that cannot be read, so that writing its successor loses nothing."""
    target = path.with_name(path.name + DAMAGED_SUFFIX)
    while target.exists():
        target = target.with_name(target.name + DAMAGED_SUFFIX)
    path.rename(target)
    say(f"{path} is truncated or conflicted ({reason}). It is set aside as {target.name}.")
