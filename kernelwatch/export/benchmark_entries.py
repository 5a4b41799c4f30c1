"""TensorFlow's `BenchmarkEntries`, as a binary protobuf."""

import struct
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ..store.bench import CaseResult
from .model import Run, rates

_VARINT, _FIXED64, _DELIMITED = 0, 1, 2


@dataclass(frozen=True)
class Metric:
    name: str
    value: float
    min_value: float | None = None
    max_value: float | None = None


@dataclass(frozen=True)
class Entry:
    name: str
    iters: int = 0
    cpu_time: float = 0.0  # seconds
    wall_time: float = 0.0
    throughput: float = 0.0  # MB/s
    extras: Mapping[str, object] = field(default_factory=dict)  # numbers stay numbers; the rest become text
    metrics: Sequence[Metric] = ()


def encode(run: Run) -> bytes:
    return serialize(_entry(run, case) for case in run.cases if case.status != "skipped")


def _entry(run: Run, case: CaseResult) -> Entry:
    extras: dict[str, object] = {**run.labels(), "version": case.version, "unit": case.unit}
    if case.value is None:
        return Entry(case.name, extras=extras | {"error": case.reason or ""})
    found = rates(case, case.value)
    metrics = [Metric(name, rate) for name, rate in found.items()]
    for name, peer in case.peers.items():
        metrics += [Metric(f"{name}_value", peer.value), Metric(f"{name}_ratio", peer.ratio)]
    if case.unit != "seconds":
        return Entry(case.name, extras=extras, metrics=[Metric("value", case.value), *metrics])
    return Entry(
        case.name,
        iters=case.number * max(1, len(case.samples)),
        wall_time=case.value,
        throughput=found.get("bytes_per_second", 0.0) / 1e6,
        extras=extras,
        metrics=metrics,
    )


def serialize(entries: Iterable[Entry]) -> bytes:
    return b"".join(_message(1, _serialize_entry(entry)) for entry in entries)


def _serialize_entry(entry: Entry) -> bytes:
    fields = [
        _text(1, entry.name),
        _key(2, _VARINT) + _varint(entry.iters) if entry.iters else b"",
        _nonzero_double(3, entry.cpu_time),
        _nonzero_double(4, entry.wall_time),
        _nonzero_double(5, entry.throughput),
    ]
    for name, value in entry.extras.items():
        # One of the two is always written, even if it is zero or empty.
        either = _double(1, value) if isinstance(value, int | float) else _text(2, str(value))
        fields.append(_message(6, _text(1, name) + _message(2, either)))
    for metric in entry.metrics:
        content = _text(1, metric.name) + _nonzero_double(2, metric.value)
        for number, bound in (3, metric.min_value), (4, metric.max_value):
            if bound is not None:
                content += _message(number, _nonzero_double(1, bound))
        fields.append(_message(7, content))
    return b"".join(fields)


def _key(number: int, wire_type: int) -> bytes:
    return _varint(number << 3 | wire_type)


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)


def _message(number: int, content: bytes) -> bytes:
    return _key(number, _DELIMITED) + _varint(len(content)) + content


def _text(number: int, text: str) -> bytes:
    return _message(number, text.encode(errors="backslashreplace"))


def _double(number: int, value: float) -> bytes:
    return _key(number, _FIXED64) + struct.pack("<d", value)


def _nonzero_double(number: int, value: float) -> bytes:
    return _double(number, value) if value else b""
