"""Where each case stands now, and the overview's tables of them."""

import math
import statistics
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ..formatting import counted, factor_text, share_text, value_text
from ..limits import Limits, assumed_limits, did_no_work, rate, share_of_limit
from .model import Benchmark, Case, Peer, Problem, Site, Testbed


@dataclass
class Standing:
    """A case's newest value on one testbed, and what follows from it."""

    case: Case
    limits: Limits | None
    peers: dict[str, Peer]
    row: int | None  # of the newest value
    value: float
    did_no_work: bool
    problem: Problem | None  # if one came after that value
    problem_row: int  # where the problem began
    age: str  # names the commit, unless it is the newest
    label: str = ""

    @property
    def is_sound(self) -> bool:
        """Whether today's code may be credited with the value."""
        return self.value > 0 and not self.problem and not self.did_no_work

    @property
    def limit_seconds(self) -> float | None:
        return (self.limits and self.limits.least_seconds(self.case.work)) or None

    @property
    def share(self) -> float | None:
        return share_of_limit(self.case.work, self.value, self.limits) if self.is_sound else None

    @property
    def best_peer(self) -> str:
        return (
            min(self.peers, key=lambda name: self.peers[name].ratio) if self.peers and self.is_sound else ""
        )

    @property
    def speedup(self) -> float:
        return self.peers[self.best_peer].ratio

    @property
    def value_text(self) -> str:
        return "" if self.problem else value_text(self.value, self.case.benchmark.unit)

    @property
    def rate_text(self) -> str:
        found = rate(self.case.work, self.value) if self.is_sound else None
        return value_text(*found) if found else ""

    @property
    def share_text(self) -> str:
        return "" if self.share is None else share_text(self.share)

    @property
    def note(self) -> str:
        if self.problem:
            return ": ".join(filter(None, self.problem))
        return "did no work: faster than the hardware allows" if self.did_no_work else self.age


def standings(site: Site, testbed: Testbed) -> list[Standing]:
    """One for each of the site's cases."""
    has_value = np.isfinite(testbed.measured)
    newest = len(testbed.commits) - 1
    last_rows = np.where(has_value.any(axis=0), newest - has_value[::-1].argmax(axis=0), -1).tolist()
    last_problems: dict[int, tuple[int, Problem]] = {}
    for row, problems in enumerate(testbed.problems):
        for column, problem in problems.items():
            if row >= last_rows[column]:
                since, earlier = last_problems.get(column, (row, problem))
                last_problems[column] = (since if earlier.verdict == problem.verdict else row, problem)

    cpus = str(testbed.details.get("num_cpu"))
    found = []
    for case, row in zip(site.cases, last_rows, strict=True):
        value, device = float(testbed.measured[row, case.column]), case.work.device
        limits = testbed.limits.get(device)
        bounds = limits or (assumed_limits(device, int(cpus)) if cpus.isdecimal() and int(cpus) else None)
        problem_row, problem_now = last_problems.get(case.column, (newest, None))
        found.append(
            Standing(
                case=case,
                limits=limits,
                peers=testbed.peers.get(case.column, {}),
                row=row if row >= 0 else None,
                value=value,
                did_no_work=not problem_now and did_no_work(case.work, value, bounds),
                problem=problem_now,
                problem_row=problem_row,
                age=f"at {testbed.commits[row].short}" if 0 <= row < newest and not problem_now else "",
            )
        )
    return found


def varying_axes(cases: list[Case]) -> list[str]:
    """The parameters that tell `cases` apart."""
    names = dict.fromkeys(name for case in cases for name in case.settings)
    return [
        name for name in names if len({case.settings[name] for case in cases if name in case.settings}) > 1
    ]


@dataclass
class Group:
    benchmark: Benchmark
    caption: str  # the parameters that all its rows share
    rows: list[Standing]


@dataclass(eq=False)
class Family:
    name: str
    groups: list[Group] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # the cases without a row, by reason

    @property
    def rows(self) -> list[Standing]:
        return [row for group in self.groups for row in group.rows]

    @property
    def speedups(self) -> list[float]:
        return [row.speedup for row in self.rows if row.best_peer and row.case.benchmark.unit == "seconds"]

    @property
    def has_peers(self) -> bool:
        return any(row.best_peer for row in self.rows)

    @property
    def shares(self) -> list[float]:
        return [row.share for row in self.rows if row.share is not None]

    @property
    def has_rates(self) -> bool:
        return any(row.rate_text for row in self.rows)

    @property
    def value_heading(self) -> str:
        units = {group.benchmark.unit for group in self.groups}
        return "Time" if units == {"seconds"} else "Time or value" if "seconds" in units else "Value"

    @property
    def headline(self) -> list[str]:
        """A figure, and the lines that go under it."""
        if speedups := self.speedups:
            mean = math.exp(statistics.fmean(map(math.log, speedups)))
            lines = [factor_text(mean), "the best peer's speed"]
            if len(speedups) > 1:
                spread = f"{factor_text(min(speedups))} to {factor_text(max(speedups))}"
                lines.append(f"mean of {len(speedups)}: {spread}")
            return lines
        if shares := self.shares:
            return [
                share_text(max(shares)),
                "of the machine's limit",
                f"best of {counted(len(shares), 'case')}",
            ]
        return [counted(len(self.rows), "case")]


def families(site: Site, all_standings: list[Standing]) -> list[Family]:
    found: dict[str, Family] = {}
    for benchmark in sorted(site.benchmarks, key=lambda each: (each.family, each.unit != "seconds")):
        family = found.setdefault(benchmark.family, Family(benchmark.family))
        rows = []
        for standing in (all_standings[case.column] for case in benchmark.cases):
            if standing.problem and standing.problem.verdict == "skipped":
                family.left_out[standing.note] += 1
            elif standing.row is None and not standing.problem:
                family.left_out["not measured on this machine"] += 1
            else:
                rows.append(standing)
        if rows:
            axes = varying_axes([row.case for row in rows]) or list(benchmark.axes)
            for row in rows:
                row.label = row.case.label(axes) or benchmark.title
            shared = [f"{name}={text}" for name, text in rows[0].case.settings.items() if name not in axes]
            family.groups.append(Group(benchmark, ", ".join(shared), rows))
    return list(found.values())
