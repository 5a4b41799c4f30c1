"""The CUDA backend: `fused` is a wavefront of cell.cuh, and `block` runs the equations as CuPy operations."""

from kernels._rnn.wavefront import run

from .equations import cell_backward, cell_forward

__all__ = ["cell_backward", "cell_forward", "run"]
