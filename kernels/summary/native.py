"""The C++ encoder, which reads every kind of array where it lies."""

import numpy as np

from .._runtime.native import extension
from . import wire
from .inputs import utf8_tag


def scalar_summary(tags: np.ndarray, values: np.ndarray) -> bytes:
    tags, values = _in_native_byte_order(tags), _in_native_byte_order(values)
    summary, size, bad_tag = extension("summary").scalar_summary(
        tags, tags.dtype.kind, values, values.dtype.char, wire.MAX_MESSAGE_BYTES
    )
    if bad_tag >= 0:
        utf8_tag(tags.flat[bad_tag], bad_tag, tags.shape)  # raises, saying what is wrong with it
        raise ValueError(f"the tag at position {bad_tag} is not valid Unicode")
    wire.check_summary_size(size)
    return summary


def _in_native_byte_order(array: np.ndarray) -> np.ndarray:
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder())
