"""Paired measurements of two commits."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ..model import BASE, HEAD, Basis, Cause, Coverage, Explanation, Measurement, Round, Samples
from ..verdict import Judgement
from ..verdict.comparison import OtherCost, changed_costs
from ..verdict.costs import FirstCall, Import, Memory
from . import format_1
from .records import (
    Destination,
    Record,
    RecordedBuild,
    Summary,
    iter_records,
    read_records,
    rounded,
    thread_settings,
    write_record,
)

KIND = "pairs"
NUMBERS = ("ratio", "low", "high", "base_value", "head_value", "error")
_OTHER_SIDE = {BASE: HEAD, HEAD: BASE}


class Columns(Struct):
    """Each has an entry for each case, but those with a default may be absent."""

    name: tuple[str, ...]
    version: tuple[str, ...]
    verdict: list[str]  # at the case's own threshold, or else the default one
    reason: list[str]
    ratio: list[float | None]
    low: list[float | None]
    high: list[float | None]
    base_value: list[float | None]
    head_value: list[float | None]
    error: list[float | None]
    unit: list[str] = []
    pairs: list[int] = []
    basis: list[Basis] = []
    memory: list[Memory | None] = []
    first_call: list[FirstCall | None] = []

    def __post_init__(self) -> None:
        lengths = list(map(len, msgspec.structs.astuple(self)))
        required = len(lengths) - len(self.__struct_defaults__)
        if {*lengths[:required], *filter(None, lengths[required:])} != {len(self.name)}:
            raise ValueError("its columns differ in length")


class PairRecord(Summary):
    base: str
    head: str
    environment: str
    threads: dict[str, str]
    cases: Columns
    libraries: dict[str, str] = {}
    base_libraries: dict[str, str] = {}
    settings: tuple[str, str] | None = None  # of the base and the head
    suite_edited: bool = False
    causes: dict[str, list[Cause]] = {}
    imports: list[Import] = []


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
    verdicts: list[str]
    reasons: list[str]
    numbers: NDArray[np.float64]  # a row for each of NUMBERS; NaN where there is none
    causes: dict[str, list[Cause]] = field(default_factory=dict)
    suite_edited: bool = False
    bases: Sequence[Basis] = ()  # empty if all were measured
    memory: NDArray[np.float64] | None = None  # the base's bytes and the head's
    imports: Sequence[Import] = ()
    other_costs: Sequence[OtherCost] = ()


class StoredPairs(NamedTuple):
    """The latest of each case."""

    measurements: dict[str, Measurement]
    explanations: dict[str, Explanation]
    coverage: Coverage  # of all cases that were compared
    imports: list[Import]


def save_pairs(
    destination: Destination,
    base: RecordedBuild,
    head: RecordedBuild,
    judged: Sequence[tuple[Measurement, Judgement]],
    explanations: Mapping[str, Explanation],
    coverage: Coverage | None = None,
    imports: Sequence[Import] = (),
) -> Path:
    """For each case, these take the place of any stored before."""
    measurements, judgements = zip(*judged, strict=True)
    explained = [explanations[each.name] for each in measurements if each.name in explanations]
    summary = PairRecord(
        base.commit,
        head.commit,
        destination.environment,
        thread_settings(),
        _columns(measurements, judgements),
        head.libraries,
        dict(sorted(base.libraries.items() - head.libraries.items())),
        (base.setting, head.setting),
        destination.is_suite_edited,
        {
            each.name: explanations[each.name].causes_for(each.base_value, each.head_value)
            for each in judgements
            if each.name in explanations
        },
        list(imports),
    )
    parts = {"samples": measurements, "explanations": explained, "coverage": coverage or Coverage()}
    return write_record(
        destination.results_dir, destination.machine, KIND, _label(base.commit, head.commit), summary, **parts
    )


def _columns(measurements: Sequence[Measurement], judgements: Sequence[Judgement]) -> Columns:
    def numbers(name: str) -> list[float | None]:
        """Tracked values stay exact."""
        return [
            rounded(value, 8) if value and (each.unit == "seconds" or "value" not in name) else value
            for each in judgements
            for value in [getattr(each, name)]
        ]

    return Columns(
        name=tuple(each.name for each in measurements),
        version=tuple(each.version for each in measurements),
        verdict=[each.verdict.value for each in judgements],
        reason=[each.reason for each in judgements],
        unit=[each.unit for each in judgements],
        pairs=[each.pairs for each in judgements],
        basis=[each.basis for each in judgements],
        memory=[each.memory for each in judgements],
        first_call=[each.first_call for each in judgements],
        **{name: numbers(name) for name in NUMBERS},
    )


def pair_records(results_dir: Path, machine: str, base: str, head: str) -> list[Record[PairRecord]]:
    """Those of these two commits, either way round, oldest first."""
    return read_records(results_dir, machine, KIND, PairRecord, _label(base, head), _label(head, base))


def records_with_head(results_dir: Path, machine: str, head: str) -> Iterator[Record[PairRecord]]:
    return iter_records(results_dir, machine, KIND, PairRecord, head[:12])


def measurements_in(record: Record[PairRecord]) -> list[Measurement]:
    if record.summary.format == 1:
        return [each.migrated() for each in record.part(list[format_1.PairedCase]) or []]
    return record.part(list[Measurement]) or []


def explanations_in(record: Record[PairRecord]) -> list[Explanation]:
    return (record.summary.causes and record.part(list[Explanation], "explanations")) or []


def load_pairs(destination: Destination, base: RecordedBuild, head: RecordedBuild) -> StoredPairs:
    """What was measured in exactly these settings. Versions and inputs are for the caller to check."""
    found, settings = StoredPairs({}, {}, Coverage(), []), (base.setting, head.setting)
    coverages = []
    for record in pair_records(destination.results_dir, destination.machine.name, base.commit, head.commit):
        summary = record.summary
        is_forward = (summary.base, summary.settings) == (base.commit, settings)
        if summary.environment != destination.environment or not (
            is_forward or summary.settings == settings[::-1]
        ):
            continue
        for each in measurements_in(record):
            found.measurements[each.name] = each if is_forward else reversed_sides(each)
            found.explanations.pop(each.name, None)
        found.explanations.update({each.case: each for each in explanations_in(record) if is_forward})
        if is_forward and summary.imports:
            found.imports[:] = summary.imports
        coverages.append(record.part(Coverage, "coverage") or Coverage())
    return found._replace(coverage=Coverage.of(coverages))


def load_summaries(results_dir: Path, machine: str, environment: str) -> list[PairSummary]:
    """A machine's pairs in one environment, oldest first, under the thread settings that most share."""
    return summaries_by_environment(results_dir, machine).get(environment, [])


