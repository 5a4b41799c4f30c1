"""Compares two commits of an asv project: builds them, measures what is not stored, and judges."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from .errors import UsageError
from .measure import Target
from .measure.paired_run import PairedRun
from .measure.progress import showing_progress
from .measure.worker import DEFAULT_TIMEOUT
from .project import Build, Project
from .store.pairs import as_stored, load_pairs, save_pairs
from .verdict import DEFAULT_THRESHOLD, Judgement, Measurement, Verdict, judge_all

EXIT_REGRESSION = 1
EXIT_NOT_MEASURED = 3
EXIT_INTERRUPTED = 130


@dataclass(frozen=True)
class Comparison:
    base: str
    head: str
    machine: str
    measurements: list[Measurement]
    threshold: float = DEFAULT_THRESHOLD
    interrupted: bool = False
    reused: int = 0  # the cases that were answered from stored pairs alone
    outputs: dict[str, str] = field(default_factory=dict)  # what failing cases printed

    @cached_property
    def judgements(self) -> list[Judgement]:
        """What matters most comes first."""

        def importance(found: Judgement) -> tuple[int, float, str]:
            return list(Verdict).index(found.verdict), -abs(math.log(found.ratio or 1)), found.name

        return sorted(judge_all(self.measurements, self.threshold), key=importance)

    @property
    def exit_code(self) -> int:
        verdicts = {found.verdict for found in self.judgements}
        if self.interrupted:
            return EXIT_INTERRUPTED
        if verdicts & {Verdict.FAILED, Verdict.LOST} or verdicts <= {Verdict.SKIPPED}:
            return EXIT_NOT_MEASURED
        return EXIT_REGRESSION if Verdict.SLOWER in verdicts else 0


def target_of(project: Project, build: Build) -> Target:
    timeout = project.conf.default_benchmark_timeout or DEFAULT_TIMEOUT
    return Target(project.benchmark_dir, build.python, env=build.environ, default_timeout=timeout)


def compare_commits(
    project: Project,
    base: str,
    head: str,
    patterns: Sequence[str] | None = None,
    threshold: float = DEFAULT_THRESHOLD,
    budget: float | None = None,
    fresh: bool = False,
) -> Comparison:
    """Compare two revisions on the cases that `patterns` pick, and store the pairs.

    Stored pairs are reused, unless `fresh`. Ctrl-C returns what was measured, marked as interrupted.
    A commit compared with itself shows only this moment's noise, so that is not stored.
    """
    if not project.benchmark_dir.is_dir():
        raise UsageError(f"the benchmark folder {project.conf.benchmark_dir} does not exist")
    base, head = project.resolve(base), project.resolve(head)
    with project.lock():
        builds = project.build(base), project.build(head)
        stored = [] if fresh or base == head else load_pairs(project, base, head)
        with target_of(project, builds[0]) as old, target_of(project, builds[1]) as new:
            run = PairedRun(old, new, patterns=patterns, threshold=threshold, budget=budget, stored=stored)
            reused = sum(job.measurement.finished for job in run.jobs if job.cases)
            interrupted = False
            try:
                with showing_progress(f"{base[:8]} → {head[:8]}") as report:
                    run.run(report)
            except KeyboardInterrupt:
                interrupted = True
            finally:
                save_pairs(project, *builds, [job.measurement for job in run.jobs if job.costs])
    measurements = [as_stored(job.measurement) for job in run.jobs]  # so that asking again agrees
    outputs = {job.measurement.name: job.output for job in run.jobs if job.output}
    return Comparison(base, head, project.machine.name, measurements, threshold, interrupted, reused, outputs)
