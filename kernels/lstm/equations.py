"""The LSTM cell, array op by array op: the definition, and the `basic` variant on NumPy and CuPy alike.

Only NumPy functions that hand a CuPy array over to CuPy are used.
"""

import numpy as np

from kernels._runtime.arrays import Array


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
    i, f, g = _sigmoid(z_i), _sigmoid(z_f), np.tanh(z_g)
    new_c = f * c + i * g
    if cell_clip:
        new_c = np.clip(new_c, -cell_clip, cell_clip)
    if peephole is not None:
        z_o = z_o + peephole[2] * new_c
    o = _sigmoid(z_o)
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


def _sigmoid(z: Array) -> Array:
    # Unlike 1 / (1 + exp(-z)), this cannot overflow.
    return 0.5 * np.tanh(0.5 * z) + 0.5
