"""The memory that one call needs. asv's `peakmem_` would report the set-up's and the checks' instead."""

import ctypes
import gc
import re
import sys
from collections.abc import Callable
from pathlib import Path

from asv_runner.benchmarks.mark import SkipNotImplemented

from .gpu import require_gpu

_MIB = 1 << 20


def peak_memory_increase(call: Callable[[], object], backend: str = "native") -> float:
    """How far `call` raises resident memory, or for "cuda" the GPU's, in bytes. Skips except on Linux.

    The pages of libraries do not count: how many come in with each fault is chance.
    It is rounded to whole MiB and is at least one, so that a stray page is not taken for a regression.
    """
    if backend == "cuda":
        return whole_mebibytes(_device_memory_taken(call))
    if sys.platform != "linux":
        raise SkipNotImplemented("a call's peak memory is read from Linux's /proc")
    _give_back_free_memory()
    Path("/proc/self/clear_refs").write_text("5")  # restarts the peak from the current size
    before = _peak_without_files()
    result = call()
    increase = _peak_without_files() - before
    del result
    return whole_mebibytes(increase)


def whole_mebibytes(size: int) -> int:
    return max(1, round(size / _MIB)) * _MIB


def _device_memory_taken(call: Callable[[], object]) -> int:
    """A new pool takes from the driver what the call needs at its peak, and gives nothing back."""
    cuda = require_gpu().cuda
    pool = cuda.MemoryPool()
    with cuda.using_allocator(pool.malloc):
        call()
    cuda.Device().synchronize()
    return pool.total_bytes()


def _give_back_free_memory() -> None:
    """Memory that is free but still resident would let the call allocate unseen."""
    gc.collect()
    if release_memory := getattr(sys.modules.get("kernels"), "release_memory", None):
        release_memory()
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # glibc only
        malloc_trim(0)


def _peak_without_files() -> int:
    kibibytes = dict(re.findall(r"(VmHWM|RssFile):\s*(\d+) kB", Path("/proc/self/status").read_text()))
    return (int(kibibytes["VmHWM"]) - int(kibibytes["RssFile"])) << 10
