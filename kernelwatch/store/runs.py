"""What asv's own result files leave out of a run: why a case has no value, and what it was built with."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from ..model import Benchmark, Problem
from .records import Destination, Record, RecordedBuild, Summary, read_records, thread_settings, write_record

KIND = "runs"
TIMED_OUT = "timed out after"


class RunRecord(Summary):
    commit: str
    environment: str
    measured: list[str]  # the samples have a list of values for each
    problems: dict[str, tuple[Literal["skipped", "failed"], str]]
    threads: dict[str, str] = {}
    libraries: dict[str, str] = {}
    setting: str = ""
    suite_edited: bool = False
    copied_from: dict[str, str] = {}  # by case: the commit, with an identical build, that was measured
    forms: dict[str, list[str]] = {}  # by benchmark: its unit, and then its parameters' names
    blocked: list[str] | None = None  # the failures that may hide a slowdown

    def problems_by_case(self) -> dict[str, Problem]:
        """Records that have no `blocked` tell it by the reason."""
        blocked = set(self.blocked or ())
        return {
            name: Problem(kind, reason, TIMED_OUT in reason if self.blocked is None else name in blocked)
            for name, (kind, reason) in self.problems.items()
        }


def save_run(
    destination: Destination,
    build: RecordedBuild,
    outcomes: Mapping[str, Problem | list[float]],
    copied_from: Mapping[str, str] | None = None,
    benchmarks: Iterable[Benchmark] = (),
) -> Path:
    """Keep each case's samples, or the reason why it has none."""
    samples = {name: found for name, found in outcomes.items() if not isinstance(found, Problem)}
    summary = RunRecord(
        build.commit,
        destination.environment,
        list(samples),
        {name: (found.kind, found.reason) for name, found in outcomes.items() if isinstance(found, Problem)},
        thread_settings(),
        build.libraries,
        build.setting,
        destination.is_suite_edited,
        {name: commit for name, commit in (copied_from or {}).items() if name in outcomes},
        {each.name: [each.unit, *each.param_names] for each in benchmarks},
        [name for name, found in outcomes.items() if isinstance(found, Problem) and found.is_blocked],
    )
    label = build.commit[:12]
    return write_record(
        destination.results_dir, destination.machine, KIND, label, summary, samples=list(samples.values())
    )


def run_records(
    results_dir: Path, machine: str, environment: str, commit: str = "*"
) -> list[Record[RunRecord]]:
    """Oldest first."""
    records = read_records(results_dir, machine, KIND, RunRecord, commit[:12])
    return [record for record in records if record.summary.environment == environment]


def outcomes_in(record: Record[RunRecord]) -> dict[str, Problem | list[float]]:
    samples = zip(record.summary.measured, record.part(list[list[float]]) or [], strict=False)
    return {**record.summary.problems_by_case(), **dict(samples)}
