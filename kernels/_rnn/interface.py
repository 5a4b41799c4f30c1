"""What passes between a network and a backend.

A backend is a module of a cell's package (reference.py, native.py, cuda.py) with three functions:

    cell_forward, cell_backward   the `block` variant's kernels, as defined in that package's equations.py
    run(problem, keep)            the `fused` variant; returns `(Outputs, Backward if keep else None)`

Arguments arrive checked, aligned, of one dtype (float32 or float64) and on one device, and a backend never
writes to them. All are C-contiguous, but for the first two axes of a sequence on the host. Steps, batch and
sizes are all at least 1. Results are fresh arrays.

A `Backward` may be called late, more than once, and after other runs. By then the caller may have changed the
inputs, outputs, biases or peepholes in place, so it holds its own copy of whatever it needs of those. It
copies the weight matrices too or else, as the native engine does, raises a `RuntimeError` if they changed.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from kernels._runtime.arrays import Array

from .parameters import Architecture

Arrays: TypeAlias = tuple[Array, ...]
Weights: TypeAlias = dict[str, Array]  # of one sweep, or their gradients, under names such as "weight_ih"

# As users write it: h for a cell with one state, else the tuple (h, c).
# Each is [layers * directions, batch, size]. Going in, None stands for zeros, as the whole or as a part.
State: TypeAlias = Any


class Problem(NamedTuple):
    architecture: Architecture
    params: list[Array]  # in the order of `architecture.shapes()`
    x: Array  # [steps, batch, inputs]; anything, NaN included, past a row's length
    state: State
    lengths: np.ndarray | None  # [batch] int64 in 0..steps, on the host, a private copy; None if all are full
    cell_clip: float  # 0 for none
    precision: str | None  # "bfloat16" if products on the CPU may round their factors to that
    tf32: bool  # whether products on a GPU may round their factors to TensorFloat-32
    openmp_threads: int  # above 0, native code runs on so many threads lent by `native.borrow_openmp`


# y [steps, batch, outputs], which is zero past a row's length, and the final state.
Outputs: TypeAlias = tuple[Array, State]


class Wanted(NamedTuple):
    """A backend may leave the others out."""

    x: bool = True
    state: bool = True
    params: bool = True


# From the gradients of y, which is ignored past a row's length, and of the final state, to those of x, the
# initial state and the parameters.
Backward: TypeAlias = Callable[[Array, State, Wanted], tuple[Array, State, list[Array]]]


def parts_of(state: State, count: int) -> Arrays:
    return (state,) if count == 1 else tuple(state or (None,) * count)


def state_from(parts: Arrays) -> State:
    return parts[0] if len(parts) == 1 else parts
