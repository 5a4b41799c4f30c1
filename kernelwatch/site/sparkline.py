"""The small line beside each case and family on the overview."""

from typing import NamedTuple

import numpy as np

from ..formatting import factor_text, value_text
from .model import Case, Numbers, Testbed

COMMITS = 40
WIDTH, HEIGHT, MARGIN = 110, 24, 3
# The height stands for at least this share of the largest value, so that noise looks flat.
LEAST_SPAN = 0.3
# A family's trend has no interval, so a small one is not put into words.
LEAST_TREND = 0.1


class Sparkline(NamedTuple):
    points: str
    start: tuple[float, float]
    end: tuple[float, float]
    paired: bool
    description: str


def case_sparkline(testbed: Testbed, case: Case) -> Sparkline | None:
    """The last commits of a case: drift-free if one chain of pairs covers them, otherwise as measured."""
    measured, level, chains = (
        array[-COMMITS:, case.column] for array in (testbed.measured, testbed.level, testbed.chains)
    )
    has_value = np.isfinite(measured)
    if not has_value.any():
        return None
    paired = bool(chains[has_value].min() == chains[has_value].max() >= 0)
    values = np.where(has_value, level if paired else measured, np.nan)
    first, last = (value_text(value, case.benchmark.unit) for value in values[has_value][[0, -1]])
    count, source = int(has_value.sum()), "drift-free" if paired else "as measured"
    description = f"From {first} to {last} over {count} commits, {source}"
    return _draw(values, paired, description if count > 1 else "Measured at one commit")


def family_sparkline(testbed: Testbed, cases: list[Case]) -> Sparkline | None:
    """The paired changes in time from each commit to the next, averaged over `cases` and added up."""
    columns = [case.column for case in cases if case.benchmark.unit == "seconds"]
    level, chains = testbed.level[-COMMITS:, columns], testbed.chains[-COMMITS:, columns]
    changes = np.where(chains[1:] == chains[:-1], np.diff(np.log(level), axis=0), np.nan)
    counts = np.isfinite(changes).sum(axis=1)
    if not counts.any():
        return None
    first = int(np.argmax(counts > 0))
    values = np.exp(np.cumsum([0, *np.nansum(changes, axis=1) / np.maximum(counts, 1)]))
    values[:first] = np.nan
    ratio = values[-1]
    trend = f"{factor_text(max(ratio, 1 / ratio))} {'slower' if ratio > 1 else 'faster'}"
    trend = trend if abs(np.log(ratio)) > np.log1p(LEAST_TREND) else "Level"
    return _draw(values, True, f"{trend} since {testbed.commits[-COMMITS:][first].short}")


def _draw(values: Numbers, paired: bool, description: str) -> Sparkline:
    known = np.isfinite(values)
    xs, values = np.linspace(WIDTH - MARGIN, MARGIN, len(values))[::-1][known], values[known]
    span = max(np.ptp(values), LEAST_SPAN * np.abs(values).max()) or 1.0
    ys = HEIGHT / 2 - (values - (values.max() + values.min()) / 2) / span * (HEIGHT - 2 * MARGIN)
    points = list(zip(xs.round(1).tolist(), ys.round(1).tolist(), strict=True))
    return Sparkline(" ".join(f"{x},{y}" for x, y in points), points[0], points[-1], paired, description)
