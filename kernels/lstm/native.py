"""The CPU backend: the engine, around the cell in cell_simd.cpp."""

from kernels._rnn import native
from kernels._rnn.interface import Arrays
from kernels._runtime.arrays import Array, pooled_empty

run = native.run


def cell_forward(z: Array, bias: Array, c: Array, peephole: Array | None, cell_clip: float) -> Arrays:
    return native.cell_forward("lstm", z, bias, c, peephole, cell_clip)


def cell_backward(
    gates: Array, c: Array, new_c: Array, dh: Array, dc: Array, peephole: Array | None, cell_clip: float
) -> Arrays:
    dz = pooled_empty(gates.shape, gates.dtype)
    return dz, native.cell_backward("lstm", (gates, c, dh, dc), peephole, cell_clip, dz, dz)
