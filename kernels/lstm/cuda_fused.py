"""The `fused` variant on a GPU.

Layers run in groups: both directions of one layer, or a stack of one-way layers in a wavefront. A group's
first input product and all weight gradients are large cuBLAS products; the rest is wavefront.cu.
"""

from dataclasses import dataclass

import numpy as np

from kernels._runtime import cuda
from kernels._runtime.arrays import Array
from kernels._runtime.cuda import blas
from kernels._runtime.cuda.launch import PACK_BYTES
from kernels.bias.cuda import bias_add_grad

from .cuda_plan import MOST_SWEEPS, Shape, run_waves
from .equations import peephole_gradient
from .interface import Backward, Gradients, Outputs, Problem, Weights


def run(problem: Problem, keep: bool) -> tuple[Outputs, Backward | None]:
    blas.require()
    device = problem.x.device
    with device:
        stack = _Stack(problem, keep)
        outputs = stack.forward(problem)

    def backward(upstream: Outputs) -> Gradients:
        with device:
            return stack.backward(upstream)

    return outputs, backward if keep else None


@dataclass
class _Sweep:
    """What the backward pass needs of one direction of one layer; all are its own copies."""

    x: Array  # [steps, batch, inputs]
    gates: Array
    h: Array  # [steps + 1, batch, units]
    c: Array
    input_transposed: Array
    recurrent_transposed: Array
    peephole: Array | None


