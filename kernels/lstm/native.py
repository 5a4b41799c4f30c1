"""The CPU backend: allocates the results and calls the C++ kernels."""

from types import ModuleType

import numpy as np

from kernels._runtime.arrays import Array, pooled_empty
from kernels._runtime.native import extension

from .interface import Backward, Gradients, Outputs, Problem, Weights


def cell_forward(
    z: Array, bias: Array, c: Array, peephole: Array | None, cell_clip: float
) -> tuple[Array, Array, Array]:
    results = _empty_like(z), _empty_like(c), _empty_like(c)
    _kernels(c.dtype).cell_forward(*c.shape, peephole, cell_clip, (z, bias, c), results)
    return results


def cell_backward(
    gates: Array, c: Array, new_c: Array, dh: Array, dc: Array, peephole: Array | None, cell_clip: float
) -> tuple[Array, Array]:
    results = _empty_like(gates), _empty_like(c)
    _kernels(c.dtype).cell_backward(*c.shape, peephole, cell_clip, (gates, c, dh, dc), results)
    return results


def run(problem: Problem, keep: bool) -> tuple[Outputs, Backward | None]:
    x, h0, c0, lengths, weights, directions, cell_clip, _ = problem
    (steps, batch, inputs), (sweeps, _, units), dtype = x.shape, h0.shape, x.dtype
    y = pooled_empty((steps, batch, directions * units), dtype)
    outputs = Outputs(y, _empty_like(h0), _empty_like(c0))
    sizes = (steps, batch, inputs, units, sweeps // directions, directions)
    forward = _kernels(dtype).run(sizes, (x, h0, c0), lengths, weights, cell_clip, outputs, keep)
    if not keep:
        return outputs, None
    shapes = [[None if array is None else array.shape for array in sweep] for sweep in weights]

    def backward(upstream: Outputs) -> Gradients:
        din = pooled_empty((steps, batch, inputs), dtype), _empty_like(upstream.hn), _empty_like(upstream.cn)
        dweights = [
            Weights._make(shape and pooled_empty(shape, dtype) for shape in sweep) for sweep in shapes
        ]
        forward.backward(weights, upstream, din, dweights)
        return Gradients(*din, dweights)

    return outputs, backward


def _kernels(dtype: np.dtype) -> ModuleType:
    module = extension("lstm")
    return module.float32 if dtype.itemsize == 4 else module.float64


def _empty_like(array: Array) -> Array:
    return pooled_empty(array.shape, array.dtype)
