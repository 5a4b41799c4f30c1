"""Every instance of every kernel template but the waves. The shim builds those of one source together."""

import numpy as np

from kernels._runtime.cuda.launch import PACK_BYTES, c_type, kernel


def _bias_kernels():
    for dtype in map(np.dtype, ("f2", "f4", "f8", "u1", "u2", "u4", "u8")):
        element = c_type(dtype)
        yield kernel("bias/add.cu", "add_strided", element)
        yield kernel("bias/grad.cu", "total_partials", element)
        yield kernel("bias/add.cu", "add_contiguous", element, PACK_BYTES // dtype.itemsize, "true")
        for width in (1, PACK_BYTES // dtype.itemsize):
            yield kernel("bias/add.cu", "add_contiguous", element, width, "false")
            yield kernel("bias/grad.cu", "sum_columns", element, width)
            yield kernel("bias/grad.cu", "sum_planes", element, width)


def _recurrent_kernels():
    for element in ("float", "double"):
        yield kernel("_rnn/wavefront/transpose.cu", "transpose", element)
        for direction in ("forward", "backward"):
            yield kernel("lstm/cell.cu", f"cell_{direction}", element)


KERNELS = [*_bias_kernels(), *_recurrent_kernels()]


def names_in(source):
    return [listed.name for listed in KERNELS if listed.source == source]
