"""Finds the GPU, moves arrays to it, keeps them out of its cache, and waits for it."""

import collections
import copy
import functools
import importlib
import itertools
import math
import os
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

_DEVICE_FILES = ("/dev/nvidiactl", "/dev/dxg")  # Linux, and Linux under Windows
# L2 does not evict in strict order of age, so several times its size pass between two uses of a buffer.
_CACHES_IN_A_ROTATION = 4
_MOST_COPIES = 64

_device_in_use: Any = None


def require_gpu() -> ModuleType:
    """`cupy`. Skips where there is no GPU; fails where there is one that cannot be used."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not any(map(os.path.exists, _DEVICE_FILES)):
        raise NotImplementedError("this machine has no NVIDIA GPU")
    global _device_in_use
    cupy = importlib.import_module("cupy")
    _device_in_use = cupy.cuda.Device()
    _device_in_use.synchronize()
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


def device_clock() -> float:
    """A `timer` that first waits for every stream, once a case has asked for the GPU.

    For calls too short to wait after each: the launches of a sample then follow each other without gaps.
    """
    if _device_in_use is not None:
        _device_in_use.synchronize()
    return time.perf_counter()


def rotating(call: Callable[..., Any], backend: str, *arrays: Any) -> Callable[[], Any]:
    """`call(*arrays)`, for any library's arrays.

    On a GPU, each call takes the next of so many copies that none is still in L2. The last results are
    kept, or a memory pool would hand the same cached block to every call.
    """
    if backend != "cuda":
        return functools.partial(call, *arrays)
    cache_bytes = require_gpu().cuda.Device().attributes["L2CacheSize"]
    count = min(_MOST_COPIES, math.ceil(_CACHES_IN_A_ROTATION * cache_bytes / arrays[0].nbytes))
    turns = itertools.cycle([arrays, *(copy.deepcopy(arrays) for _ in range(count - 1))])
    results: collections.deque[Any] = collections.deque(maxlen=count - 1)

    def call_on_next() -> Any:
        results.append(result := call(*next(turns)))
        return result

    for _ in range(2 * count):  # compiles, and grows the pool to its final size
        call_on_next()
    return call_on_next
