"""Measures a suite's cases between two builds, a fresh pair of processes a round, within a budget."""

import itertools
import math
import random
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..verdict import DEFAULT_THRESHOLD, Measurement, Problem, Rule, is_comparable
from .cases import Case, Failed, Suite, matches
from .pairing import SIDES, Job, ProcessPair
from .schedule import Demand, allot
from .worker import Target

DEFAULT_BUDGET = 780.0  # leaves two minutes of a quarter of an hour for building
# With no budget asked for, a case that has had its first verdict is given up on after this long.
DEFAULT_PATIENCE = 15.0
MOST_PAIRS = 100


@dataclass(frozen=True)
class Status:
    case: str
    settled: int
    cases: int
    seconds_spent: float
    seconds_left: float  # at most; less if cases settle


class PairedRun:
    """`jobs` holds what has been measured so far at every moment, so an interrupted run loses nothing."""

    def __init__(
        self,
        base: Target,
        head: Target,
        *,
        patterns: Sequence[str] | None = None,
        threshold: float = DEFAULT_THRESHOLD,
        budget: float | None = None,
        stored: Iterable[Measurement] = (),
    ) -> None:
        self._start = time.monotonic()
        self._deadline = self._start + (budget or DEFAULT_BUDGET)
        self._patience = math.inf if budget else DEFAULT_PATIENCE
        self._threshold = threshold
        self._targets = {"base": base, "head": head}
        self._chance = random.Random()
        suites = {side: _discover(target) for side, target in self._targets.items()}
        self.jobs = _plan(suites, patterns, threshold, {found.name: found for found in stored})

    def run(self, report: Callable[[Status], None] = lambda status: None) -> None:
        """Every case gets its first pair, and so its check and a time, even if that exceeds the budget."""
        self._round([job for job in self.jobs if not job.measurement.finished], report)
        while allotted := self._allotted():
            self._round(list(allotted), report)
        for job in self.jobs:
            job.measurement.finished = True

    def _round(self, jobs: list[Job], report: Callable[[Status], None]) -> None:
        # A new order each round keeps one case from always following another.
        self._chance.shuffle(jobs)
        rank = {job.process_group: self._chance.random() for job in jobs}
        jobs.sort(key=lambda job: rank[job.process_group])
        for _, group in itertools.groupby(jobs, key=lambda job: job.process_group):
            with ProcessPair(self._targets, self._chance) as processes:
                for job in group:
                    if not job.costs or _cost(job) <= self._seconds_left():
                        report(self._status(job))
                        processes.measure(job)
                        job.measurement.finished = not is_comparable(job.measurement)
        rule = self._rule()
        for job in jobs:
            job.measurement.finished = job.measurement.finished or rule.is_settled(job.changes)

    def _rule(self) -> Rule:
        return Rule.for_run([job.measurement for job in self.jobs], self._threshold)

    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _allotted(self) -> dict[Job, int]:
        jobs = [job for job in self.jobs if job.costs and not job.measurement.finished]
        enough = self._rule().enough_pairs
        counts = allot([self._demand(job, enough) for job in jobs], self._seconds_left())
        return {job: count for job, count in zip(jobs, counts, strict=True) if count}

    def _demand(self, job: Job, enough: int) -> Demand:
        cost, spent, done = _cost(job), sum(job.costs), len(job.changes)
        needed = max(0, enough - done)
        most = MOST_PAIRS if job.case.type == "time" else 2 * enough
        return Demand(
            cost, spent, needed, max(needed, int(min(most - done, (self._patience - spent) / cost)))
        )

    def _status(self, job: Job) -> Status:
        started = [other for other in self.jobs if other.costs]
        unstarted = sum(not (other.costs or other.measurement.finished) for other in self.jobs)
        planned = sum(count * _cost(other) for other, count in self._allotted().items())
        first_pairs = unstarted * statistics.fmean([other.costs[0] for other in started] or [1.0])
        later_pairs = planned + first_pairs * self._rule().enough_pairs
        return Status(
            job.case.name,
            sum(other.measurement.finished for other in self.jobs),
            len(self.jobs),
            time.monotonic() - self._start,
            max(first_pairs, min(later_pairs, self._seconds_left())),
        )


def _cost(job: Job) -> float:
    return statistics.fmean(job.costs)


def _discover(target: Target) -> Suite:
    try:
        return target.discover(all_work=False)
    except Failed as error:
        return Suite([], {target.suite.name: str(error)})


def _plan(
    suites: Mapping[str, Suite],
    patterns: Sequence[str] | None,
    threshold: float,
    stored: Mapping[str, Measurement],
) -> list[Job]:
    cases_by_name: dict[str, dict[str, Case]] = {}
    for side in reversed(SIDES):
        for case in suites[side].cases:
            if matches(case.name, patterns):
                cases_by_name.setdefault(case.name, {})[side] = case

    jobs = []
    for name, cases in cases_by_name.items():
        case = cases.get("head") or cases["base"]
        measurement = Measurement(name, case.version, case.unit, threshold=threshold)
        for side in SIDES:
            if side not in cases:
                setattr(measurement, f"{side}_problem", _why_absent(case, suites[side]))
        if len(cases) == 2 and name in stored and _is_reusable(stored[name], case):
            measurement = stored[name]
            if measurement.threshold > threshold and is_comparable(measurement):
                measurement = replace(measurement, finished=False, threshold=threshold)
        jobs.append(Job(measurement, cases))

    # A module that neither build can import has no cases to carry its failure. It counts whatever the
    # patterns are, since nobody knows which cases it holds.
    for module, reason in suites["head"].errors.items():
        if module in {case.name for case in suites["head"].cases}:
            continue  # only its `work` is wrong, and times can be compared without it
        if not any(_holds(suites["head"], module, case) for case in suites["base"].cases):
            jobs.append(
                Job(Measurement(module, "", head_problem=Problem("failed", reason), finished=True), {})
            )
    return jobs


def _holds(suite: Suite, broken_module: str, case: Case) -> bool:
    return not suite.cases or case.benchmark.startswith(f"{broken_module}.")


def _why_absent(case: Case, suite: Suite) -> Problem:
    for module, reason in suite.errors.items():
        if _holds(suite, module, case):
            return Problem("failed", reason)
    return Problem("skipped", "the suite has no such case with this build")


def _is_reusable(stored: Measurement, case: Case) -> bool:
    """A failure is tried again: its cause may have been the machine's."""
    has_failed = any(p and p.kind == "failed" for p in (stored.base_problem, stored.head_problem))
    return (stored.version, stored.unit) == (case.version, case.unit) and not has_failed
