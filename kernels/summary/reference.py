"""The definition of `scalar_summary`, one element at a time."""

import io
from collections.abc import Iterator

import numpy as np

from . import wire
from .inputs import utf8_tag

_BLOCK = 256  # values rounded at a time, so that no copy of them all is made


def scalar_summary(tags: np.ndarray, values: np.ndarray) -> bytes:
    size = 0
    for prefix in _prefixes(tags):
        size += len(prefix) + 4
        wire.check_summary_size(size)

    summary = io.BytesIO()
    for prefix, value in zip(_prefixes(tags), _value_bytes(values), strict=True):
        summary.write(prefix + value)
    return summary.getvalue()


def _prefixes(tags: np.ndarray) -> Iterator[bytes]:
    for position, tag in enumerate(tags.flat):
        yield wire.value_prefix(utf8_tag(tag, position, tags.shape))


def _value_bytes(values: np.ndarray) -> Iterator[bytes]:
    for start in range(0, values.size, _BLOCK):
        with np.errstate(all="ignore"):  # overflow gives infinity
            rounded = values.flat[start : start + _BLOCK].astype("<f4")
        yield from rounded.view("V4").tolist()
