"""Chooses results, and writes them in another tool's format."""

import contextlib
import re
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from ..asv_adapter.project import Project
from ..errors import UsageError
from ..export import benchmark_entries, google_benchmark, spreadsheet
from ..export.model import Run
from ..files import write_output
from ..formatting import counted
from ..store.asv_files import StoredResults, read_result_file
from ..store.history import History
from ..terminal import printable, say

_HASH_LENGTH = 8  # in the name of a result file


def export(runs: list[Run], patterns: list[str], chosen: str, output: Path | None) -> None:
    """`chosen` is a format's name. Without `output`, it goes to standard output."""
    content = _encode(_matching(runs, patterns), chosen)
    if output:
        write_output(output, content)
        return
    # A reader such as `head` closes the pipe once it has all that it wants.
    with contextlib.suppress(BrokenPipeError), open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
        stdout.write(content)


class StoredRuns:
    def __init__(self, project: Project, machine: str | None, environment: str | None) -> None:
        self._project, self._history = project, History(project.results_dir)
        self._paths: dict[str, list[Path]] = {}
        machines = self._history.machines
        if machine is not None and machine not in machines:
            raise UsageError(f"no results are from {machine!r}; there are some from: {', '.join(machines)}")
        for name in machines if machine is None else [machine]:
            for path in self._history.result_paths(name):
                short_hash, _, file_environment = path.stem.partition("-")
                if environment in (None, file_environment):
                    self._paths.setdefault(short_hash, []).append(path)
        if not self._paths:
            which = f" of the environment {environment!r}" if environment else ""
            raise UsageError(f"{project.results_dir} holds no results{which}; `kernelwatch run` makes some")

    def newest(self) -> list[Run]:
        """Those of HEAD, or else of its nearest ancestor that has any."""
        head = self._project.repository.resolve("HEAD")
        for commit in [head, *self._project.repository.ancestors(head)]:
            if runs := self._of_commit(commit):
                return runs
        raise UsageError("neither HEAD nor an ancestor has results; name a commit, or pass --all")

    def everything(self) -> list[Run]:
        """By commit date, rewritten commits included."""
        files = [read_result_file(path) for paths in self._paths.values() for path in paths]
        return [self._run(file) for file in sorted(files, key=lambda file: file.date)]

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
        repository = self._project.repository
        if is_range:
            return repository.commits_between(*(repository.resolve(end or "HEAD") for end in (older, newer)))
        return [repository.resolve(revision)]

    def _of_commit(self, commit: str) -> list[Run]:
        files = map(read_result_file, self._paths.get(commit[:_HASH_LENGTH], []))
        return [self._run(file) for file in files if file.commit == commit]

    def _run(self, file: StoredResults) -> Run:
        started = max(
            filter(None, (result.started_at for result in file.results.values())), default=file.date
        )
        date = datetime.fromtimestamp(started // 1000, UTC)
        return Run(date, file.details, self._history.outcomes(file), file.commit, file.environment)


def _matching(runs: list[Run], patterns: list[str]) -> list[Run]:
    try:
        compiled = [re.compile(pattern) for pattern in patterns]
    except re.error as error:
        raise UsageError(f"{error.pattern!r} is not a regular expression: {error}") from None
    for each in runs:
        each.cases = [case for case in each.cases if any(pattern.search(case.name) for pattern in compiled)]
    if not any(each.cases for each in runs):
        raise UsageError("no case matches --bench" if any(patterns) else "these results hold no case")
    return [each for each in runs if each.cases]


def _encode(runs: list[Run], chosen: str) -> bytes:
    if chosen == "csv":
        return spreadsheet.encode(runs)
    only = _only_run(runs, chosen)
    if chosen == "benchmark-entries":
        return benchmark_entries.encode(only)
    if left_out := sum(not google_benchmark.has_place_for(case) for case in only.cases):
        if left_out == len(only.cases):
            raise UsageError("none of these cases was timed, and this format holds only times; try CSV")
        say(f"Left out {counted(left_out, 'case')} without a time; CSV has every case.")
    return google_benchmark.encode(only)


def _only_run(runs: list[Run], chosen: str) -> Run:
    if len({each.commit for each in runs}) > 1:
        raise UsageError(f"a {chosen} file holds one commit; name one, or export CSV")
    for option in "machine", "environment":
        if len(names := sorted({getattr(each, option) for each in runs})) > 1:
            listed = printable(", ".join(names))
            raise UsageError(f"a {chosen} file holds one {option}; choose with --{option} from: {listed}")
    return runs[0]
