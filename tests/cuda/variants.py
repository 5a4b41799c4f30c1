"""Every instance of every kernel template. The shim refuses to launch one that is not listed here."""

import numpy as np

from kernels._runtime.cuda.launch import PACK_BYTES, c_type, kernel
from kernels.lstm import cuda_plan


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


def _lstm_kernels():
    yield kernel("_runtime/cuda/graph.cu", "write_plan", cuda_plan.PLAN.itemsize // 8)
    for element, tiles in cuda_plan.TILES.items():
        for direction in ("forward", "backward"):
            yield kernel("lstm/cell.cu", f"cell_{direction}", element)
            for tile in tiles:
                yield kernel("lstm/wavefront.cu", f"{direction}_wave", element, *tile)


KERNELS = [*_bias_kernels(), *_lstm_kernels()]


def names_in(source):
    return [listed.name for listed in KERNELS if listed.source == source]
