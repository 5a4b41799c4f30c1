"""Describes a group of sweeps to the kernels in wavefront.cu, picks their tile, and launches the waves."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from kernels._runtime.arrays import Array
from kernels._runtime.cuda.graph import launch_series
from kernels._runtime.cuda.launch import c_type, ceil_div, kernel

MOST_SWEEPS = 8

_POINTERS = (
    *("recurrent", "peephole", "gates", "c", "neighbour", "neighbour_weights", "y"),
    *("bias", "h", "dz", "dh", "dc"),
)
_SWEEP = np.dtype([(name, np.int64) for name in ("delay", "reverse", *_POINTERS)])
PLAN = np.dtype(
    [
        *((name, np.int64) for name in ("steps", "batch", "units", "y_pitch", "slots", "lengths")),
        ("clip", np.float64),
        ("sweeps", _SWEEP, (MOST_SWEEPS,)),
    ]
)


class Tile(NamedTuple):
    rows: int
    columns: int
    side: int  # of the square of sums that a thread holds


# Largest first. A larger tile loads less for each multiplication, but makes fewer blocks.
TILES = {
    "float": (Tile(64, 128, 8), Tile(64, 32, 8), Tile(32, 32, 4), Tile(16, 16, 4)),
    "double": (Tile(32, 32, 4), Tile(16, 16, 4)),
}


class Shape(NamedTuple):
    steps: int
    batch: int
    units: int
    directions: int
    slots: int
    lengths: Array | None  # on the device
    clip: float


def run_waves(shape: Shape, sweeps: Sequence[Mapping[str, Array | None]], *, backward: bool) -> None:
    """Run both directions of one layer side by side, or else a stack of layers in a wavefront.

    Each of `sweeps` gives the arrays of a `Sweep` by name. A stack comes in the order in which it starts.
    """
    plan = np.zeros(1, PLAN)
    stacked = shape.directions == 1
    for index, arrays in enumerate(sweeps):
        timing = (index, 0) if stacked else (0, index)
        plan["sweeps"][0, index] = (*timing, *(_address(arrays.get(name)) for name in _POINTERS))
    plan["steps"], plan["batch"], plan["units"] = shape.steps, shape.batch, shape.units
    plan["y_pitch"], plan["slots"] = shape.directions * shape.units, shape.slots
    plan["lengths"], plan["clip"] = _address(shape.lengths), shape.clip

    states: Array = sweeps[0]["c"]
    element = c_type(states.dtype)
    columns = shape.units if backward else 4 * shape.units
    multiprocessors = states.device.attributes["MultiProcessorCount"]
    tile = choose_tile(TILES[element], shape.batch, columns, len(sweeps), multiprocessors)
    wave = kernel("lstm/wavefront.cu", "backward_wave" if backward else "forward_wave", element, *tile)
    waves = shape.steps + backward + (len(sweeps) - 1 if stacked else 0)
    launch_series(wave, _grid(tile, shape.batch, columns, len(sweeps)), waves, plan)


def choose_tile(tiles: Sequence[Tile], rows: int, columns: int, sweeps: int, multiprocessors: int) -> Tile:
    """The largest tile that is over half full and still gives most multiprocessors a block."""
    for tile in tiles[:-1]:
        row_tiles, column_tiles, _ = _grid(tile, rows, columns, sweeps)
        if 2 * rows > tile.rows and 4 * row_tiles * column_tiles * sweeps >= 3 * multiprocessors:
            return tile
    return tiles[-1]


def _grid(tile: Tile, rows: int, columns: int, sweeps: int) -> tuple[int, int, int]:
    return ceil_div(rows, tile.rows), ceil_div(columns, tile.columns), sweeps


def _address(array: Array | None) -> int:
    return 0 if array is None else array.data.ptr
