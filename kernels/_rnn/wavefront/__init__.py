"""The `fused` variant on a GPU, for a cell whose package has a cell.cuh.

Layers run in groups: both directions of one layer, or a stack of one-way layers in a wavefront. A group's
first input product and all weight gradients are large cuBLAS products; the rest is waves.cu.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from kernels._runtime import cuda
from kernels._runtime.arrays import Array
from kernels._runtime.cuda import blas
from kernels._runtime.cuda.launch import PACK_BYTES

from .. import stack
from ..interface import Arrays, Backward, Outputs, Problem, Weights
from .plan import GATES, MOST_SWEEPS, Shape, Signals, SweepWeights, run_waves, transposed

# From dz and the last state before and after each step, as rows, to the gradients of the cell's own vectors.
VectorGradients = Callable[[Array, Array, Array], Array]


def run(
    problem: Problem, keep: bool, vector_gradients: VectorGradients | None = None
) -> tuple[Outputs, Backward | None]:
    blas.require()
    (steps, batch, _), architecture = problem.x.shape, problem.architecture
    with problem.x.device:
        lengths = None if problem.lengths is None else cuda.require().asarray(problem.lengths)
        problem = problem._replace(x=problem.x.copy()) if keep else problem
    sizes = steps, batch, architecture.hidden_size, architecture.directions
    shape = Shape(architecture.cell, *sizes, keep, lengths, problem.cell_clip, problem.tf32)
    return stack.run(
        problem, keep, partial(_Group, shape, architecture.vectors, vector_gradients), MOST_SWEEPS
    )


class _Group:
    """A `stack.Group`. What it keeps for the backward pass are its own copies."""

    def __init__(
        self,
        shape: Shape,
        vector_names: tuple[str, ...],
        vector_gradients: VectorGradients | None,
        weights: list[Weights],
    ) -> None:
        self.cupy, self.shape, self.weights = cuda.require(), shape, weights
        self.vector_names, self.vector_gradients = vector_names, vector_gradients
        self.vectors = [
            np.stack([each[name] for name in vector_names]) if vector_names else None for each in weights
        ]

    def forward(self, x: Array, state: Arrays) -> tuple[Array, Arrays]:
        cell, steps, batch, units, directions, keeps, *_ = self.shape
        empty, sweeps = partial(self.cupy.empty, dtype=x.dtype), len(self.weights)
        gates = empty((sweeps if keeps else directions, steps * batch, GATES * units))
        for k in range(directions):
            product = gates[k, :, : cell.gates * units]
            blas.matmul(_rows(x), self.weights[k]["weight_ih"].T, product, tf32=self.shape.tf32)
        y = empty((steps, batch, directions * units))
        states = empty((len(state), sweeps, steps + 1 if keeps else 2, batch, units))
        final = tuple(empty(part.shape) for part in state)
        weights = [
            SweepWeights(
                _pack_aligned(each["weight_ih"]) if k >= directions else None,
                _pack_aligned(each["weight_hh"]),
                each.get("bias_ih"),
                each.get("bias_hh"),
                self.vectors[k],
            )
            for k, each in enumerate(self.weights)
        ]
        run_waves(self.shape, weights, Signals(y, gates, states, state, final))
        if keeps:
            self.x, self.gates, self.states = x, gates, states
            self.by_x = [each["weight_ih"].copy() for each in self.weights[:directions]]
            matrices = [each.recurrent for each in weights] + [each.input for each in weights[directions:]]
            self.transposed = transposed(matrices)
        return y, final

    def backward(self, dy: Array, dstate: Arrays) -> tuple[Array, Arrays, list[Weights]]:
        cell, steps, batch, units, directions, *_ = self.shape
        empty, sweeps = partial(self.cupy.empty, dtype=dy.dtype), len(self.weights)
        # Where a cell keeps some of its two products apart, they have different gradients.
        dz_input = empty((sweeps, steps * batch, cell.gates * units))
        dz = dz_input, dz_input if cell.gates == GATES else empty(dz_input.shape)
        dinitial = tuple(empty(part.shape) for part in dstate)
        matrices = list(self.transposed)
        inputs = [None] * directions + matrices[sweeps:]
        weights = [SweepWeights(inputs[k], matrices[k], None, None, self.vectors[k]) for k in range(sweeps)]
        run_waves(self.shape, weights, Signals(dy, self.gates, self.states, dstate, dinitial, dz))

        dx = empty(self.x.shape)
        for k, matrix in enumerate(self.by_x):
            blas.matmul(dz_input[k], matrix, _rows(dx), accumulate=k > 0, tf32=self.shape.tf32)
        ones = self.cupy.ones((1, steps * batch), dy.dtype)
        return dx, dinitial, [self._weight_gradients(k, dz, ones) for k in range(sweeps)]

    def _weight_gradients(self, sweep: int, dz: Arrays, ones: Array) -> Weights:
        directions, h = self.shape.directions, self.states[0]
        before, after = (slice(1, None), slice(-1)) if sweep % directions else (slice(-1), slice(1, None))
        x = self.x if sweep < directions else h[sweep - 1, 1:]
        dz_input, dz_recurrent = dz[0][sweep], dz[1][sweep]
        gradients = {
            "weight_ih": self._product(dz_input.T, self._live_rows(x), self.shape.tf32),
            "weight_hh": self._product(dz_recurrent.T, self._live_rows(h[sweep, before]), self.shape.tf32),
        }
        if "bias_ih" in self.weights[sweep]:
            dbias = gradients["bias_ih"] = self._product(ones, dz_input)[0]
            gradients["bias_hh"] = dbias.copy() if dz[0] is dz[1] else self._product(ones, dz_recurrent)[0]
        if self.vector_names and self.vector_gradients:
            last = self.states[-1, sweep]
            dvectors = self.vector_gradients(dz_input, *map(self._live_rows, (last[before], last[after])))
            gradients |= zip(self.vector_names, dvectors, strict=True)
        return gradients

    def _product(self, a: Array, b: Array, tf32: bool = False) -> Array:
        out = self.cupy.empty((len(a), b.shape[1]), a.dtype)
        blas.matmul(a, b, out, tf32=tf32)
        return out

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
