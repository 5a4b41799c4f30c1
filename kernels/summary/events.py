"""The definition of which scalars an event holds."""

import struct
import sys
from typing import NamedTuple

from . import wire

# By TensorFlow's DataType: the struct format, and the field used in place of raw content.
_TENSOR_TYPES = {b"\x01": ("<f", wire.Tensor.FLOAT_VALUES), b"\x02": ("<d", wire.Tensor.DOUBLE_VALUES)}


class Scalar(NamedTuple):
    tag: str
    value: float
    step: int
    wall_time: float


def event_scalars(message: bytes, scalar_tags: set[str]) -> list[Scalar]:
    """`scalar_tags` are those that belong to the scalars plugin, and are kept up to date."""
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
            is_scalar = _plugin_name(value[wire.Value.METADATA]) == b"scalars"
            (scalar_tags.add if is_scalar else scalar_tags.discard)(tag)
        if wire.Value.SIMPLE_VALUE in value:
            (number,) = struct.unpack("<f", value[wire.Value.SIMPLE_VALUE])
        elif wire.Value.TENSOR in value and tag in scalar_tags:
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
