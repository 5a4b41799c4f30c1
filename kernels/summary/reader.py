"""Reads the scalars back from event files."""

import os
import struct
import sys
import warnings
from pathlib import Path
from typing import NamedTuple

from . import wire
from .records import read_records

# By TensorFlow's DataType: the struct format, and the field used in place of raw content.
_TENSOR_TYPES = {b"\x01": ("<f", wire.Tensor.FLOAT_VALUES), b"\x02": ("<d", wire.Tensor.DOUBLE_VALUES)}


class Scalar(NamedTuple):
    tag: str
    value: float
    step: int
    wall_time: float


class TruncatedFileWarning(UserWarning):
    """An event file ends inside a record: its writer was killed, or is writing just now."""


class CorruptFileError(ValueError):
    """An event file has a damaged record. `scalars` holds all that was read before it."""

    scalars: list[Scalar]


def read_scalars(path: str | os.PathLike[str]) -> list[Scalar]:
    """The scalars in an event file, or in a folder's event files taken in name order, as they were written.

    Other kinds of event are passed over. A cut-off last record gives a `TruncatedFileWarning`, and a
    damaged record a `CorruptFileError`.
    """
    scalars: list[Scalar] = []
    plugins: dict[str, bytes] = {}
    for file_path in _event_files(Path(path)):
        with file_path.open("rb") as file:
            good_bytes = 0
            try:
                for event in read_records(file):
                    scalars += _event_scalars(event, plugins)
                    good_bytes = file.tell()
            except EOFError:
                message = (
                    f"{file_path} ends inside the record at byte {good_bytes}; those before it were read"
                )
                warnings.warn(message, TruncatedFileWarning, stacklevel=2)
            except (ValueError, struct.error) as cause:
                error = CorruptFileError(f"{file_path}: the record at byte {good_bytes} is corrupt: {cause}")
                error.scalars = scalars
                raise error from None
    return scalars


def _event_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    files = sorted(file for file in path.glob("*tfevents*") if file.is_file())
    if not files:
        raise FileNotFoundError(
            f"{path} holds no event file (subfolders are separate runs, and are not read)"
        )
    return files


def _event_scalars(message: bytes, plugins: dict[str, bytes]) -> list[Scalar]:
    event = dict(wire.fields(message))
    (wall_time,) = struct.unpack("<d", event.get(wire.Event.WALL_TIME, bytes(8)))
    unsigned_step, _ = wire.read_varint(event.get(wire.Event.STEP, b"\0"))
    step = (unsigned_step + 2**63) % 2**64 - 2**63
    scalars = []
    for field, content in wire.fields(event.get(wire.Event.SUMMARY, b"")):
        if field != wire.Summary.VALUE:
            continue
        value = dict(wire.fields(content))
        tag = sys.intern(value.get(wire.Value.TAG, b"").decode())
        if wire.Value.METADATA in value:  # some writers give it only with a tag's first value
            plugins[tag] = _plugin_name(value[wire.Value.METADATA])
        if wire.Value.SIMPLE_VALUE in value:
            (number,) = struct.unpack("<f", value[wire.Value.SIMPLE_VALUE])
        elif wire.Value.TENSOR in value and plugins.get(tag) == b"scalars":
            number = _tensor_number(tag, value[wire.Value.TENSOR])
        else:
            continue
        scalars.append(Scalar(tag, number, step, wall_time))
    return scalars


def _plugin_name(metadata: bytes) -> bytes:
    plugin_data = dict(wire.fields(metadata)).get(wire.SummaryMetadata.PLUGIN_DATA, b"")
    return dict(wire.fields(plugin_data)).get(wire.PluginData.PLUGIN_NAME, b"")


def _tensor_number(tag: str, message: bytes) -> float:
    tensor = dict(wire.fields(message))
    if (dtype := tensor.get(wire.Tensor.DTYPE, b"")) not in _TENSOR_TYPES:
        raise ValueError(f"the tensor of {tag!r} is neither float32 nor float64")
    layout, typed_field = _TENSOR_TYPES[dtype]
    content = tensor.get(wire.Tensor.CONTENT) or tensor.get(typed_field)
    return struct.unpack(layout, content)[0] if content else 0.0
