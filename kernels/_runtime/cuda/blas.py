"""Matrix products by cuBLAS. Unlike `cupy.matmul`, these accumulate, and take their precision by argument."""

from types import ModuleType

import numpy as np

from .. import cuda
from ..arrays import Array
from ..errors import BackendUnavailable
from ..imports import import_late


def require() -> ModuleType:
    """CuPy's binding of cuBLAS."""
    try:
        return import_late("cupy_backends.cuda.libs").cublas
    except ImportError as error:
        raise BackendUnavailable(f"this op needs cuBLAS: {cuda.INSTALL_TOOLKIT}. {error}") from error


def matmul(a: Array, b: Array, out: Array, *, accumulate: bool = False, tf32: bool = False) -> None:
    """`out = a @ b`, or `out += a @ b`, on the current stream.

    `a` and `b` may be transposed views, and `out` may be some columns of a wider matrix.
    """
    cublas, driver = require(), cuda.require().cuda
    if out.dtype == np.float64:
        storage, compute = driver.runtime.CUDA_R_64F, cublas.CUBLAS_COMPUTE_64F
    else:
        storage = driver.runtime.CUDA_R_32F
        compute = cublas.CUBLAS_COMPUTE_32F_FAST_TF32 if tf32 else cublas.CUBLAS_COMPUTE_32F
    (a_op, a_pitch), (b_op, b_pitch) = _layout(a, cublas), _layout(b, cublas)
    (rows, depth), columns = a.shape, b.shape[1]
    out_pitch = max(columns, out.strides[0] // out.itemsize)
    alpha, beta = np.array(1, out.dtype), np.array(accumulate, out.dtype)
    # cuBLAS is column-major, where these same bytes read as out.T = b.T @ a.T.
    cublas.gemmEx(
        driver.get_cublas_handle(), b_op, a_op, columns, rows, depth,
        alpha.ctypes.data, b.data.ptr, storage, b_pitch, a.data.ptr, storage, a_pitch,
        beta.ctypes.data, out.data.ptr, storage, out_pitch, compute, cublas.CUBLAS_GEMM_DEFAULT,
    )  # fmt: skip


def _layout(matrix: Array, cublas: ModuleType) -> tuple[int, int]:
    if matrix.flags.c_contiguous:
        return cublas.CUBLAS_OP_N, matrix.shape[1]
    if matrix.flags.f_contiguous:
        return cublas.CUBLAS_OP_T, matrix.shape[0]
    raise ValueError(f"a matrix with strides {matrix.strides} is not contiguous along either axis")
