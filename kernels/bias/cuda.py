"""The CUDA backend: chooses and launches the kernels in add.cu and grad.cu."""

import math

import numpy as np

from .._runtime import cuda
from .._runtime.arrays import Array
from .._runtime.cuda.launch import THREADS, WARP, c_type, ceil_div, check_aligned, kernel, pack_width

_ADD, _GRAD = "bias/add.cu", "bias/grad.cu"
_PACKS_PER_THREAD = 4  # `kPacksPerThread` in add.cu
_AXES = np.dtype([("axis", np.int64, (40, 4))])  # `Axes` in add.cu

# Four blocks on each of an H100's multiprocessors. A constant, so that the sum does not depend on the GPU.
_SUMMING_BLOCKS = 512
_FEWEST_PACKS_PER_THREAD = 8  # below this, merging partial sums costs more than making them
_SHORTEST_PLANE = 64  # elements; shorter runs are read as columns of wider rows, to stay coalesced


def bias_add(x: Array, bias: Array, channel_axis: int, out: Array | None) -> Array:
    cupy = cuda.require()
    with x.device:
        if out is None:
            out = cupy.empty(x.shape, x.dtype)
        elif x.size:
            check_aligned(out=out)
        if not x.size:
            return out
        check_aligned(x=x, bias=bias)
        in_place = x.data.ptr == out.data.ptr and x.strides == out.strides
        if not in_place and _may_overlap(x, out):
            x = x.copy()
        if not bias.flags.c_contiguous or _may_overlap(bias, out):
            bias = bias.copy()
        add = _add_contiguous if x.flags.c_contiguous and out.flags.c_contiguous else _add_strided
        add(x, bias, channel_axis % x.ndim, out)
    return out


def _may_overlap(a: Array, b: Array) -> bool:
    """`cupy.may_share_memory` would miss two DLPack views of one buffer: to it, each is an allocation."""
    (a_start, a_end), (b_start, b_end) = _address_range(a), _address_range(b)
    return a_start < b_end and b_start < a_end


def _address_range(array: Array) -> tuple[int, int]:
    start = end = array.data.ptr
    if array.flags.c_contiguous:
        return start, end + array.nbytes
    for length, stride in zip(array.shape, array.strides, strict=True):
        start += (length - 1) * min(stride, 0)
        end += (length - 1) * max(stride, 0)
    return start, end + array.itemsize


def _add_contiguous(x: Array, bias: Array, channel_axis: int, out: Array) -> None:
    _, channels, inner = _around(x.shape, channel_axis)
    width = pack_width(x, out)
    packed_bias = inner == 1 and channels % width == 0 and pack_width(bias) == width > 1
    launch = kernel(_ADD, "add_contiguous", c_type(x.dtype), width, "true" if packed_bias else "false")
    launch(ceil_div(x.size, THREADS * _PACKS_PER_THREAD * width), x, bias, out, x.size, channels, inner)


def _add_strided(x: Array, bias: Array, channel_axis: int, out: Array) -> None:
    long_axes = [axis for axis in range(x.ndim) if x.shape[axis] > 1]
    long_axes.sort(key=lambda axis: abs(out.strides[axis]))  # neighbouring threads store side by side
    axes = np.zeros(1, _AXES)
    for row, axis in zip(axes["axis"][0], long_axes, strict=False):
        x_stride, out_stride = x.strides[axis] // x.itemsize, out.strides[axis] // x.itemsize
        row[:] = x.shape[axis], x_stride, axis == channel_axis, out_stride
    launch = kernel(_ADD, "add_strided", c_type(x.dtype))
    launch(ceil_div(x.size, THREADS), x, bias, out, x.size, len(long_axes), axes)


def bias_add_grad(dy: Array, channel_axis: int) -> Array:
    cupy = cuda.require()
    outer, channels, inner = _around(dy.shape, channel_axis % dy.ndim)
    with dy.device:
        if not dy.size:
            return cupy.zeros(channels, dy.dtype)
        check_aligned(dy=dy)
        dy = cupy.ascontiguousarray(dy)
        # Read as columns, each position has partial sums of its own, which only pays over many rows.
        if inner == 1 or inner < _SHORTEST_PLANE <= outer:
            partials = _sum_columns(dy, outer, channels * inner)
        else:
            partials = _sum_planes(dy, outer, channels, inner)
        out = cupy.empty(channels, dy.dtype)
        launch = kernel(_GRAD, "total_partials", c_type(dy.dtype))
        launch(ceil_div(channels, THREADS // WARP), partials, out, channels, len(partials) // channels)
    return out


def _sum_columns(dy: Array, rows: int, columns: int) -> Array:
    width = _whole_pack_width(dy, columns)
    lanes = min(columns // width, WARP)
    tiles = ceil_div(columns // width, lanes)
    shares = _shares(tiles, packs_per_thread=rows // (THREADS // lanes))
    partials = _empty_sums(columns * shares, dy.dtype)
    kernel(_GRAD, "sum_columns", c_type(dy.dtype), width)((tiles, shares), dy, partials, rows, columns, lanes)
    return partials


def _sum_planes(dy: Array, outer: int, channels: int, inner: int) -> Array:
    width = _whole_pack_width(dy, inner)
    shares = _shares(channels, packs_per_thread=outer * inner // (width * THREADS))
    partials = _empty_sums(channels * shares, dy.dtype)
    kernel(_GRAD, "sum_planes", c_type(dy.dtype), width)((channels, shares), dy, partials, outer, inner)
    return partials


def _whole_pack_width(dy: Array, run_length: int) -> int:
    width = pack_width(dy)
    return 1 if run_length % width else width


def _shares(tiles: int, packs_per_thread: int) -> int:
    """Among how many blocks to divide each tile, given a thread's work if it were not divided."""
    return max(1, min(_SUMMING_BLOCKS // tiles, packs_per_thread // _FEWEST_PACKS_PER_THREAD))


def _empty_sums(count: int, dtype: np.dtype) -> Array:
    """Room for `count` of `Sum<T>`, which is 16 bytes for float64 and at most 8 otherwise."""
    return cuda.require().empty((count, 2 if dtype == np.float64 else 1), np.float64)


def _around(shape: tuple[int, ...], axis: int) -> tuple[int, int, int]:
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
