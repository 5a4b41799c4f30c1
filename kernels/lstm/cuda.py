"""The CUDA backend: launches the `block` variant's kernels in cell.cu. `fused` is a wavefront."""

import sys

from kernels._rnn import stepwise, wavefront
from kernels._rnn.interface import Backward, Outputs, Problem
from kernels._runtime import cuda
from kernels._runtime.arrays import Array
from kernels._runtime.cuda.launch import THREADS, c_type, ceil_div, kernel

from .equations import peephole_gradient


def run(problem: Problem, keep: bool) -> tuple[Outputs, Backward | None]:
    if problem.architecture.proj_size:  # the wavefront has no place for a projection
        return stepwise.run(problem, keep, sys.modules[__name__])
    return wavefront.run(problem, keep, peephole_gradient)


def cell_forward(
    z: Array, bias: Array, c: Array, peephole: Array | None, cell_clip: float
) -> tuple[Array, Array, Array]:
    gates, new_c, new_h = _launch("cell_forward", (z, bias, c, peephole), (z, c, c), cell_clip)
    return gates, new_c, new_h


def cell_backward(
    gates: Array, c: Array, new_c: Array, dh: Array, dc: Array, peephole: Array | None, cell_clip: float
) -> tuple[Array, Array]:
    dz, old_dc = _launch("cell_backward", (gates, c, new_c, dh, dc, peephole), (gates, c), cell_clip)
    return dz, old_dc


def _launch(name: str, inputs: tuple[Array, ...], like: tuple[Array, ...], cell_clip: float) -> list[Array]:
    """Returns results shaped as `like`, the last of which is [batch, units]."""
    cupy, state = cuda.require(), like[-1]
    with state.device:
        contiguous = [None if array is None else cupy.ascontiguousarray(array) for array in inputs]
        results = [cupy.empty(array.shape, array.dtype) for array in like]
        launch = kernel("lstm/cell.cu", name, c_type(state.dtype))
        sizes = state.size, state.shape[1]
        launch(ceil_div(state.size, THREADS), *contiguous, *results, *sizes, float(cell_clip))
    return results
