"""The overview's tile and table for each module of the suite."""

import itertools
import statistics
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ..formatting import counted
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
from .standings import Standing, share_words
from .words import lead_words


@dataclass(eq=False)
class Family:
    name: str
    rows: list[Standing] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # the cases without a row, by reason
    timed_columns: list[int] = field(default_factory=list)  # measured or not

    @property
    def timed(self) -> list[Standing]:
        return [row for row in self.rows if row.case.benchmark.unit == "seconds"]

    @property
    def headline(self) -> list[str]:
        """A figure, and the lines that go under it."""
        timed, missing = self.timed, self.left_out.total()
        total = counted(len(self.rows) + missing, "case")
        gaps = [f"{missing:,} not measured"] * bool(missing)
        if rivals := [rival for row in timed if (rival := row.best_rival) and rival.lead > 0]:
            # The cases of a run share its noise, so the mean's interval is no narrower than theirs.
            lead, low, high = (
                statistics.geometric_mean(figures) if all(figures) else None
                for figures in zip(*((each.lead, each.low, each.high) for each in rivals), strict=True)
            )
            words = lead_words(lead or 0, low, high, "seconds", "the best peer")
            return [
                words.text,
                ", ".join([f"{'mean of' if rivals[1:] else 'in'} {len(rivals):,} of {total}", *gaps]),
            ]
        if races := [row.bounded for row in timed if row.bounded]:
            best, *notes = share_words(max(races, key=lambda race: race.share or 0))
            return [best, ", ".join([f"best of {len(races):,} of {total}", *gaps]), *notes]
        if self.rows:
            return [f"{len(self.rows):,} of {total}", *gaps] if missing else [total]
        reason, count = self.left_out.most_common(1)[0]
        return ["Not measured", f"{counted(count, 'case')} {reason}"]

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
        family.timed_columns += [row.column] * (row.case.benchmark.unit == "seconds")
        if row.problem and row.problem.verdict == "skipped":
            family.left_out[row.note] += 1
        elif row.row is None and not row.problem and not row.races:
            family.left_out["not measured on this machine"] += 1
        else:
            family.rows.append(row)
    return list(found.values())
