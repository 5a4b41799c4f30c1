"""The CPU backend: the engine, around the cell in cell_simd.cpp."""

import numpy as np

from kernels._rnn import native
from kernels._rnn.interface import Arrays
from kernels._runtime.arrays import Array, pooled_empty

run = native.run


def cell_forward(a: Array, u: Array, h: Array) -> Arrays:
    return native.cell_forward("gru", a, u, h, None, 0)[:2]


def cell_backward(gates: Array, h: Array, dh: Array) -> Arrays:
    da, du = pooled_empty((2, len(h), 3 * h.shape[1]), h.dtype)
    return da, du, native.cell_backward("gru", (gates, h, dh, np.zeros_like(dh)), None, 0, da, du)
