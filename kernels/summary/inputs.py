"""What counts as a tag or a value, for every backend."""

import sys
from typing import Any

import numpy as np

from .._runtime.arrays import as_array, exportable, is_device


def as_tags(tags: Any) -> np.ndarray:
    if not isinstance(tags, np.ndarray):
        # As objects, because a fixed-width array would drop a tag's trailing NULs and turn numbers into text.
        return np.array(tags, dtype=object)
    if tags.dtype.kind in "SUOT":
        return as_array("tags", tags)
    if tags.size == 0:  # np.array([]) is float64
        return tags.astype(object)
    raise TypeError(f"tags must be str or bytes, not {tags.dtype}")


def as_values(values: Any) -> np.ndarray:
    array = as_array(
        "values", _without_tensors(values) if isinstance(values, list | tuple) else exportable(values)
    )
    if is_device(array):
        array = array.get()
    if array.dtype.kind not in "fiu" and array.dtype.name != "bfloat16":
        raise TypeError(f"values must be real numbers, not {array.dtype}")
    return array


def _without_tensors(values: list | tuple) -> list | tuple:
    """In a list, a tensor of one element stands for its number."""
    if "torch" not in sys.modules or {*map(type, values)} <= {float, int}:
        return values

    def plain(value: Any) -> Any:
        if isinstance(value, sys.modules["torch"].Tensor):
            return value.item() if value.numel() == 1 else value.tolist()
        return _without_tensors(value) if isinstance(value, list | tuple) else value

    return list(map(plain, values))


def utf8_tag(tag: object, position: int, shape: tuple[int, ...]) -> bytes:
    """The bytes of `tag`; an error names its place, the row-major `position` in `shape`."""
    try:
        if isinstance(tag, str):
            return str.encode(tag)
        if isinstance(tag, bytes):
            tag.decode()
            return tag
    except UnicodeError as error:
        raise ValueError(f"{_place(position, shape)} is not valid UTF-8: {error}") from None
    raise TypeError(f"{_place(position, shape)} must be str or bytes, not {type(tag).__name__}")


def _place(position: int, shape: tuple[int, ...]) -> str:
    return f"tags{[int(i) for i in np.unravel_index(position, shape)]}" if shape else "the tag"
