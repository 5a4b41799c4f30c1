"""Runs a stack one step at a time from Python, around any cell: the `basic` and `block` variants."""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from kernels._runtime.arrays import Array, array_module

from .equations import peephole_gradient
from .interface import Backward, Gradients, Outputs, Problem, Weights


def run(problem: Problem, keep: bool, cell: ModuleType) -> tuple[Outputs, Backward | None]:
    """As a backend's `run`, with `cell.cell_forward` and `cell.cell_backward` between the products."""
    directions = problem.directions
    live = _live_rows(problem)
    sweeps = [
        _Sweep(cell, weights, problem.cell_clip, live, reverse=index % directions == 1)
        for index, weights in enumerate(problem.weights)
    ]
    layers = [range(first, first + directions) for first in range(0, len(sweeps), directions)]

    y, hn, cn = problem.x, np.empty_like(problem.h0), np.empty_like(problem.c0)
    for layer in layers:
        halves = []
        for k in layer:
            half, hn[k], cn[k] = sweeps[k].forward(y, problem.h0[k], problem.c0[k], keep)
            halves.append(half)
        y = np.concatenate(halves, axis=2)

    def backward(upstream: Outputs) -> Gradients:
        dy, dh0, dc0 = upstream.y, np.empty_like(upstream.hn), np.empty_like(upstream.cn)
        dweights = {}
        for layer in reversed(layers):
            dxs = []
            for k, half in zip(layer, np.split(dy, directions, axis=2), strict=True):
                dx, dh0[k], dc0[k], dweights[k] = sweeps[k].backward(half, upstream.hn[k], upstream.cn[k])
                dxs.append(dx)
            dy = sum(dxs[1:], dxs[0])
        return Gradients(dy, dh0, dc0, [dweights[k] for k in range(len(sweeps))])

    return Outputs(y, hn, cn), backward if keep else None


def _live_rows(problem: Problem) -> Array | None:
    """[steps, batch, 1], true within each row's length."""
    if problem.lengths is None:
        return None
    steps = np.arange(len(problem.x))
    return array_module(problem.x).asarray(steps[:, None, None] < problem.lengths[:, None])


class _Step(NamedTuple):
    t: int
    joined: Array  # [batch, inputs + units]
    gates: Array
    c: Array
    new_c: Array


class _Sweep:
    """One direction of one layer."""

    def __init__(
        self, cell: ModuleType, weights: Weights, cell_clip: float, live: Array | None, reverse: bool
    ) -> None:
        self.cell, self.cell_clip, self.live, self.reverse = cell, cell_clip, live, reverse
        self.inputs = weights.input.shape[1]
        self.matrix = np.concatenate([weights.input, weights.recurrent], axis=1)
        self.bias = weights.bias
        self.peephole = None if weights.peephole is None else weights.peephole.copy()
        self.steps: list[_Step] = []

    def forward(self, x: Array, h: Array, c: Array, keep: bool) -> tuple[Array, Array, Array]:
        y = np.empty_like(x, shape=(len(x), *h.shape))
        c = c.copy()
        for t in range(len(x))[:: -1 if self.reverse else 1]:
            joined, old_c = self._if_live(t, np.concatenate([x[t], h], axis=1)), self._if_live(t, c)
            gates, new_c, new_h = self.cell.cell_forward(
                joined @ self.matrix.T, self.bias, old_c, self.peephole, self.cell_clip
            )
            y[t], h, c = self._if_live(t, new_h), self._if_live(t, new_h, h), self._if_live(t, new_c, c)
            if keep:
                self.steps.append(_Step(t, joined, gates, old_c, new_c))
        return y, h, c

    def backward(self, dy: Array, dh: Array, dc: Array) -> tuple[Array, Array, Array, Weights]:
        dx = np.empty_like(dh, shape=(*dy.shape[:2], self.inputs))
        dmatrix, dbias = np.zeros_like(self.matrix), np.zeros_like(self.bias)
        dpeephole = None if self.peephole is None else np.zeros_like(self.peephole)
        for t, joined, gates, c, new_c in reversed(self.steps):
            new_dh, new_dc = self._if_live(t, dh + dy[t]), self._if_live(t, dc)
            dz, old_dc = self.cell.cell_backward(
                gates, c, new_c, new_dh, new_dc, self.peephole, self.cell_clip
            )
            djoined = dz @ self.matrix
            dx[t] = self._if_live(t, djoined[:, : self.inputs])
            dh, dc = self._if_live(t, djoined[:, self.inputs :], dh), self._if_live(t, old_dc, dc)
            dmatrix += dz.T @ joined
            dbias += dz.sum(axis=0)
            if dpeephole is not None:
                dpeephole += peephole_gradient(dz, c, new_c)
        dinput, drecurrent = (part.copy() for part in np.split(dmatrix, [self.inputs], axis=1))
        return dx, dh, dc, Weights(dinput, drecurrent, dbias, dpeephole)

    def _if_live(self, t: int, value: Array, otherwise: Array = 0) -> Array:
        """Selects rather than multiplies, so that a NaN in a finished row goes nowhere."""
        return value if self.live is None else np.where(self.live[t], value, otherwise)
