"""Chooses how a step's product is multiplied, and how it is divided among the blocks.

The costs are estimates from an H100's specifications. None has been measured.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from kernels._runtime.cuda.launch import ceil_div
from kernels._runtime.errors import BackendUnavailable


class Multiplier(NamedTuple):
    """One of multipliers.cuh."""

    template: str
    element: str
    products_per_cycle: int  # roughly, on one multiprocessor of an H100
    tiles: tuple[tuple[int, int], ...]  # rows and columns


_TENSOR_TILES = ((16, 16), (16, 32), (16, 128), (32, 32), (64, 32), (64, 64), (64, 128), (128, 128))
DOUBLE = Multiplier("OnLanes<double, {}, {}>", "double", 32, ((16, 16), (32, 32)))
FLOAT = Multiplier("OnLanes<float, {}, {}>", "float", 80, ((16, 16), (32, 32), (64, 128)))
THREE_TF32 = Multiplier("OnTensorCores<true, {}, {}>", "float", 180, _TENSOR_TILES)
TF32 = Multiplier("OnTensorCores<false, {}, {}>", "float", 500, _TENSOR_TILES)

# Elsewhere TensorFloat-32 is not three times as fast as float32.
_DATA_CENTRE_GPUS = (80, 90, 100)
_BYTES_PER_CYCLE = 28  # from L2 to one multiprocessor, when all read
_CYCLES_OF_A_JOB = _CYCLES_OF_A_SWAP = 2500
_SPLITS = (1, 2, 4, 8, 16)


def choose_multiplier(dtype: np.dtype, tf32: bool, architecture: int) -> Multiplier:
    if architecture < 70:
        raise BackendUnavailable(
            f"variant='fused' needs a GPU from Volta on, but this one is sm_{architecture}; use 'block'"
        )
    if dtype == np.float64:
        return DOUBLE
    if tf32 and architecture >= 80:
        return TF32
    return THREE_TF32 if architecture in _DATA_CENTRE_GPUS else FLOAT


class Products(NamedTuple):
    """Those of one wave: one for each sweep."""

    sweeps: int
    rows: int
    columns: int
    depth: int


class Tiling(NamedTuple):
    rows: int
    columns: int
    splits: int  # of the depth

    def jobs(self, products: Products) -> int:
        tiles = ceil_div(products.rows, self.rows) * ceil_div(products.columns, self.columns)
        return products.sweeps * tiles * self.splits


@lru_cache(maxsize=1024)
def choose_tiling(multiplier: Multiplier, products: Products, multiprocessors: int) -> Tiling:
    """A large tile loads less for each product. But it makes few jobs, unless they swap sums."""
    item_bytes = 8 if multiplier.element == "double" else 4

    def cycles(tiling: Tiling) -> float:
        rows, columns = min(tiling.rows, products.rows), tiling.columns
        loading = (rows + columns) * item_bytes / _BYTES_PER_CYCLE
        multiplying = tiling.rows * columns / multiplier.products_per_cycle
        job = _CYCLES_OF_A_JOB + max(loading, multiplying) * products.depth / tiling.splits
        if tiling.splits > 1:
            job += _CYCLES_OF_A_SWAP + 2 * rows * columns * item_bytes / _BYTES_PER_CYCLE
        return job * ceil_div(tiling.jobs(products), multiprocessors)

    tilings = (Tiling(*tile, splits) for tile in multiplier.tiles for splits in _SPLITS)
    # Jobs that wait for each other must run at the same time.
    return min(
        (each for each in tilings if each.splits == 1 or each.jobs(products) <= multiprocessors), key=cycles
    )
