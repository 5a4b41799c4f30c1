"""The overview's tile and table for each module of the suite."""

import itertools
import math
import statistics
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ..formatting import counted, factor_text, share_text
from .names import (
    benchmark_link,
    benchmark_title,
    case_label,
    case_title,
    family_of,
    settings_of,
    varying_axes,
)
from .sparkline import case_sparkline
from .standings import Standing

LISTED_LAGGARDS = 5


@dataclass(eq=False)
class Family:
    name: str
    rows: list[Standing] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # the cases without a row, by reason

    @property
    def timed(self) -> list[Standing]:
        return [row for row in self.rows if row.case.benchmark.unit == "seconds"]

    @property
    def headline(self) -> list[str]:
        """A figure, and the lines that go under it."""
        timed = self.timed
        if leads := [rival.lead for row in timed if (rival := row.best_rival) and rival.lead > 0]:
            mean = math.exp(statistics.fmean(map(math.log, leads)))
            spread = f"{factor_text(min(leads))} to {factor_text(max(leads))}"
            covered = f"{len(leads):,} of {counted(len(timed), 'case')}"
            return [
                factor_text(mean),
                "the best peer's speed",
                f"mean of {covered}, {spread}" if leads[1:] else covered,
            ]
        if shares := [row.share for row in timed if row.share]:
            return [
                share_text(max(shares)),
                "of the machine's limit",
                f"best of {counted(len(shares), 'case')}",
            ]
        if self.rows:
            return [counted(len(self.rows), "case")]
        reason, count = self.left_out.most_common(1)[0]
        return ["–", f"{counted(count, 'case')} {reason}"]

    def table(self) -> dict[str, Any]:
        """As static/overview.js reads it."""
        groups: list[dict[str, str] | None] = []
        rows = []
        for benchmark, found in itertools.groupby(self.rows, lambda row: row.case.benchmark):
            members = list(found)
            settings, title = settings_of(members[0].case), benchmark_title(benchmark)
            axes = varying_axes([row.case for row in members]) or list(settings)
            caption = ", ".join(f"{name}={text}" for name, text in settings.items() if name not in axes)
            link = benchmark_link(benchmark, members[0].testbed.view)
            for row in members:
                label, spark = case_label(row.case, axes) or title, case_sparkline(row.testbed, row.column)
                rows.append({**named_figures(row), "label": label, "group": len(groups), "spark": spark})
            groups.append({"title": title, "caption": caption, "link": link} if settings else None)
        heading = "Time" if len(self.timed) == len(rows) else "Time or value" if self.timed else "Value"
        return {"name": self.name, "valueHeading": heading, "groups": groups, "rows": rows}


def named_figures(row: Standing) -> dict[str, Any]:
    case = row.case
    return {
        "name": case.name,
        "title": case_title(case),
        "link": row.testbed.case_link(case),
        **row.figures(),
    }


def families(standings: list[Standing]) -> list[Family]:
    found: dict[str, Family] = {}
    for row in sorted(
        standings, key=lambda row: (family_of(row.case.benchmark), row.case.benchmark.unit != "seconds")
    ):
        name = family_of(row.case.benchmark)
        family = found.setdefault(name, Family(name))
        if row.problem and row.problem.verdict == "skipped":
            family.left_out[row.note] += 1
        elif row.row is None and not row.problem and not row.races:
            family.left_out["not measured on this machine"] += 1
        else:
            family.rows.append(row)
    return list(found.values())


def laggards(standings: list[Standing]) -> dict[str, list[dict[str, Any]]]:
    """The timed cases that are furthest behind a peer, and furthest from the limit."""
    timed = [row for row in standings if row.case.benchmark.unit == "seconds"]
    ranked = {
        "peer": [(rival.lead, row.column) for row in timed if (rival := row.best_rival)],
        "share": [(row.share, row.column) for row in timed if row.share],
    }
    return {
        name: [
            {**named_figures(standings[column]), "family": family_of(standings[column].case.benchmark)}
            for _, column in sorted(found)[:LISTED_LAGGARDS]
        ]
        for name, found in ranked.items()
    }
