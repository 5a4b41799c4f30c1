"""The CUDA backend has no kernels of its own: every variant runs the equations as CuPy operations."""

from .reference import cell_backward, cell_forward, run

__all__ = ["cell_backward", "cell_forward", "run"]
