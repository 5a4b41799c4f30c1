"""Bias add and its gradient."""

from typing import Literal

import numpy as np

from .._runtime.arrays import Array, as_array, check_same_device, is_device
from .._runtime.backends import Backends
from .._runtime.native import extension

DataFormat = Literal["NHWC", "NCHW"]

_BACKENDS = Backends(__package__)
_FORMATS = ("NHWC", "NCHW")
_NATIVE = (None, "native")
_ndarray = np.ndarray
_TYPE_CODES = frozenset("efd" + np.typecodes["AllInteger"])
_USER_DEFINED = 2  # such a dtype may borrow a built-in one's code


def bias_add(
    x: Array,
    bias: Array,
    *,
    data_format: DataFormat = "NHWC",
    out: Array | None = None,
    backend: str | None = None,
) -> Array:
    """Add `bias[c]` to every element of `x` in channel `c`.

    The channels are the last axis for "NHWC" and axis 1 for "NCHW". Integers wrap. `out` may be `x`
    itself, or overlap either input.
    """
    # The checks below take longer than a small add. The native op runs what is valid as it stands.
    if type(x) is _ndarray and backend in _NATIVE and data_format in _FORMATS:
        result = extension("bias").add(x, bias, data_format == "NCHW", out)
        if result is not None:
            return result
    x, bias = as_array("x", x), as_array("bias", bias)
    axis = _channel_axis("x", x, data_format)
    if bias.shape != (x.shape[axis],):
        raise ValueError(
            f"bias has shape {bias.shape}, but x of shape {x.shape} in {data_format} needs {(x.shape[axis],)}"
        )
    _check_dtype("bias", bias, x)
    if out is not None:
        out = _checked_output(out, x)
    check_same_device(x=x, bias=bias, out=out)
    return _BACKENDS.select(backend, like=x).bias_add(x, bias, axis, out)


def bias_add_grad(dy: Array, *, data_format: DataFormat = "NHWC", backend: str | None = None) -> Array:
    """Sum `dy` over every axis but the channels: the gradient of `bias_add` with respect to `bias`.

    A float result is within 4 epsilons of the exact sum, relative to the channel's sum of magnitudes,
    and its bits do not depend on the thread count. Integers wrap.
    """
    if type(dy) is _ndarray and backend in _NATIVE and data_format in _FORMATS:
        sums = extension("bias").gradient(dy, data_format == "NCHW")
        if sums is not None:
            return sums
    dy = as_array("dy", dy)
    axis = _channel_axis("dy", dy, data_format)
    return _BACKENDS.select(backend, like=dy).bias_add_grad(dy, axis)


def _channel_axis(name: str, array: Array, data_format: str) -> int:
    if data_format not in _FORMATS:
        raise ValueError(f"data_format is {data_format!r}, but it must be 'NHWC' or 'NCHW'")
    if array.ndim < 2:
        raise ValueError(f"{name} has shape {array.shape} (rank {array.ndim}), but it needs rank 2 or more")
    if array.dtype.char not in _TYPE_CODES or array.dtype.isbuiltin == _USER_DEFINED:
        raise TypeError(
            f"{name} has dtype {array.dtype}, but it must be float16, float32, float64 or an integer type"
        )
    return array.ndim - 1 if data_format == "NHWC" else 1


def _check_dtype(name: str, array: Array, x: Array) -> None:
    if array.dtype != x.dtype and not np.can_cast(array.dtype, x.dtype, "equiv"):  # byte order may differ
        raise TypeError(f"{name} has dtype {array.dtype}, but x has dtype {x.dtype}")


def _checked_output(out: object, x: Array) -> Array:
    if not hasattr(out, "__dlpack__"):
        raise TypeError(f"out is a {type(out).__name__}, but it must be an array")
    array = as_array("out", out)
    if array.shape != x.shape:
        raise ValueError(f"out has shape {array.shape}, but x has shape {x.shape}")
    _check_dtype("out", array, x)
    if not array.flags.c_contiguous and any(
        stride == 0 and length > 1 for stride, length in zip(array.strides, array.shape, strict=True)
    ):
        raise ValueError(f"out has strides {array.strides}, so its elements share memory; they must not")
    if not is_device(array) and not array.flags.writeable:
        raise ValueError("out is read-only, but it must be writable")
    return array
