"""What passes between the `LSTM` class and a backend.

A backend is a module of this package (reference.py, native.py, cuda.py) with three functions:

    cell_forward, cell_backward   the `block` variant's kernels, as defined in equations.py
    run(problem, keep)            the `fused` variant; returns `(Outputs, Backward if keep else None)`

Arguments arrive checked, C-contiguous, aligned, of one dtype (float32 or float64) and on one device, and a
backend never writes to them. Steps, batch and sizes are all at least 1. Results are fresh arrays.

A `Backward` may be called late, more than once, and after other runs. By then the caller may have changed the
inputs, weights or outputs in place, so it holds its own copy of whatever it needs of them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from kernels._runtime.arrays import Array


class Weights(NamedTuple):
    """One direction of one layer, or its gradient. The gate blocks are input, forget, candidate, output."""

    input: Array  # [4 * units, inputs]
    recurrent: Array  # [4 * units, units]
    bias: Array  # [4 * units], the sum of PyTorch's two
    peephole: Array | None  # [3, units], to the input, forget and output gates


class Problem(NamedTuple):
    x: Array  # [steps, batch, inputs]; anything, NaN included, past a row's length
    h0: Array  # [layers * directions, batch, units]
    c0: Array
    lengths: np.ndarray | None  # [batch] int64 in 0..steps, on the host, a private copy; None if all are full
    weights: list[Weights]  # indexed by layer * directions + direction
    directions: int
    cell_clip: float  # 0 for none
    tf32: bool = False  # whether products on a GPU may round their factors to TensorFloat-32


class Outputs(NamedTuple):
    """The results of a run, or the gradients that arrive at them."""

    y: Array  # [steps, batch, directions * units]; past a row's length it is zero, and its gradient ignored
    hn: Array  # [layers * directions, batch, units]
    cn: Array


class Gradients(NamedTuple):
    x: Array
    h0: Array
    c0: Array
    weights: list[Weights]


Backward = Callable[[Outputs], Gradients]
