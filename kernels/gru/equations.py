"""The GRU cell, array op by array op: the definition, and the `basic` variant on NumPy and CuPy alike."""

from types import ModuleType

import numpy as np

from kernels._rnn.interface import Arrays, Weights
from kernels._rnn.stepwise import Linear, Sums, sigmoid, zero_sums
from kernels._runtime.arrays import Array


def cell_forward(a: Array, u: Array, h: Array) -> Arrays:
    """Take the biased products with the input and with `h`, each [batch, 3 * units], to `(gates, new_h)`."""
    (a_r, a_z, a_n), (u_r, u_z, u_n) = np.split(a, 3, axis=1), np.split(u, 3, axis=1)
    r, z = sigmoid(a_r + u_r), sigmoid(a_z + u_z)
    n = np.tanh(a_n + r * u_n)
    return np.concatenate([r, z, n, u_n], axis=1), n + z * (h - n)


def cell_backward(gates: Array, h: Array, dh: Array) -> Arrays:
    """Take the new state's gradient to those of `a`, of `u`, and of `h` apart from its way through `u`."""
    r, z, n, u_n = np.split(gates, 4, axis=1)
    da_n = dh * (1 - z) * (1 - n * n)
    da_r = da_n * u_n * r * (1 - r)
    da_z = dh * (h - n) * z * (1 - z)
    return np.concatenate([da_r, da_z, da_n], axis=1), np.concatenate([da_r, da_z, da_n * r], axis=1), dh * z


class Step:
    """Two products, then the cell; see `_rnn.stepwise.Step`."""

    def __init__(self, weights: Weights, cell_clip: float, kernels: ModuleType) -> None:
        self.kernels, self.weights = kernels, {name: array.copy() for name, array in weights.items()}
        self.by_x, self.by_h = Linear(self.weights["weight_ih"]), Linear(self.weights["weight_hh"])

    def forward(self, x: Array, state: Arrays) -> tuple[Arrays, Arrays]:
        (h,) = state
        a, u = self.by_x(x) + self.weights.get("bias_ih", 0), self.by_h(h) + self.weights.get("bias_hh", 0)
        gates, new_h = self.kernels.cell_forward(a, u, h)
        return (new_h,), (x.copy(), h, gates)

    def backward(self, kept: Arrays, dstate: Arrays, sums: Sums) -> tuple[Array, Arrays]:
        x, h, gates = kept
        da, du, dh = self.kernels.cell_backward(gates, h, *dstate)
        dx = self.by_x.backward(x, da, sums["weight_ih"], sums.get("bias_ih"))
        return dx, (dh + self.by_h.backward(h, du, sums["weight_hh"], sums.get("bias_hh")),)

    def zero_sums(self) -> Sums:
        return zero_sums(self.weights, matrices=("weight_ih", "weight_hh"))

    def gradients(self, totals: Weights) -> Weights:
        return totals
