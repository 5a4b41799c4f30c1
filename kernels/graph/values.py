"""Checks the arrays that enter a graph: constants, feeds and assigned values."""

from typing import Any, NamedTuple

import numpy as np
import numpy.typing as npt

from .._runtime.arrays import Array, as_array, copy_of, on_device_of
from .nodes import Node


class ArrayType(NamedTuple):
    shape: tuple[int | None, ...] | None  # None stands for any
    dtype: np.dtype


def private_copy(value: Any, dtype: npt.DTypeLike | None = None) -> Array:
    array = as_array("value", value)
    if array.dtype == object and any(isinstance(item, Node) for item in array.flat):
        raise TypeError("a constant or a variable's first value cannot be made of nodes")
    if dtype is not None:
        array = conform(array, ArrayType(None, np.dtype(dtype)), "a constant or a variable's first value")
    return copy_of(array)


def conform(value: Any, expected: ArrayType, role: str, node: Node | None = None) -> Array:
    """`value` as an array of the expected type. A float may be rounded; nothing else may change."""
    shape, dtype = expected
    if type(value) is np.ndarray and value.shape == shape and value.dtype == dtype:
        return value
    subject = role if node is None else f"{role} {node!r}"
    array = as_array(subject, value)
    if shape is not None and not (
        len(shape) == array.ndim and all(a in (None, b) for a, b in zip(shape, array.shape, strict=True))
    ):
        raise ValueError(f"{subject} has shape {array.shape}, but it must have shape {shape}")
    if array.dtype == dtype:
        return array
    are_integers = array.dtype.kind in "iu" and dtype.kind in "iu"
    if array.size and not are_integers and not np.can_cast(array.dtype, dtype, "same_kind"):
        raise TypeError(f"{subject} has dtype {array.dtype}, which cannot stand for {dtype}")
    with on_device_of(array):
        converted = array.astype(dtype)
        whole = array.astype(dtype.kind) if dtype.kind in "SU" else array  # strings of any length
        if dtype.kind in "iuSU" and (converted != whole).any():
            raise ValueError(f"{subject} has values that do not fit {dtype}")
    return converted
