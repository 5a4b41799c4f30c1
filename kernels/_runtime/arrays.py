"""Takes arrays in from callers, tells where they live, and allocates results."""

import contextlib
import math
import sys
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from . import cuda, native

Array: TypeAlias = Any  # a NumPy or a CuPy array; CuPy is optional and untyped

_DLPACK_DEVICE_MEMORY = (2, 13)  # kDLCUDA and kDLCUDAManaged
_NO_DEVICE = contextlib.nullcontext()
_SMALLEST_POOLED_BYTES = 128 << 10  # malloc reuses smaller blocks by itself


def as_array(name: str, value: object) -> Array:
    """`value` as a NumPy or CuPy array, sharing its memory if it has any."""
    if type(value) is np.ndarray or is_device(value):
        return value
    if isinstance(value, np.ndarray):
        if isinstance(value, np.ma.MaskedArray):
            raise TypeError(f"{name} is a masked array, whose mask would be ignored; pass {name}.filled(...)")
        return np.asarray(value)
    try:
        if hasattr(value, "__dlpack_device__"):
            kind, number = value.__dlpack_device__()
            if kind not in _DLPACK_DEVICE_MEMORY:
                return np.from_dlpack(value)  # type: ignore[arg-type]
            with cuda.require().cuda.Device(number):  # whose current stream waits for the exporter's
                return cuda.require().from_dlpack(value)
        return np.asarray(value)
    except (BufferError, ValueError) as error:
        raise ValueError(f"{name} cannot be read as an array: {error}") from error


def exportable(value: Any) -> Any:
    """PyTorch exports no tensor that requires a gradient, and NumPy takes none of bfloat16."""
    torch = sys.modules.get("torch")
    if not (torch and torch.is_tensor(value)):
        return value
    return value.detach().float() if value.dtype is torch.bfloat16 else value.detach()


def is_device(value: object) -> bool:
    """Whether `value` is a CuPy array. Never imports CuPy."""
    return isinstance(value, getattr(sys.modules.get("cupy"), "ndarray", ()))


def array_module(array: Array) -> ModuleType:
    """`numpy` or `cupy`, whichever `array` belongs to."""
    return sys.modules["cupy"] if is_device(array) else np


def on_device_of(*values: object) -> contextlib.AbstractContextManager:
    """Makes the GPU of the first CuPy array the current one: that is where CuPy allocates and launches."""
    if "cupy" in sys.modules:
        value: Array
        for value in filter(is_device, values):
            return value.device
    return _NO_DEVICE


def copy_of(array: Array) -> Array:
    """In C order, where `array` lives. CuPy's own `copy` would move it to the current GPU."""
    with on_device_of(array):
        return array.copy(order="C")


def location(array: Array) -> str:
    return f"GPU {array.device.id}" if is_device(array) else "the host"


def check_same_device(**arrays: Array | None) -> None:
    """Raise unless the arrays all live where the first does. `None` stands for an argument left out."""
    first = None
    for name, array in arrays.items():
        if array is None:
            continue
        gpu = None if isinstance(array, np.ndarray) else array.device.id
        if first is None:
            first_name, first, first_gpu = name, array, gpu
        elif gpu != first_gpu:
            raise ValueError(f"{name} is on {location(array)}, but {first_name} is on {location(first)}")


def pooled_empty(shape: tuple[int, ...], dtype: npt.DTypeLike) -> np.ndarray:
    """Like `np.empty`, but a large array reuses the memory of one that has been freed."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < _SMALLEST_POOLED_BYTES:
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, native.runtime().pooled_array(size))
