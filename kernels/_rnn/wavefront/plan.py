"""Describes a group of sweeps to the kernel in waves.cu, and launches it."""

import struct
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from kernels._runtime import cuda
from kernels._runtime.arrays import Array
from kernels._runtime.cuda.launch import PACK_BYTES, WARP, Kernel, c_type, ceil_div, kernel

from ..parameters import Cell
from .tiles import Multiplier, Products, choose_multiplier, choose_tiling

MOST_SWEEPS = 8
GATES = 4  # `kGates` in gates.cuh


class Shape(NamedTuple):
    """What all groups of a call share."""

    cell: Cell
    steps: int
    batch: int
    units: int
    directions: int
    keeps: bool
    lengths: Array | None  # on the device
    clip: float
    tf32: bool


class SweepWeights(NamedTuple):
    input: Array | None
    recurrent: Array
    input_bias: Array | None
    recurrent_bias: Array | None
    vectors: Array | None


class Signals(NamedTuple):
    """As in `Plan` in steps.cuh."""

    y: Array
    gates: Array
    states: Array
    given: Sequence[Array]
    results: Sequence[Array]
    dz: Sequence[Array] = ()  # backward only


_PLAN = struct.Struct(f"{7 + 3 + 3 + 3 * 2 + MOST_SWEEPS * len(SweepWeights._fields)}qd")
_MATRICES = struct.Struct(f"{2 * MOST_SWEEPS}q")


def run_waves(shape: Shape, weights: Sequence[SweepWeights], signals: Signals) -> None:
    """Run both directions of one layer side by side, or else a stack of layers in a wavefront."""
    cupy, dtype, device = cuda.require(), signals.y.dtype, signals.y.device
    sweeps, is_backward = len(weights), bool(signals.dz)
    terms = 2 if sweeps > shape.directions else 1
    columns, depth = (1, shape.cell.gates) if is_backward else (GATES, 1)
    products = Products(sweeps, shape.batch, columns * shape.units, terms * depth * shape.units)
    multiprocessors = device.attributes["MultiProcessorCount"]
    multiplier = choose_multiplier(dtype, shape.tf32, int(device.compute_capability))
    tiling = choose_tiling(multiplier, products, multiprocessors)
    jobs = tiling.jobs(products)

    arrivals = cupy.zeros(1 + multiprocessors, np.uint32)
    partials = cupy.empty((jobs, tiling.rows, tiling.columns), dtype) if tiling.splits > 1 else None
    sizes = shape.steps, shape.batch, shape.units, sweeps, shape.directions, shape.keeps, tiling.splits
    words = [*sizes, *_addresses((shape.lengths, arrivals, partials, *signals[:3]))]
    for pair in signals[3:]:
        words += _addresses(pair, 2)
    words += _addresses(
        [array for each in weights for array in each], MOST_SWEEPS * len(SweepWeights._fields)
    )
    whole_packs = shape.units * dtype.itemsize % PACK_BYTES == 0
    waves = waves_kernel(shape.cell.family, is_backward, multiplier, tiling.rows, tiling.columns, whole_packs)
    waves.run_together(min(jobs, multiprocessors), _record(_PLAN, *words, shape.clip))


@cache
def waves_kernel(
    family: str, is_backward: bool, multiplier: Multiplier, rows: int, columns: int, whole_packs: bool
) -> Kernel:
    step = f"{'Backward' if is_backward else 'Forward'}<Cell<{multiplier.element}>>"
    source = f'#include "{family}/cell.cuh"\n#include "_rnn/wavefront/waves.cu"\n'
    return Kernel(
        source, f"run_waves<{step}, {multiplier.template.format(rows, columns)}, {int(whole_packs)}>"
    )


def transposed(matrices: Sequence[Array]) -> Array:
    """Copies of matrices of one shape, as one array."""
    (rows, columns), dtype = matrices[0].shape, matrices[0].dtype
    out = cuda.require().empty((len(matrices), columns, rows), dtype)
    addresses = _record(_MATRICES, *_addresses(matrices, 2 * MOST_SWEEPS))
    blocks = ceil_div(rows, WARP), ceil_div(columns, WARP), len(matrices)
    kernel("_rnn/wavefront/transpose.cu", "transpose", c_type(dtype))(blocks, addresses, out, rows, columns)
    return out


def _addresses(arrays: Sequence[Array | None], room: int = 0) -> list[int]:
    return [0 if array is None else array.data.ptr for array in arrays] + [0] * (room - len(arrays))


def _record(layout: struct.Struct, *values: float) -> np.ndarray:
    return np.frombuffer(layout.pack(*values), f"V{layout.size}")
