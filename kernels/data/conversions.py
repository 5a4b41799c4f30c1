"""Turns what sources, generators and maps give into elements."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._runtime.arrays import Array, as_array, on_device_of
from .elements import Element, flatten, unflatten


def source_array(value: object) -> Array:
    """A private, contiguous copy of a source's leaf. Python numbers become 32-bit, as in tf.data."""
    array = as_array("a dataset's value", value)
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    if _holds_only_python_values(value):
        if array.dtype.kind == "i" and np.array_equal(array, array.astype(np.int32)):
            dtype = np.int32
        dtype = {"f": np.float32, "c": np.complex64}.get(array.dtype.kind, dtype)
        if array.dtype.kind == "O" or (array.dtype.kind == "f" and array.size and _holds_only(int, value)):
            raise TypeError(
                "a dataset's values must be arrays, strings, or numbers that fit one 64-bit type; "
                "put other objects in an array of dtype object"
            )
    if array.dtype.kind == "b":  # some libraries store True as 255
        array = array.view(np.uint8)
    with on_device_of(array):
        return array.astype(dtype, order="C")


def generated_element(value: object) -> Element:
    """A generator's value, converted and copied as a source's is. Other kinds of object stay as they are."""
    kind = type(value)
    if kind in SCALAR_TYPES:
        return value
    if type(value) is int and -(2**31) <= value < 2**31:
        return np.int32(value)
    if type(value) is float:
        return np.float32(value)
    if type(value) is tuple:
        return tuple(map(generated_element, value))
    if type(value) is np.ndarray and value.ndim and value.dtype.kind in "iuf" and value.dtype.isnative:
        return value.copy()
    if isinstance(value, tuple | dict):
        structure, leaves = flatten(value)
        return unflatten(structure, map(generated_element, leaves))
    if isinstance(value, bool | int | complex | str | bytes | list | np.ndarray) or hasattr(
        value, "__dlpack__"
    ):
        array = source_array(value)
        return array if array.ndim else array[()]
    return value


def _holds_only_python_values(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_holds_only_python_values, value))
    return not any(hasattr(value, protocol) for protocol in ("__array__", "__dlpack__", "itemsize"))


def _holds_only(kind: type, value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(_holds_only(kind, part) for part in value)
    return isinstance(value, kind)


_CONVERSIONS: dict[type, Callable[[Any], Element]] = {
    bool: np.bool_,
    int: lambda value: np.array(value)[()],
    float: np.float64,
    complex: np.complex128,
    np.ndarray: lambda array: array if array.ndim else array[()],
    tuple: lambda values: tuple([as_element(value) for value in values]),
    list: lambda values: tuple([as_element(value) for value in values]),
    dict: lambda values: {key: as_element(value) for key, value in values.items()},
}
SCALAR_TYPES = frozenset(np.sctypeDict.values())


def as_element(result: object) -> Element:
    """What a map's result stands for: a list is a tuple, and a Python number or 0-d array a NumPy scalar."""
    if type(result) in SCALAR_TYPES:
        return result
    if convert := _CONVERSIONS.get(type(result)):
        return convert(result)
    if isinstance(result, tuple) and hasattr(result, "_fields"):
        return type(result)(*map(as_element, result))
    return result
