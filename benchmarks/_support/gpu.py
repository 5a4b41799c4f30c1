"""Finds the GPU, moves arrays to it and waits for it."""

import importlib
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

_DEVICE_FILES = ("/dev/nvidiactl", "/dev/dxg")  # Linux, and Linux under Windows


def require_gpu() -> ModuleType:
    """`cupy`. Skips where there is no GPU; fails where there is one that cannot be used."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not any(map(os.path.exists, _DEVICE_FILES)):
        raise NotImplementedError("this machine has no NVIDIA GPU")
    cupy = importlib.import_module("cupy")
    cupy.cuda.Device().synchronize()
    return cupy


def on_backend(array: np.ndarray, backend: str) -> Any:
    return require_gpu().asarray(array) if backend == "cuda" else array


def to_host(array: Any) -> np.ndarray:
    return array if isinstance(array, np.ndarray) else array.get()


def synchronizer(backend: str) -> Callable[[Any], Any]:
    """A function that takes a call's result and returns once the work behind it is done."""
    if backend != "cuda":
        return lambda result: None
    device = require_gpu().cuda.Device()
    return lambda result: device.synchronize()
