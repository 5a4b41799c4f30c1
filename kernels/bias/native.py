"""The C++ kernels, which read and write arrays of any strides and byte order where they lie."""

import numpy as np

from .._runtime.native import extension

_KERNELS = extension("bias")


def bias_add(x: np.ndarray, bias: np.ndarray, channel_axis: int, out: np.ndarray | None) -> np.ndarray:
    return _KERNELS.add(x, bias, channel_axis == 1, out)


def bias_add_grad(dy: np.ndarray, channel_axis: int) -> np.ndarray:
    return _KERNELS.gradient(dy, channel_axis == 1)
