"""The CPU engine, around any cell's native kernels."""

import ctypes
from functools import lru_cache
from typing import Any

import numpy as np

from kernels._runtime.arrays import Array, pooled_empty
from kernels._runtime.native import extension

from .interface import Arrays, Backward, Outputs, Problem, State, Wanted
from .parameters import Architecture

_PRECISIONS = {None: 0, "bfloat16": 1, "int8": 2}  # `Precision` in rnn.h


def run(problem: Problem, keep: bool) -> tuple[Outputs, Backward | None]:
    result = try_run(problem, keep)
    assert result, "the problem has been checked"
    return result


def try_run(problem: Problem, keep: bool) -> tuple[Outputs, Backward | None] | None:
    """As `run`, but only `lengths` need have been checked: it returns None if any array is amiss.

    The engine looks them over in a tenth of the time that Python takes.
    """
    architecture, params, x, state, lengths, cell_clip, precision, _, threads = problem
    result = _stack(architecture, x.itemsize).run(
        params, x, state, lengths, cell_clip, _PRECISIONS[precision], keep, threads
    )
    if not result or not keep:
        return result
    outputs, kept = result

    def backward(dy: Array, dstate: State, wanted: Wanted) -> tuple[Array, State, list[Array]]:
        if gradients := kept.backward(params, dy, dstate, *wanted, threads):
            return gradients
        raise RuntimeError("the weights were reshaped in place between vjp and backward")

    return outputs, backward


def pack(architecture: Architecture, params: list[Array], cell_clip: float, precision: str | None) -> Any:
    """A `Packed` of binding.cpp."""
    return _stack(architecture, params[0].itemsize).freeze(params, cell_clip, _PRECISIONS[precision])


def cell_forward(
    family: str, a: Array, u: Array, c: Array, vectors: Array | None, cell_clip: float
) -> Arrays:
    """`(gates, new_c, new_h)`, as in cell.h. `u` may be one row that stands for all."""
    results = pooled_empty((len(c), 4 * c.shape[1]), c.dtype), _empty_like(c), _empty_like(c)
    _engine(c.itemsize).cell_forward(extension(family).cell, *c.shape, vectors, cell_clip, (a, u, c), results)
    return results


def cell_backward(
    family: str, inputs: Arrays, vectors: Array | None, cell_clip: float, da: Array, du: Array
) -> Array:
    """Takes `(gates, c, dh, dc)` to the old carried state's gradient, and fills `da` and `du`."""
    old_dc = _empty_like(inputs[1])
    arguments = *old_dc.shape, vectors, cell_clip, inputs, (da, du, old_dc)
    _engine(old_dc.itemsize).cell_backward(extension(family).cell, *arguments)
    return old_dc


def borrow_openmp(library_path: str) -> None:
    """Let problems with `openmp_threads` run on the OpenMP that this library uses, if it uses one."""
    library = ctypes.CDLL(library_path)
    names = ("GOMP_parallel", "omp_get_thread_num", "omp_get_num_threads")
    if all(hasattr(library, name) for name in names):
        extension("rnn").lend_openmp(*(ctypes.cast(library[name], ctypes.c_void_p).value for name in names))


@lru_cache(maxsize=256)
def _stack(architecture: Architecture, itemsize: int) -> Any:
    cell, inputs, units, layers, directions, bias, proj_size, vectors = architecture
    sizes = inputs, units, proj_size, layers, directions
    return _engine(itemsize).stack(extension(cell.family).cell, *sizes, bias, len(vectors))


def _engine(itemsize: int) -> Any:
    return extension("rnn").float32 if itemsize == 4 else extension("rnn").float64


def _empty_like(array: Array) -> np.ndarray:
    return pooled_empty(array.shape, array.dtype)