class _Stack:
    def __init__(self, problem: Problem, keep: bool) -> None:
        self.cupy, self.keep, self.tf32 = cuda.require(), keep, problem.tf32
        steps, batch, _ = problem.x.shape
        count, _, units = problem.h0.shape
        lengths = None if problem.lengths is None else self.cupy.asarray(problem.lengths)
        slots = steps + 1 if keep else 2
        self.shape = Shape(steps, batch, units, problem.directions, slots, lengths, problem.cell_clip)
        size = MOST_SWEEPS if problem.directions == 1 else 2
        self.groups = [range(first, min(first + size, count)) for first in range(0, count, size)]
        self.sweeps: list[_Sweep] = []

    def forward(self, problem: Problem) -> Outputs:
        y = problem.x.copy() if self.keep else problem.x
        hn, cn = self.cupy.empty_like(problem.h0), self.cupy.empty_like(problem.c0)
        for group in self.groups:
            y = self._forward_group(problem, group, y, hn, cn)
        return Outputs(y, hn, cn)

    def _forward_group(self, problem: Problem, group: range, x: Array, hn: Array, cn: Array) -> Array:
        steps, batch, units, directions, slots, *_ = self.shape
        y = self.cupy.empty((steps, batch, directions * units), x.dtype)
        h, c = self.cupy.empty((2, len(group), slots, batch, units), x.dtype)
        # The sweeps of each direction are copied together: a launch costs more than these few bytes.
        ends = [
            (slice(d, None, directions), d * steps % slots, (1 - d) * steps % slots)
            for d in range(directions)
        ]
        own = slice(group.start, group.stop)
        for members, first, _ in ends:
            h[members, first], c[members, first] = problem.h0[own][members], problem.c0[own][members]

        sweeps = []
        for i, weights in enumerate(problem.weights[own]):
            reads_x = directions == 2 or i == 0
            gates: Array = (
                self.cupy.empty((steps, batch, 4 * units), x.dtype) if reads_x or self.keep else None
            )
            sweep = {"gates": gates, "h": h[i], "c": c[i], "bias": weights.bias, "peephole": weights.peephole}
            sweep["recurrent"] = _pack_aligned(weights.recurrent)
            if reads_x:
                blas.matmul(_rows(x), weights.input.T, _rows(gates), tf32=self.tf32)
            else:
                sweep |= {"neighbour": h[i - 1], "neighbour_weights": _pack_aligned(weights.input)}
            if directions == 2 or i == len(group) - 1:
                sweep["y"] = y[:, :, i % directions * units :]
            sweeps.append(sweep)
        run_waves(self.shape, sweeps, backward=False)

        for members, _, last in ends:
            hn[own][members], cn[own][members] = h[members, last], c[members, last]
        if self.keep:
            for i, (sweep, weights) in enumerate(zip(sweeps, problem.weights[own], strict=True)):
                inputs = h[i - 1, 1:] if "neighbour" in sweep else x
                peephole = None if weights.peephole is None else weights.peephole.copy()
                transposed = weights.input.T.copy(), weights.recurrent.T.copy()
                self.sweeps.append(_Sweep(inputs, sweep["gates"], h[i], c[i], *transposed, peephole))
        return y

    def backward(self, upstream: Outputs) -> Gradients:
        dy, dh, dc = upstream.y, upstream.hn.copy(), upstream.cn.copy()
        dweights: list[Weights] = []
        for group in reversed(self.groups):
            dy, gradients = self._backward_group(group, dy, dh, dc)
            dweights = gradients + dweights
        return Gradients(dy, dh, dc, dweights)

    def _backward_group(self, group: range, dy: Array, dh: Array, dc: Array) -> tuple[Array, list[Weights]]:
        units, directions = self.shape.units, self.shape.directions
        dz = {k: self.cupy.empty_like(self.sweeps[k].gates) for k in group}
        sweeps = []
        for k in group if directions == 2 else reversed(group):
            kept = self.sweeps[k]
            sweep = {"gates": kept.gates, "c": kept.c, "dz": dz[k], "dh": dh[k], "dc": dc[k]}
            sweep |= {"recurrent": kept.recurrent_transposed, "peephole": kept.peephole}
            if directions == 2 or k == group[-1]:
                sweep["y"] = dy[:, :, k % directions * units :]
            else:
                sweep |= {"neighbour": dz[k + 1], "neighbour_weights": self.sweeps[k + 1].input_transposed}
            sweeps.append(sweep)
        run_waves(self.shape, sweeps, backward=True)

        dx = self.cupy.empty_like(self.sweeps[group[0]].x)
        for k in group[:directions]:
            weights = self.sweeps[k].input_transposed.T
            blas.matmul(_rows(dz[k]), weights, _rows(dx), accumulate=k != group[0], tf32=self.tf32)
        return dx, [self._weight_gradients(self.sweeps[k], _rows(dz[k]), k % directions == 1) for k in group]

    def _weight_gradients(self, sweep: _Sweep, dz: Array, reverse: bool) -> Weights:
        before, after = (slice(1, None), slice(-1)) if reverse else (slice(-1), slice(1, None))
        products = []
        for inputs in map(self._live_rows, (sweep.x, sweep.h[before])):
            products.append(self.cupy.empty((dz.shape[1], inputs.shape[1]), dz.dtype))
            blas.matmul(dz.T, inputs, products[-1], tf32=self.tf32)
        dpeephole = None
        if sweep.peephole is not None:
            dpeephole = peephole_gradient(dz, *map(self._live_rows, (sweep.c[before], sweep.c[after])))
        return Weights(products[0], products[1], bias_add_grad(dz, 1), dpeephole)

    def _live_rows(self, sequence: Array) -> Array:
        """Zero past each row's length. dz is zero there too, but a NaN times zero would still be NaN."""
        if self.shape.lengths is None:
            return _rows(sequence)
        live = self.cupy.arange(len(sequence), dtype=np.int64)[:, None] < self.shape.lengths
        return self.cupy.where(live.reshape(-1, 1), _rows(sequence), sequence.dtype.type(0))


def _rows(sequence: Array) -> Array:
    """A view of a contiguous [steps, batch, size] as [steps * batch, size]."""
    return sequence.reshape(-1, sequence.shape[-1])


def _pack_aligned(matrix: Array) -> Array:
    """Weights that are views of one flat buffer can start anywhere."""
    return matrix.copy() if matrix.data.ptr % PACK_BYTES else matrix
