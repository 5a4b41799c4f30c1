"""Finds the driver, CuPy and NVRTC, on first use only, and says what to install when one is missing."""

import ctypes
from functools import cache
from types import ModuleType

from ..errors import BackendUnavailable
from ..imports import import_late

INSTALL_TOOLKIT = "`pip install 'cupy-cuda12x[ctk]'` (or `cupy-cuda13x[ctk]`, if that is your CuPy)"


@cache
def require() -> ModuleType:
    """The `cupy` module, if it can compile kernels and has a GPU to run them on."""
    _require_driver()
    try:
        cupy = import_late("cupy")
    except ImportError as error:
        raise BackendUnavailable(f"the cuda backend needs CuPy: {INSTALL_TOOLKIT}. {error}") from error
    try:
        cupy.cuda.runtime.getDeviceCount()  # raises, rather than returning 0
    except RuntimeError as error:
        raise BackendUnavailable(f"the cuda backend found a driver but no usable GPU: {error}") from error
    nvrtc()
    return cupy


def nvrtc() -> ModuleType:
    """CuPy's binding of NVIDIA's run-time compiler, which needs no GPU."""
    binding = import_late("cupy_backends.cuda.libs.nvrtc")
    try:
        binding.getVersion()
    except RuntimeError as error:
        raise BackendUnavailable(f"the cuda backend needs NVRTC: {INSTALL_TOOLKIT}. {error}") from error
    return binding


def _require_driver() -> None:
    # Asked first: importing CuPy takes a second, and installing it would not help.
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise BackendUnavailable(
            f"the cuda backend needs an NVIDIA GPU with its driver installed. {error}"
        ) from error