def summaries_by_environment(results_dir: Path, machine: str) -> dict[str, list[PairSummary]]:
    found: dict[str, list[PairSummary]] = {}
    for pair in sorted(_summaries(results_dir, machine), key=lambda pair: pair.created):
        found.setdefault(pair.environment, []).append(pair)
    for pairs in found.values():
        settings = Counter(tuple(pair.threads.items()) for pair in reversed(pairs))
        usual = dict(settings.most_common(1)[0][0])  # a tie goes to the latest
        pairs[:] = [pair for pair in pairs if pair.threads == usual]
    return found


def _summaries(results_dir: Path, machine: str) -> Iterator[PairSummary]:
    shared: dict[Any, Any] = {}  # thousands of records repeat the same names
    for record in iter_records(results_dir, machine, KIND, PairRecord):
        summary, cases = record.summary, record.summary.cases
        yield PairSummary(
            summary.base,
            summary.head,
            summary.created,
            summary.environment,
            summary.threads,
            shared.setdefault(cases.name, cases.name),
            shared.setdefault(cases.version, cases.version),
            list(map(shared.setdefault, cases.verdict, cases.verdict)),
            list(map(shared.setdefault, cases.reason, cases.reason)),
            np.array([getattr(cases, name) for name in NUMBERS], dtype=float),
            summary.causes,
            summary.suite_edited,
            cases.basis if set(cases.basis) - {"measured"} else (),
            np.array([(each.base, each.head) if each else (None, None) for each in cases.memory], float).T
            if any(cases.memory)
            else None,
            summary.imports,
            changed_costs(summary.imports, zip(cases.name, cases.memory, cases.first_call, strict=False)),
        )


def _label(base: str, head: str) -> str:
    return f"{head[:12]}-{base[:12]}"


def as_stored(measurement: Measurement) -> Measurement:
    """Times keep five digits, which is far below their noise. Tracked values stay exact."""

    def short(samples: Samples) -> Samples:
        error, mean = samples.error and rounded(samples.error, 3), samples.mean and rounded(samples.mean)
        values = list(map(rounded, samples.values))
        offset = rounded(samples.offset)
        first = samples.first and rounded(samples.first)
        return msgspec.structs.replace(
            samples, values=values, offset=offset, error=error, mean=mean, first=first
        )

    rounds: list[Round] = measurement.rounds
    if measurement.unit == "seconds":
        rounds = [{name: short(samples) for name, samples in each.items()} for each in rounds]
    return msgspec.structs.replace(measurement, rounds=rounds, seconds=rounded(measurement.seconds, 3))


def reversed_sides(measurement: Measurement) -> Measurement:
    return msgspec.structs.replace(
        measurement,
        rounds=[{_OTHER_SIDE[side]: each[side] for side in each} for each in measurement.rounds],
        problems={_OTHER_SIDE[side]: problem for side, problem in measurement.problems.items()},
    )
