"""Where many cases together have gone over the last commits: in time, in memory and in imports."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from markupsafe import Markup

from ..formatting import counted, value_text
from ..store.network import Numbers
from ..verdict import DEFAULT_THRESHOLD
from ..verdict.rules import Rule
from .model import Testbed
from .sparkline import COMMITS, draw
from .words import change_words


class Course(NamedTuple):
    title: str
    figure: str
    detail: str
    image: Markup


def suite_courses(testbed: Testbed) -> list[Course]:
    timed = [at for at, case in enumerate(testbed.ledger.cases) if case.benchmark.unit == "seconds"]
    return list(
        filter(None, [time_course(testbed, timed), _memory_course(testbed), *_import_courses(testbed)])
    )


def time_course(testbed: Testbed, columns: Sequence[int]) -> Course | None:
    """From commit to commit it moves by the geometric mean of the cases that pairs follow across them."""
    rows, fit = testbed.rows[-COMMITS:, None], testbed.ledger.fit
    chains, change, band = (each[rows, list(columns)] for each in (fit.chains, fit.change, fit.band))
    steps, followed = np.zeros(chains.shape), np.zeros(chains.shape, bool)
    last = np.full(len(columns), -1)
    for row in range(len(chains)):
        known = np.flatnonzero((last >= 0) & (chains[row] == chains[last, np.arange(len(columns))]))
        steps[row, known] = change[row, known] - change[last[known], known]
        followed[: row + 1, known] |= np.arange(row + 1)[:, None] > last[known]
        last[chains[row] >= 0] = row
    counts = followed.sum(axis=1)
    if not counts.any():
        return None
    end = np.flatnonzero(counts)[-1]
    start = np.flatnonzero(counts[:end] == 0)[-1]
    values = np.full(len(chains), np.nan)
    inside = slice(start + 1, end + 1)
    values[start : end + 1] = np.exp(np.cumsum([0, *(steps[inside].sum(axis=1) / counts[inside])]))
    covered = followed[inside].any(axis=0)
    # The cases' errors may well go the same way, so theirs is not divided among them.
    margin = 2 * float(np.nanmedian(band[start : end + 1, covered]))
    ratio, commits = float(values[end]), testbed.commits[-COMMITS:]
    verdict = Rule(DEFAULT_THRESHOLD).verdict_on(math.log(ratio), margin)
    words = change_words(ratio, ratio / math.exp(margin), ratio * math.exp(margin), "seconds", verdict)
    until = f" until {commits[end].short}" * bool(end < len(chains) - 1)
    detail = (
        f"since {commits[start].short}{until}, in {covered.sum():,} of {counted(len(columns), 'timed case')}"
    )
    return Course("Time", words.text, detail, draw(values, True, f"{words} {detail}"))


def _memory_course(testbed: Testbed) -> Course | None:
    """A case keeps its last value where it was not weighed, and counts before its first with that one."""
    peaks = np.full((len(testbed.commits), len(testbed.ledger.cases)), np.nan)
    for base, head, pair in reversed(testbed.line.spans):
        for row, values in zip((base, head), pair.memory if pair.memory is not None else (), strict=False):
            peaks[row] = np.where(np.isnan(values), peaks[row], values)
    is_known = np.isfinite(peaks)
    if not len(weighed := np.flatnonzero(is_known.any(axis=0))):
        return None
    rows = np.where(is_known, np.arange(len(peaks))[:, None], is_known.argmax(axis=0))
    latest = np.maximum.accumulate(rows)[:, weighed]
    totals = np.where(is_known.any(axis=1), peaks[latest, weighed].sum(axis=1), np.nan)
    return _as_measured(
        testbed, "Memory", totals, "bytes", f"the peaks of {counted(len(weighed), 'case')} together"
    )


def _import_courses(testbed: Testbed) -> Iterator[Course | None]:
    seconds: dict[str, Numbers] = defaultdict(lambda: np.full(len(testbed.commits), np.nan))
    for base, head, pair in reversed(testbed.line.spans):
        for name, found in pair.imports.items():
            seconds[name][[base, head]] = found.base, found.head
    for name in sorted(seconds):
        yield _as_measured(testbed, f"import {name}", seconds[name], "seconds")


def _as_measured(testbed: Testbed, title: str, values: Numbers, unit: str, *notes: str) -> Course | None:
    values, commits = values[-COMMITS:], testbed.commits[-COMMITS:]
    if not len(known := np.flatnonzero(np.isfinite(values))):
        return None
    first = f"from {value_text(values[known[0]], unit)} at {commits[known[0]].short}, as measured"
    detail = "; ".join([*notes, first])
    return Course(title, value_text(values[known[-1]], unit), detail, draw(values, False, detail))
