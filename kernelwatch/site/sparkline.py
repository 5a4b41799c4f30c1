"""The small line beside each case on the overview."""

from typing import NamedTuple

import numpy as np

from ..formatting import counted, value_text
from .model import Case, Testbed

COMMITS = 40
WIDTH, HEIGHT, MARGIN = 110, 24, 3
# The height stands for at least this share of the largest value, so that noise looks flat.
LEAST_SPAN = 0.3


class Sparkline(NamedTuple):
    points: str
    start: tuple[float, float]
    end: tuple[float, float]
    paired: bool
    description: str


def sparkline(testbed: Testbed, case: Case) -> Sparkline | None:
    """The last commits of a case: drift-free if that series covers them, otherwise as measured."""
    measured, level = testbed.measured[-COMMITS:, case.column], testbed.level[-COMMITS:, case.column]
    has_value = np.isfinite(measured)
    if not has_value.any():
        return None
    paired = bool(np.isfinite(level[has_value]).all())
    values = (level if paired else measured)[has_value]

    span = max(np.ptp(values), LEAST_SPAN * np.abs(values).max()) or 1.0
    middle = (values.max() + values.min()) / 2
    xs = np.linspace(WIDTH - MARGIN, MARGIN, len(measured))[::-1][has_value]
    ys = HEIGHT / 2 - (values - middle) / span * (HEIGHT - 2 * MARGIN)
    points = list(zip(xs.round(1).tolist(), ys.round(1).tolist(), strict=True))

    first, last = (value_text(value, case.benchmark.unit) for value in values[[0, -1]])
    source = "drift-free" if paired else "as measured"
    description = f"From {first} to {last} over {counted(len(values), 'commit')}, {source}"
    return Sparkline(
        " ".join(f"{x},{y}" for x, y in points),
        points[0],
        points[-1],
        paired,
        description if len(values) > 1 else "Measured at one commit",
    )
