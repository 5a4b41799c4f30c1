"""Runs sweeps one step at a time from Python, around any cell: the `basic` and `block` variants.

Only NumPy functions that hand a CuPy array over to CuPy are used.
"""

from collections.abc import Collection
from types import ModuleType
from typing import Protocol

import numpy as np

from kernels._runtime.arrays import Array, array_module

from . import stack
from .interface import Arrays, Backward, Outputs, Problem, Weights

Sums = dict[str, "Array | MatrixGradient"]


class Step(Protocol):
    """One step of one sweep, made from a copy of the weights, the cell clip and the cell's kernels."""

    def forward(self, x: Array, state: Arrays) -> tuple[Arrays, Arrays]:
        """The new state, and what `backward` needs."""

    def backward(self, kept: Arrays, dstate: Arrays, sums: Sums) -> tuple[Array, Arrays]:
        """The gradients of the input and the old state. Those of the weights are added to `sums`."""

    def zero_sums(self) -> Sums: ...

    def gradients(self, totals: Weights) -> Weights: ...


class MatrixGradient:
    """The sum of `dy.T @ x` over steps.

    Adding one step's product costs more than making it, so steps wait until they are half its size.
    """

    def __init__(self, matrix: Array) -> None:
        self._total = np.zeros_like(matrix)
        self._waiting: list[tuple[Array, Array]] = []

    def add(self, x: Array, dy: Array) -> None:
        self._waiting.append((x, dy))
        if 2 * len(self._waiting) * (x.size + dy.size) >= self._total.size:
            self.total()

    def total(self) -> Array:
        if self._waiting:
            x, dy = map(np.concatenate, zip(*self._waiting, strict=True))
            self._waiting.clear()
            self._total += dy.T @ x
        return self._total


def zero_sums(arrays: Weights, matrices: Collection[str]) -> Sums:
    return {
        name: (MatrixGradient if name in matrices else np.zeros_like)(each) for name, each in arrays.items()
    }


class Linear:
    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix

    def __call__(self, x: Array) -> Array:
        return x @ self.matrix.T

    def backward(self, x: Array, dy: Array, dmatrix: MatrixGradient, dbias: Array | None = None) -> Array:
        """Returns the gradient of `x`, and adds to the other two."""
        dmatrix.add(x, dy)
        if dbias is not None:
            dbias += dy.sum(axis=0)
        return dy @ self.matrix


def sigmoid(z: Array) -> Array:
    # Unlike 1 / (1 + exp(-z)), this cannot overflow.
    return 0.5 * np.tanh(0.5 * z) + 0.5


def run(problem: Problem, keep: bool, kernels: ModuleType) -> tuple[Outputs, Backward | None]:
    """As a backend's `run`, with `kernels.cell_forward` and `kernels.cell_backward` between the products."""

    def make_layer(weights: list[Weights]) -> _Layer:
        steps = [problem.architecture.cell.step(each, problem.cell_clip, kernels) for each in weights]
        live = _live_rows(problem)
        return _Layer([_Sweep(step, live, keep, reverse=k == 1) for k, step in enumerate(steps)])

    return stack.run(problem, keep, make_layer)


def _live_rows(problem: Problem) -> Array | None:
    """[steps, batch, 1], true within each row's length."""
    if problem.lengths is None:
        return None
    steps = np.arange(len(problem.x))
    return array_module(problem.x).asarray(steps[:, None, None] < problem.lengths[:, None])


class _Sweep:
    def __init__(self, step: Step, live: Array | None, keep: bool, reverse: bool) -> None:
        self.step, self.live, self.keep, self.reverse = step, live, keep, reverse
        self.kept: list[tuple[int, Arrays]] = []

    def forward(self, x: Array, state: Arrays) -> tuple[Array, Arrays]:
        self.input_shape = x.shape
        y = np.empty_like(x, shape=(len(x), *state[0].shape), order="C")
        state = tuple(part.copy() for part in state)
        for t in range(len(x))[:: -1 if self.reverse else 1]:
            new, kept = self.step.forward(self._if_live(t, x[t]), self._each_if_live(t, state))
            y[t], state = self._if_live(t, new[0]), self._each_if_live(t, new, state)
            if self.keep:
                self.kept.append((t, kept))
        return y, state

    def backward(self, dy: Array, dstate: Arrays) -> tuple[Array, Arrays, Weights]:
        dx, sums = np.empty_like(dy, shape=self.input_shape, order="C"), self.step.zero_sums()
        for t, kept in reversed(self.kept):
            dinput, dold = self.step.backward(
                kept, self._each_if_live(t, (dstate[0] + dy[t], *dstate[1:])), sums
            )
            dx[t], dstate = self._if_live(t, dinput), self._each_if_live(t, dold, dstate)
        totals = {
            name: each.total() if isinstance(each, MatrixGradient) else each for name, each in sums.items()
        }
        return dx, dstate, self.step.gradients(totals)

    def _if_live(self, t: int, value: Array, otherwise: Array = 0) -> Array:
        """Selects rather than multiplies, so that a NaN in a finished row goes nowhere."""
        return value if self.live is None else np.where(self.live[t], value, otherwise)

    def _each_if_live(self, t: int, values: Arrays, otherwise: Arrays = (0, 0)) -> Arrays:
        if self.live is None:
            return values
        return tuple(self._if_live(t, value, other) for value, other in zip(values, otherwise, strict=False))


class _Layer:
    """A `stack.Group` of the directions of one layer."""

    def __init__(self, sweeps: list[_Sweep]) -> None:
        self.sweeps = sweeps

    def forward(self, x: Array, state: Arrays) -> tuple[Array, Arrays]:
        ys, finals = zip(
            *(sweep.forward(x, _of_sweep(state, k)) for k, sweep in enumerate(self.sweeps)), strict=True
        )
        return np.concatenate(ys, axis=2), _stacked(finals)

    def backward(self, dy: Array, dstate: Arrays) -> tuple[Array, Arrays, list[Weights]]:
        halves = np.split(dy, len(self.sweeps), axis=2)
        results = [sweep.backward(halves[k], _of_sweep(dstate, k)) for k, sweep in enumerate(self.sweeps)]
        dxs, dinitials, dweights = zip(*results, strict=True)
        return sum(dxs[1:], dxs[0]), _stacked(dinitials), list(dweights)


def _of_sweep(state: Arrays, index: int) -> Arrays:
    return tuple(part[index] for part in state)


def _stacked(states: tuple[Arrays, ...]) -> Arrays:
    return tuple(np.stack(parts) for parts in zip(*states, strict=True))
