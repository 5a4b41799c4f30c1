"""The LSTM cell, array op by array op: the definition, and the `basic` variant on NumPy and CuPy alike.

Only NumPy functions that hand a CuPy array over to CuPy are used.
"""

from types import ModuleType

import numpy as np

from kernels._rnn.interface import Arrays, Weights
from kernels._rnn.stepwise import Linear, Sums, sigmoid, zero_sums
from kernels._runtime.arrays import Array

PEEPHOLES = ("weight_ci", "weight_cf", "weight_co")


def cell_forward(
    z: Array, bias: Array, c: Array, peephole: Array | None, cell_clip: float
) -> tuple[Array, Array, Array]:
    """Take the product `z` [batch, 4 * units] and the cell state to `(gates, new_c, new_h)`.

    `gates` is the activated `z`.
    """
    z_i, z_f, z_g, z_o = np.split(z + bias, 4, axis=1)
    if peephole is not None:
        z_i = z_i + peephole[0] * c
        z_f = z_f + peephole[1] * c
    i, f, g = sigmoid(z_i), sigmoid(z_f), np.tanh(z_g)
    new_c = f * c + i * g
    if cell_clip:
        new_c = np.clip(new_c, -cell_clip, cell_clip)
    if peephole is not None:
        z_o = z_o + peephole[2] * new_c
    o = sigmoid(z_o)
    return np.concatenate([i, f, g, o], axis=1), new_c, o * np.tanh(new_c)


def cell_backward(
    gates: Array, c: Array, new_c: Array, dh: Array, dc: Array, peephole: Array | None, cell_clip: float
) -> tuple[Array, Array]:
    """Take the gradients at the new state, `dh` and `dc`, to those of `z` and of the old cell state."""
    i, f, g, o = np.split(gates, 4, axis=1)
    squashed = np.tanh(new_c)
    dz_o = dh * squashed * o * (1 - o)
    dc = dc + dh * o * (1 - squashed * squashed)
    if peephole is not None:
        dc = dc + dz_o * peephole[2]
    if cell_clip:
        dc = np.where(np.abs(f * c + i * g) > cell_clip, 0, dc)
    dz_i = dc * g * i * (1 - i)
    dz_f = dc * c * f * (1 - f)
    dz_g = dc * i * (1 - g * g)
    old_dc = dc * f
    if peephole is not None:
        old_dc = old_dc + dz_i * peephole[0] + dz_f * peephole[1]
    return np.concatenate([dz_i, dz_f, dz_g, dz_o], axis=1), old_dc


def peephole_gradient(dz: Array, c: Array, new_c: Array) -> Array:
    """[3, units], summed over the batch."""
    dz_i, dz_f, _, dz_o = np.split(dz, 4, axis=1)
    return np.stack([dz_i * c, dz_f * c, dz_o * new_c]).sum(axis=1)


def summed_bias(weights: Weights) -> Array:
    if "bias_ih" in weights:
        return weights["bias_ih"] + weights["bias_hh"]
    return np.zeros_like(weights["weight_hh"], shape=len(weights["weight_hh"]))


def stacked_peepholes(weights: Weights) -> Array | None:
    return np.stack([weights[name] for name in PEEPHOLES]) if PEEPHOLES[0] in weights else None


def name_gradients(dinput: Array, drecurrent: Array, dbias: Array, dpeephole: Array | None) -> Weights:
    # Each bias gets an array of its own, because optimizers scale gradients in place.
    named = {"weight_ih": dinput, "weight_hh": drecurrent, "bias_ih": dbias, "bias_hh": dbias.copy()}
    return named if dpeephole is None else named | dict(zip(PEEPHOLES, dpeephole, strict=True))


class Step:
    """One product of the joined input and state, then the cell; see `_rnn.stepwise.Step`."""

    def __init__(self, weights: Weights, cell_clip: float, kernels: ModuleType) -> None:
        self.kernels, self.cell_clip = kernels, cell_clip
        self.inputs = weights["weight_ih"].shape[1]
        self.product = Linear(np.concatenate([weights["weight_ih"], weights["weight_hh"]], axis=1))
        self.projection = Linear(weights["weight_hr"].copy()) if "weight_hr" in weights else None
        self.bias, self.peephole = summed_bias(weights), stacked_peepholes(weights)

    def forward(self, x: Array, state: Arrays) -> tuple[Arrays, Arrays]:
        joined, c = np.concatenate([x, state[0]], axis=1), state[1]
        gates, new_c, h = self.kernels.cell_forward(
            self.product(joined), self.bias, c, self.peephole, self.cell_clip
        )
        if self.projection:
            return (self.projection(h), new_c), (joined, gates, c, new_c, h)
        return (h, new_c), (joined, gates, c, new_c, None)

    def backward(self, kept: Arrays, dstate: Arrays, sums: Sums) -> tuple[Array, Arrays]:
        (joined, gates, c, new_c, h), (dh, dc) = kept, dstate
        if self.projection:
            dh = self.projection.backward(h, dh, sums["weight_hr"])
        dz, dc = self.kernels.cell_backward(gates, c, new_c, dh, dc, self.peephole, self.cell_clip)
        djoined = self.product.backward(joined, dz, sums["matrix"], sums["bias"])
        if self.peephole is not None:
            sums["peephole"] += peephole_gradient(dz, c, new_c)
        return djoined[:, : self.inputs], (djoined[:, self.inputs :], dc)

    def zero_sums(self) -> Sums:
        arrays = {"matrix": self.product.matrix, "bias": self.bias, "peephole": self.peephole}
        arrays["weight_hr"] = self.projection and self.projection.matrix
        present = {name: array for name, array in arrays.items() if array is not None}
        return zero_sums(present, matrices=("matrix", "weight_hr"))

    def gradients(self, totals: Weights) -> Weights:
        dinput, drecurrent = (part.copy() for part in np.split(totals["matrix"], [self.inputs], axis=1))
        return totals | name_gradients(dinput, drecurrent, totals["bias"], totals.get("peephole"))
