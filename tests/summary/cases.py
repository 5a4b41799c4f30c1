"""Inputs shared by the summary tests."""

import numpy as np

from ..golden import golden_cases

GOLDEN = golden_cases("summary")
QUIRKS = {"flushed_f64", "invalid_utf8"}

# Each turns an object array of UTF-8 bytes into one of the accepted forms.
TAG_KINDS = {
    "bytes_list": lambda tags: tags.tolist(),
    "str_list": lambda tags: decoded(tags).tolist(),
    "bytes_objects": lambda tags: tags,
    "str_objects": lambda tags: decoded(tags),
    "bytes_array": lambda tags: tags.astype("S"),
    "str_array": lambda tags: decoded(tags).astype("U"),
    "StringDType": lambda tags: decoded(tags).astype("T"),
}


def decoded(tags):
    return np.array([tag.decode() for tag in tags.flat], dtype=object).reshape(tags.shape)


def split_bytes(joined, lengths):
    """An object array of bytes, shaped like `lengths`."""
    ends = np.cumsum(lengths)
    pieces = [joined[end - length : end].tobytes() for length, end in zip(lengths.flat, ends, strict=True)]
    return np.array(pieces, dtype=object).reshape(lengths.shape)


def golden_tags(name):
    return split_bytes(GOLDEN[name]["tag_bytes"], GOLDEN[name]["tag_lengths"])
