"""Writes event files for TensorBoard."""

import functools
import io
import itertools
import operator
import os
import socket
import struct
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self, SupportsIndex

import numpy as np

from .._runtime.keywords import also_named
from . import wire
from .encode import scalar_summary
from .inputs import as_values, utf8_tag
from .records import frame

_WALL_TIME = struct.Struct("<Bd")
_FLOAT32 = struct.Struct("<f")
_VERSION_FIELDS = wire.delimited(wire.Event.FILE_VERSION, b"brain.Event:2") + wire.delimited(
    wire.Event.SOURCE_METADATA, wire.delimited(wire.SourceMetadata.WRITER, b"kernels.summary")
)
_file_numbers = itertools.count()


class EventWriter:
    """Writes scalars to a new event file in `logdir`, which is made if need be.

    Nothing is buffered: once an `add_` call returns, readers see its record and a killed process does not
    lose it. Threads may share a writer.
    """

    def __init__(self, logdir: str | os.PathLike[str]) -> None:
        Path(logdir).mkdir(parents=True, exist_ok=True)
        seconds = int(time.time())
        self.path, self._file = _create_file(Path(logdir).absolute(), seconds)
        self._lock = threading.RLock()  # re-entrant, so that a signal handler may write or close
        try:
            self._append(_WALL_TIME.pack(wire.Event.WALL_TIME, seconds) + _VERSION_FIELDS)
        except OSError:
            self._file.close()
            raise

    @also_named(scalar_value="value", new_style=None, global_step="step", walltime="wall_time")
    def add_scalar(
        self, tag: str | bytes, value: Any, step: SupportsIndex | None = None, wall_time: float | None = None
    ) -> None:
        """Record one number. `wall_time` is in Unix seconds and is now by default."""
        if not isinstance(tag, (str, bytes)):
            raise TypeError(f"tag must be str or bytes, not {type(tag).__name__}; add_scalars takes many")
        self._add_event(_summary_field_prefix(tag) + _float32_bytes(value), step, wall_time)

    @also_named(main_tag="tags", tag_scalar_dict="values", global_step="step", walltime="wall_time")
    def add_scalars(
        self, tags: Any, values: Any, step: SupportsIndex | None = None, wall_time: float | None = None
    ) -> None:
        """Record many numbers as one event: as for `scalar_summary`, or a dict's as "tag/key"."""
        if isinstance(values, Mapping) and isinstance(tags, str):
            tags, values = [f"{tags}/{key}" for key in values], list(map(_one_number, values.values()))
        self._add_event(wire.delimited(wire.Event.SUMMARY, scalar_summary(tags, values)), step, wall_time)

    def flush(self, *, to_disk: bool = False) -> None:
        """The system already has every record; with `to_disk`, wait until they would outlast a power cut."""
        with self._lock:
            self._check_open()
            if to_disk:
                os.fsync(self._file)

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _add_event(self, summary_field: bytes, step: SupportsIndex | None, wall_time: float | None) -> None:
        seconds = time.time() if wall_time is None else float(wall_time)
        event = _WALL_TIME.pack(wire.Event.WALL_TIME, seconds) + _step_field(step) + summary_field
        wire.check_summary_size(len(event))
        self._append(event)

    def _append(self, event: bytes) -> None:
        record = frame(event)
        with self._lock:
            self._check_open()
            written = self._file.write(record)
            if written < len(record):
                self._finish_or_undo(memoryview(record), written)

    def _finish_or_undo(self, record: memoryview, written: int) -> None:
        """Half a record, left by a full disk, would hide all later ones from readers."""
        start = self._file.tell() - written
        try:
            while written < len(record):
                written += self._file.write(record[written:])
        except BaseException:
            self._file.truncate(start)
            self._file.seek(start)
            raise

    def _check_open(self) -> None:
        if self._file.closed:
            raise ValueError(f"the writer of {self.path} is closed")


def _create_file(folder: Path, seconds: int) -> tuple[Path, io.FileIO]:
    """Containers can share a host name and a process id, so only exclusive creation rules out a collision."""
    stem = f"events.out.tfevents.{seconds}.{socket.gethostname()}.{os.getpid()}"
    while True:
        path = folder / f"{stem}.{next(_file_numbers):06d}"  # padded: readers take files in name order
        try:
            return path, io.FileIO(path, "x")
        except FileExistsError:
            continue


@functools.lru_cache(maxsize=4096, typed=True)
def _summary_field_prefix(tag: str | bytes) -> bytes:
    """An event's one-value summary, up to its float32. A run logs the same few tags again and again."""
    summary = wire.value_prefix(utf8_tag(tag, 0, ())) + bytes(_FLOAT32.size)
    return wire.delimited(wire.Event.SUMMARY, summary)[: -_FLOAT32.size]


def _float32_bytes(value: Any) -> bytes:
    # Past 2**53 an int would be rounded twice, and further on a float would make `struct` raise.
    if (isinstance(value, float) or type(value) is int) and abs(value) < 2.0**53:
        return _FLOAT32.pack(value)
    if type(value) is np.float32:
        return bytes(value.data)
    return scalar_summary("", _one_number(value))[-_FLOAT32.size :]


def _one_number(value: Any) -> np.ndarray:
    """An array of one element stands for it."""
    array = as_values(value)
    return array.reshape(()) if array.size == 1 else array


def _step_field(step: SupportsIndex | None) -> bytes:
    try:
        number = 0 if step is None else operator.index(step)
    except TypeError:
        raise TypeError(f"step must be an integer, not {type(step).__name__}") from None
    if not -(2**63) <= number < 2**63:
        raise ValueError(f"step is {number}, which does not fit in 64 bits")
    return b"%c%b" % (wire.Event.STEP, wire.varint(number % 2**64)) if number else b""
