"""Paired measurements of two commits."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..project import Build, Project
from ..verdict import Measurement, Pair, estimate, judge_all
from ..verdict.intervals import half_width
from .records import iter_records, rounded, set_aside, thread_settings, write_record

KIND = "pairs"
NUMBERS = ("ratio", "low", "high", "base_value", "head_value", "error")
# One pair of processes has no measurable spread; this is a generous guess at their biases.
_LONE_PAIR_ERROR = 0.1
_NORMAL_95 = 1.96


@dataclass(frozen=True)
class PairSummary:
    """One record without its samples. Lists and columns run over its cases."""

    base: str
    head: str
    created: str
    environment: str
    threads: dict[str, str]
    names: tuple[str, ...]
    versions: tuple[str, ...]
    verdicts: list[str]  # at the default threshold
    reasons: list[str]
    numbers: NDArray[np.float64]  # a row for each of NUMBERS; NaN where there is none


def save_pairs(
    project: Project, base: Build, head: Build, measurements: Sequence[Measurement]
) -> Path | None:
    """Keep these measurements. For each case, they take the place of any stored before."""
    measurements = [
        as_stored(each) for each in measurements if each.pairs or each.base_problem or each.head_problem
    ]
    if not measurements or base.commit == head.commit:
        return None
    summary = {
        "base": base.commit,
        "head": head.commit,
        "environment": project.env_name,
        "threads": thread_settings(),
        "libraries": head.versions,
        "base_libraries": dict(sorted(base.versions.items() - head.versions.items())),
        "cases": summarize(measurements),
    }
    samples = [asdict(measurement) for measurement in measurements]
    label = _label(base.commit, head.commit)
    return write_record(project.results_dir, project.machine, KIND, label, summary, samples)


def summarize(measurements: Sequence[Measurement]) -> dict[str, list[Any]]:
    judgements = judge_all(measurements)
    columns: dict[str, list[Any]] = {
        "name": [measurement.name for measurement in measurements],
        "version": [measurement.version for measurement in measurements],
        "verdict": [judgement.verdict.value for judgement in judgements],
        "reason": [judgement.reason for judgement in judgements],
        "error": [
            judgement.ratio and rounded(_error(measurement), 3)
            for measurement, judgement in zip(measurements, judgements, strict=True)
        ],
    }
    for name in NUMBERS[:-1]:
        columns[name] = [(value := getattr(each, name)) and rounded(value, 6) for each in judgements]
    return columns


def load_pairs(project: Project, base: str, head: str, *, any_setting: bool = False) -> list[Measurement]:
    """The latest measurement of each case on this machine, in this environment and with these threads.

    Each carries its benchmark's `version`, for the caller to check.
    """
    labels = {_label(base, head), _label(head, base)}
    folder = (project.results_dir, project.machine.name, KIND)
    records = [record for label in labels for record in iter_records(*folder, label)]
    found = {}
    for record in sorted(records, key=lambda record: record.summary["created"]):
        summary = record.summary
        setting = summary.get("environment"), summary.get("threads")
        if not any_setting and setting != (project.env_name, thread_settings()):
            continue
        try:
            measurements = [Measurement.from_dict(fields) for fields in record.samples() or []]
            is_reversed = summary["base"] == head
        except (KeyError, TypeError) as error:
            set_aside(record.path, repr(error))
            continue
        found.update({each.name: _reversed(each) if is_reversed else each for each in measurements})
    return list(found.values())


def load_summaries(results_dir: Path, machine: str, environment: str) -> list[PairSummary]:
    """A machine's pairs in one environment, oldest first, under the thread settings that most share."""
    found = [pair for pair in _summaries(results_dir, machine) if pair.environment == environment]
    found.sort(key=lambda pair: pair.created)
    settings = Counter(tuple(pair.threads.items()) for pair in reversed(found))  # a tie goes to the latest
    return [pair for usual, _ in settings.most_common(1) for pair in found if pair.threads == dict(usual)]


def _summaries(results_dir: Path, machine: str) -> Iterator[PairSummary]:
    shared: dict[Any, Any] = {}  # thousands of records repeat the same names
    for record in iter_records(results_dir, machine, KIND):
        summary = record.summary
        try:
            cases = summary["cases"]
            names, versions = tuple(cases["name"]), tuple(cases["version"])
            yield PairSummary(
                summary["base"],
                summary["head"],
                summary["created"],
                summary["environment"],
                summary["threads"],
                shared.setdefault(names, names),
                shared.setdefault(versions, versions),
                list(map(shared.setdefault, cases["verdict"], cases["verdict"])),
                cases["reason"],
                np.array([cases[name] for name in NUMBERS], dtype=float).reshape(len(NUMBERS), len(names)),
            )
        except (KeyError, TypeError, ValueError) as error:
            set_aside(record.path, repr(error))


def _label(base: str, head: str) -> str:
    return f"{head[:12]}-{base[:12]}"


def _error(measurement: Measurement) -> float:
    """The standard error of the log ratio, widened for being estimated from few pairs."""
    width = half_width(estimate(measurement.pairs), 0.05)
    return width / _NORMAL_95 if math.isfinite(width) else _LONE_PAIR_ERROR


def as_stored(measurement: Measurement) -> Measurement:
    """Times keep five digits, which is far below their noise. Tracked values stay exact."""
    if measurement.unit != "seconds":
        return measurement
    pairs = [Pair(list(map(rounded, pair.base)), list(map(rounded, pair.head))) for pair in measurement.pairs]
    return replace(measurement, pairs=pairs)


def _reversed(measurement: Measurement) -> Measurement:
    return replace(
        measurement,
        pairs=[Pair(pair.head, pair.base) for pair in measurement.pairs],
        base_problem=measurement.head_problem,
        head_problem=measurement.base_problem,
    )
