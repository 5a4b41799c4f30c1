"""The C++ encoder, which reads every kind of array where it lies, and the C++ reader of event files."""

import io
import os

import numpy as np

from .._runtime.native import extension
from . import wire
from .events import Scalar
from .inputs import utf8_tag

_BUFFER_BYTES = 256 << 10  # stays in the L2 cache between the read and the checksums


def scalar_summary(tags: np.ndarray, values: np.ndarray) -> bytes:
    tags, values = _in_native_byte_order(tags), _in_native_byte_order(values)
    encode = extension("summary").scalar_summary
    result = encode(tags, values, wire.MAX_MESSAGE_BYTES)
    if result is None:  # another library's kind of float
        result = encode(tags, values.astype(np.float32), wire.MAX_MESSAGE_BYTES)
    if isinstance(result, bytes):
        return result
    size, bad_tag = result
    if bad_tag < 0:
        wire.check_summary_size(size)  # raises
    utf8_tag(tags.flat[bad_tag], bad_tag, tags.shape)  # raises, saying what is wrong with it
    raise ValueError(f"the tag at position {bad_tag} is not valid Unicode")


def read_sound_records(file: io.BufferedReader, scalars: list[Scalar], scalar_tags: set[str]) -> int:
    """Add the scalars of the file's records up to the first that is damaged or cut off; return its offset."""
    read_records, size = extension("summary").read_records, os.fstat(file.fileno()).st_size
    buffer, held, offset = memoryview(bytearray(min(size, _BUFFER_BYTES))), 0, 0
    while added := file.readinto(buffer[held:]):
        sound, wanted = read_records(buffer[: held + added], Scalar, scalars, scalar_tags)
        offset += sound
        if not 0 < wanted <= size - offset:
            break
        rest = buffer[sound : held + added]
        if wanted > len(buffer):
            buffer = memoryview(bytearray(wanted + _BUFFER_BYTES))
        held = len(rest)
        buffer[:held] = rest
    return offset


def _in_native_byte_order(array: np.ndarray) -> np.ndarray:
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())
