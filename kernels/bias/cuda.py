"""The CUDA backend: chooses and launches the kernels in add.cu and grad.cu.

At an H100's bandwidth, 16 MiB take little more than ten microseconds. So plans are kept, by layout.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._runtime import cuda
from .._runtime.arrays import Array
from .._runtime.cuda.launch import PACK_BYTES, THREADS, WARP, Grid, Kernel, c_type, ceil_div, kernel

_ADD, _GRAD = "bias/add.cu", "bias/grad.cu"
_PACKS_PER_THREAD = 4  # `kPacksPerThread` in add.cu
_AXES = np.dtype([("axis", np.int64, (40, 4))])  # `Axes` in add.cu

# Four blocks on each of an H100's multiprocessors. A constant, so that the sum does not depend on the GPU.
_SUMMING_BLOCKS = 512
_FEWEST_PACKS_PER_THREAD = 8  # below this, merging partial sums costs more than making them
_SHORTEST_PLANE = 64  # elements; shorter runs are read as columns of wider rows, to stay coalesced


class _Launch(NamedTuple):
    kernel: Kernel
    blocks: Grid
    sizes: tuple[object, ...]  # the arguments after the arrays


class _Layout:
    """Of an array that has elements, and starts `offset` bytes into a pack. Made by `_layout` alone."""

    def __init__(
        self, name: str, shape: tuple[int, ...], strides: tuple[int, ...], dtype: np.dtype, offset: int
    ) -> None:
        # A misaligned access would end the whole CUDA context.
        if any(each % dtype.itemsize for each in (offset, *strides)):
            raise ValueError(f"{name} is not aligned to its {dtype.itemsize}-byte elements, as a GPU needs")
        self.shape, self.dtype, self.steps = shape, dtype, [stride // dtype.itemsize for stride in strides]
        self.pack_width = 1 if offset else PACK_BYTES // dtype.itemsize
        self.is_contiguous = all(
            shape[axis] == 1 or step == math.prod(shape[axis + 1 :]) for axis, step in enumerate(self.steps)
        )
        spans = [(length - 1) * stride for length, stride in zip(shape, strides, strict=True)]
        # Its bytes, counted from the first element.
        self.start = sum(span for span in spans if span < 0)
        self.end = sum(span for span in spans if span > 0) + dtype.itemsize


_layout = lru_cache(maxsize=1024)(_Layout)


def _locate(name: str, array: Array) -> tuple[int, _Layout]:
    address = array.data.ptr
    return address, _layout(name, array.shape, array.strides, array.dtype, address % PACK_BYTES)


def _may_overlap(address: int, layout: _Layout, other_address: int, other: _Layout) -> bool:
    """`cupy.may_share_memory` would miss two DLPack views of one buffer: to it, each is an allocation."""
    return other.start - layout.end < address - other_address < other.end - layout.start


def bias_add(x: Array, bias: Array, channel_axis: int, out: Array | None) -> Array:
    with x.device:
        if out is None:
            out = cuda.require().empty(x.shape, x.dtype)
        if not x.size:
            return out
        (out_at, of_out), (x_at, of_x) = _locate("out", out), _locate("x", x)
        bias_at, of_bias = _locate("bias", bias)
        if _may_overlap(x_at, of_x, out_at, of_out) and (x_at, of_x.steps) != (out_at, of_out.steps):
            return bias_add(x.copy(), bias, channel_axis, out)
        if not of_bias.is_contiguous or _may_overlap(bias_at, of_bias, out_at, of_out):
            return bias_add(x, bias.copy(), channel_axis, out)
        add, blocks, sizes = _plan_add(of_x, of_bias, of_out, channel_axis)
        add(blocks, x, bias, out, *sizes)
    return out


@lru_cache(maxsize=256)
def _plan_add(x: _Layout, bias: _Layout, out: _Layout, channel_axis: int) -> _Launch:
    size, element = math.prod(x.shape), c_type(x.dtype)
    if x.is_contiguous and out.is_contiguous:
        _, channels, inner = _around(x.shape, channel_axis)
        width = min(x.pack_width, out.pack_width)
        packed_bias = inner == 1 and channels % width == 0 and bias.pack_width == width > 1
        add = kernel(_ADD, "add_contiguous", element, width, "true" if packed_bias else "false")
        return _Launch(add, ceil_div(size, THREADS * _PACKS_PER_THREAD * width), (size, channels, inner))
    long_axes = [axis for axis, length in enumerate(x.shape) if length > 1]
    long_axes.sort(key=lambda axis: abs(out.steps[axis]))  # neighbouring threads store side by side
    axes = np.zeros(1, _AXES)
    for row, axis in zip(axes["axis"][0], long_axes, strict=False):
        row[:] = x.shape[axis], x.steps[axis], axis == channel_axis, out.steps[axis]
    return _Launch(
        kernel(_ADD, "add_strided", element), ceil_div(size, THREADS), (size, len(long_axes), axes)
    )


def bias_add_grad(dy: Array, channel_axis: int) -> Array:
    cupy = cuda.require()
    with dy.device:
        if not dy.size:
            return cupy.zeros(dy.shape[channel_axis], dy.dtype)
        _, layout = _locate("dy", dy)
        if not layout.is_contiguous:
            return bias_add_grad(dy.copy(), channel_axis)
        parts, words, total = _plan_gradient(layout, channel_axis)
        partials = cupy.empty(words, np.float64)
        parts.kernel(parts.blocks, dy, partials, *parts.sizes)
        out = cupy.empty(layout.shape[channel_axis], layout.dtype)
        total.kernel(total.blocks, partials, out, *total.sizes)
    return out


@lru_cache(maxsize=256)
def _plan_gradient(dy: _Layout, channel_axis: int) -> tuple[_Launch, int, _Launch]:
    """The launch that makes partial sums, the 8-byte words that those take, and the one that totals them."""
    (outer, channels, inner), element = _around(dy.shape, channel_axis), c_type(dy.dtype)
    # Read as columns, each position has partial sums of its own, which only pays over many rows.
    if inner == 1 or inner < _SHORTEST_PLANE <= outer:
        columns = channels * inner
        width = 1 if columns % dy.pack_width else dy.pack_width
        lanes = min(columns // width, WARP)
        tiles = ceil_div(columns // width, lanes)
        shares = _shares(tiles, packs_per_thread=outer // (THREADS // lanes))
        parts = _Launch(
            kernel(_GRAD, "sum_columns", element, width), (tiles, shares), (outer, columns, lanes)
        )
        count = inner * shares
    else:
        width = 1 if inner % dy.pack_width else dy.pack_width
        count = _shares(channels, packs_per_thread=outer * inner // (width * THREADS))
        parts = _Launch(kernel(_GRAD, "sum_planes", element, width), (channels, count), (outer, inner))
    total = _Launch(
        kernel(_GRAD, "total_partials", element), ceil_div(channels, THREADS // WARP), (channels, count)
    )
    return parts, channels * count * (2 if dy.dtype == np.float64 else 1), total


def _shares(tiles: int, packs_per_thread: int) -> int:
    """Among how many blocks to divide each tile, given a thread's work if it were not divided."""
    return max(1, min(_SUMMING_BLOCKS // tiles, packs_per_thread // _FEWEST_PACKS_PER_THREAD))


def _around(shape: tuple[int, ...], axis: int) -> tuple[int, int, int]:
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
