"""Finds CuPy and a GPU, on first use only."""

import importlib
from types import ModuleType

from .errors import BackendUnavailable


def require() -> ModuleType:
    """The `cupy` module, if there is a GPU for it to use."""
    try:
        cupy = importlib.import_module("cupy")
    except ImportError as error:
        raise BackendUnavailable("the cuda backend needs CuPy: `pip install cupy-cuda12x`") from error
    if not cupy.cuda.is_available():
        raise BackendUnavailable("the cuda backend needs an NVIDIA GPU and its driver, and found none")
    return cupy
