"""Brings arrays of any layout to the form that the C++ kernels take: dense, in this machine's byte order."""

import math

import numpy as np

from .._runtime.arrays import pooled_empty
from .._runtime.native import extension

_KERNELS = extension("bias")


def bias_add(x: np.ndarray, bias: np.ndarray, channel_axis: int, out: np.ndarray | None) -> np.ndarray:
    order = _memory_order(x if out is None else out)
    if order is None:
        return _add(x, bias, channel_axis, out)
    result = _add(
        x.transpose(order), bias, order.index(channel_axis), None if out is None else out.transpose(order)
    )
    return result.transpose(np.argsort(order)) if out is None else out


def bias_add_grad(dy: np.ndarray, channel_axis: int) -> np.ndarray:
    if order := _memory_order(dy):
        dy, channel_axis = dy.transpose(order), order.index(channel_axis)
    if not _is_dense(dy):
        dy = _dense_copy(dy)
    sums = np.empty(dy.shape[channel_axis], dy.dtype)
    _KERNELS.gradient(dy, sums, dy.dtype.kind == "f", dy.itemsize, *_extents(dy, channel_axis))
    return sums


def _add(x: np.ndarray, bias: np.ndarray, channel_axis: int, out: np.ndarray | None) -> np.ndarray:
    if out is None:
        target = _dense_like(x)
    elif out.flags.c_contiguous:
        target = out if out.dtype.isnative else out.view(out.dtype.newbyteorder())
    else:
        np.copyto(out, _add(x, bias, channel_axis, None))
        return out

    if not _is_dense(bias) or (out is not None and np.may_share_memory(bias, out)):
        bias = _dense_copy(bias)
    if not _is_dense(x):
        np.copyto(target, x)
        x = target
    _KERNELS.add(x, bias, target, x.dtype.kind == "f", x.itemsize, *_extents(x, channel_axis))
    if out is None or target is out:
        return target
    target.byteswap(inplace=True)
    return out


def _memory_order(array: np.ndarray) -> list[int] | None:
    """The axes from slowest to fastest, if `array` is a transposed view of contiguous memory."""
    if array.flags.c_contiguous:
        return None
    order = sorted(range(array.ndim), key=lambda axis: -array.strides[axis])
    return order if array.transpose(order).flags.c_contiguous else None


def _is_dense(array: np.ndarray) -> bool:
    return array.flags.c_contiguous and array.dtype.isnative


def _dense_like(array: np.ndarray) -> np.ndarray:
    return pooled_empty(array.shape, array.dtype if array.dtype.isnative else array.dtype.newbyteorder())


def _dense_copy(array: np.ndarray) -> np.ndarray:
    copy = _dense_like(array)
    np.copyto(copy, array)
    return copy


def _extents(array: np.ndarray, channel_axis: int) -> tuple[int, int, int]:
    shape = array.shape
    return math.prod(shape[:channel_axis]), shape[channel_axis], math.prod(shape[channel_axis + 1 :])
