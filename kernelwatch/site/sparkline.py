"""The small line beside a case or a course on the overview."""

from typing import Any

import numpy as np
from markupsafe import Markup

from ..formatting import value_text
from ..store.network import Numbers
from .model import Testbed

COMMITS = 40
WIDTH, HEIGHT, MARGIN = 110, 24, 3
# The height stands for at least this share of the largest value, so that noise looks flat.
LEAST_SPAN = 0.3

_IMAGE = Markup(
    '<svg class="spark {style}" viewBox="0 0 110 24" role="img"><title>{title}</title>'
    '<line x1="3" x2="{start[0]}" y1="{start[1]}" y2="{start[1]}"/><polyline points="{points}"/>'
    '<circle cx="{end[0]}" cy="{end[1]}" r="2"/></svg>'
)


def case_sparkline(testbed: Testbed, column: int) -> dict[str, Any] | None:
    """The last commits of a case: drift-free if one chain of pairs covers them, otherwise as measured."""
    measured, level, chains = (
        each[-COMMITS:, column] for each in (testbed.measured, testbed.level, testbed.chains)
    )
    has_value = np.isfinite(measured)
    if not has_value.any():
        return None
    is_paired = bool(np.isfinite(level[has_value]).all() and np.ptp(chains[has_value]) == 0)
    values = np.where(has_value, level if is_paired else measured, np.nan)
    first, last = values[has_value][[0, -1]].tolist()
    unit, count = testbed.ledger.cases[column].benchmark.unit, int(has_value.sum())
    title = f"From {value_text(first, unit)} to {value_text(last, unit)} over {count} commits, "
    title = title + ("drift-free" if is_paired else "as measured") if count > 1 else "Measured at one commit"
    return {"image": draw(values, is_paired, title), "key": (last - first) / (abs(first) + abs(last) or 1)}


def draw(values: Numbers, is_paired: bool, title: str) -> Markup:
    known = np.isfinite(values)
    xs, values = np.linspace(WIDTH - MARGIN, MARGIN, len(values))[::-1][known], values[known]
    span = max(np.ptp(values), LEAST_SPAN * np.abs(values).max()) or 1.0
    ys = HEIGHT / 2 - (values - (values.max() + values.min()) / 2) / span * (HEIGHT - 2 * MARGIN)
    points = list(zip(xs.round(1).tolist(), ys.round(1).tolist(), strict=True))
    text, style = " ".join(f"{x},{y}" for x, y in points), "" if is_paired else "unpaired"
    return _IMAGE.format(style=style, title=title, points=text, start=points[0], end=points[-1])
