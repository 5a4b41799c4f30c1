"""Checks the arguments of a network once for all backends, and puts them in the form that backends take."""

import numbers
import operator
from typing import Any

import numpy as np
import numpy.typing as npt

from kernels._runtime.arrays import Array, as_array, check_same_device, copy_of, is_device


def checked_size(name: str, value: int, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} is {value!r}, but it must be an integer")
    if value < least:
        raise ValueError(f"{name} is {value}, but it must be at least {least}")
    return operator.index(value)


def checked_dtype(dtype: npt.DTypeLike) -> np.dtype:
    resolved = np.dtype(dtype).newbyteorder("=")
    if dtype is None or resolved not in (np.float32, np.float64):
        raise TypeError(f"dtype is {dtype}, but it must be float32 or float64")
    return resolved


def checked_cell_clip(cell_clip: float | None, dtype: np.dtype) -> float:
    """The limit as `dtype` holds it, or 0 for none."""
    if cell_clip is None:
        return 0.0
    if not cell_clip >= float(np.finfo(dtype).tiny):
        raise ValueError(f"cell_clip is {cell_clip}, but it must be positive, or None for no clip")
    return float(dtype.type(min(cell_clip, float(np.finfo(dtype).max))))


def checked_array(name: str, value: object, shape: tuple[int, ...], dtype: np.dtype, x: Array) -> Array:
    """`value` as an array, which must have this shape and dtype and live where `x` does."""
    array = as_array(name, value)
    check_same_device(x=x, **{name: array})
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but it must be {shape}")
    check_array_dtype(name, array, dtype)
    return array


def check_array_dtype(name: str, array: Array, dtype: np.dtype) -> None:
    if array.dtype.type is not dtype.type:
        raise TypeError(f"{name} has dtype {array.dtype}, but the network's is {dtype}")


def checked_lengths(lengths: Any, steps: int, batch: int) -> np.ndarray | None:
    if lengths is None:
        return None
    array = as_array("lengths", lengths)
    if is_device(array):
        raise ValueError("lengths is on a GPU, but it must be on the host, where the steps are planned")
    if array.shape != (batch,):
        raise ValueError(f"lengths has shape {array.shape}, but the batch needs {(batch,)}")
    if batch and array.dtype.kind not in "iu":
        raise TypeError(f"lengths has dtype {array.dtype}, but it must hold integers")
    if (wrong := np.flatnonzero((array < 0) | (array > steps))).size:
        raise ValueError(f"lengths[{wrong[0]}] is {array[wrong[0]]}, but x has room for 0 to {steps} steps")
    return None if (array == steps).all() else array.astype(np.int64)


def dense(array: Array) -> Array:
    """`array` in C order, aligned and in the machine's byte order; copied only if it is not."""
    if is_device(array):
        return array if array.flags.c_contiguous else copy_of(array)
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array
    return np.array(array, array.dtype.type, order="C")


def dense_rows(sequence: Array) -> Array:
    """As `dense`, but on the host only the last axis has to be contiguous."""
    if is_device(sequence) or sequence.strides[-1] != sequence.itemsize:
        return dense(sequence)
    return sequence if sequence.flags.aligned and sequence.dtype.isnative else dense(sequence)
