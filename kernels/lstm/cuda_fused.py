"""The `fused` variant on a GPU.

Layers run in groups: both directions of one layer, or a stack of one-way layers in a wavefront. A group's
first input product and all weight gradients are large cuBLAS products; the rest is wavefront.cu.
"""

from dataclasses import dataclass

import numpy as np

from kernels._rnn import stack
from kernels._rnn.interface import Arrays, Backward, Outputs, Problem, Weights
from kernels._runtime import cuda
from kernels._runtime.arrays import Array
from kernels._runtime.cuda import blas
from kernels._runtime.cuda.launch import PACK_BYTES

from .cuda_plan import MOST_SWEEPS, Shape, run_waves
from .equations import name_gradients, peephole_gradient, stacked_peepholes, summed_bias


def run(problem: Problem, keep: bool) -> tuple[Outputs, Backward | None]:
    blas.require()
    (steps, batch, _), architecture = problem.x.shape, problem.architecture
    with problem.x.device:
        lengths = None if problem.lengths is None else cuda.require().asarray(problem.lengths)
        problem = problem._replace(x=problem.x.copy()) if keep else problem
    slots = steps + 1 if keep else 2
    shape = Shape(
        steps, batch, architecture.hidden_size, architecture.directions, slots, lengths, problem.cell_clip
    )
    return stack.run(problem, keep, lambda weights: _Group(weights, shape, keep, problem.tf32), MOST_SWEEPS)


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


class _Group:
    """A `stack.Group`."""

    def __init__(self, weights: list[Weights], shape: Shape, keep: bool, tf32: bool) -> None:
        self.cupy, self.weights, self.shape, self.keep, self.tf32 = cuda.require(), weights, shape, keep, tf32
        self.sweeps: list[_Sweep] = []

    def forward(self, x: Array, state: Arrays) -> tuple[Array, Arrays]:
        (steps, batch, units, directions, slots, *_), count = self.shape, len(self.weights)
        y = self.cupy.empty((steps, batch, directions * units), x.dtype)
        h, c = self.cupy.empty((2, count, slots, batch, units), x.dtype)
        # The sweeps of each direction are copied together: a launch costs more than these few bytes.
        ends = [
            (slice(d, None, directions), d * steps % slots, (1 - d) * steps % slots)
            for d in range(directions)
        ]
        for members, first, _ in ends:
            h[members, first], c[members, first] = state[0][members], state[1][members]

        sweeps = []
        for i, weights in enumerate(self.weights):
            reads_x = directions == 2 or i == 0
            gates: Array = (
                self.cupy.empty((steps, batch, 4 * units), x.dtype) if reads_x or self.keep else None
            )
            sweep = {"gates": gates, "h": h[i], "c": c[i], "recurrent": _pack_aligned(weights["weight_hh"])}
            sweep |= {"bias": summed_bias(weights), "peephole": stacked_peepholes(weights)}
            if reads_x:
                blas.matmul(_rows(x), weights["weight_ih"].T, _rows(gates), tf32=self.tf32)
            else:
                sweep |= {"neighbour": h[i - 1], "neighbour_weights": _pack_aligned(weights["weight_ih"])}
            if directions == 2 or i == count - 1:
                sweep["y"] = y[:, :, i % directions * units :]
            sweeps.append(sweep)
        run_waves(self.shape, sweeps, backward=False)

        hn, cn = map(self.cupy.empty_like, state)
        for members, _, last in ends:
            hn[members], cn[members] = h[members, last], c[members, last]
        if self.keep:
            for i, (sweep, weights) in enumerate(zip(sweeps, self.weights, strict=True)):
                inputs = h[i - 1, 1:] if "neighbour" in sweep else x
                transposed = weights["weight_ih"].T.copy(), weights["weight_hh"].T.copy()
                self.sweeps.append(_Sweep(inputs, sweep["gates"], h[i], c[i], *transposed, sweep["peephole"]))
        return y, (hn, cn)

    def backward(self, dy: Array, dstate: Arrays) -> tuple[Array, Arrays, list[Weights]]:
        units, directions, group = self.shape.units, self.shape.directions, range(len(self.sweeps))
        dh, dc = (part.copy() for part in dstate)
        dz = [self.cupy.empty_like(kept.gates) for kept in self.sweeps]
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

        dx = self.cupy.empty_like(self.sweeps[0].x)
        for k in range(directions):
            weights = self.sweeps[k].input_transposed.T
            blas.matmul(_rows(dz[k]), weights, _rows(dx), accumulate=k > 0, tf32=self.tf32)
        dweights = [self._weight_gradients(self.sweeps[k], _rows(dz[k]), k % directions == 1) for k in group]
        return dx, (dh, dc), dweights

    def _weight_gradients(self, sweep: _Sweep, dz: Array, reverse: bool) -> Weights:
        before, after = (slice(1, None), slice(-1)) if reverse else (slice(-1), slice(1, None))
        products = []
        for inputs in map(self._live_rows, (sweep.x, sweep.h[before])):
            products.append(self.cupy.empty((dz.shape[1], inputs.shape[1]), dz.dtype))
            blas.matmul(dz.T, inputs, products[-1], tf32=self.tf32)
        dpeephole = None
        if sweep.peephole is not None:
            dpeephole = peephole_gradient(dz, *map(self._live_rows, (sweep.c[before], sweep.c[after])))
        dbias = self.cupy.empty((1, dz.shape[1]), dz.dtype)
        blas.matmul(self.cupy.ones((1, len(dz)), dz.dtype), dz, dbias)
        return name_gradients(products[0], products[1], dbias[0], dpeephole)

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
