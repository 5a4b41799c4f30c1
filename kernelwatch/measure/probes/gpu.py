"""Measures a GPU's limits: float32 arithmetic without tensor cores, and the bandwidth of its memory.

There is no figure for L2, since the GPU benchmarks keep their inputs out of it.
"""

import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from ...errors import UsageError
from ...limits import Limits

SOURCE = Path(__file__).with_suffix(".cu")
_THREADS, _BYTES_PER_BLOCK, _CHAINS = 256, 256 * 4 * 16, 16  # as in the source
_BUFFER_BYTES = 512 << 20
_ROUNDS, _BLOCKS_PER_MULTIPROCESSOR = 8192, 32
_TRIALS, _LAUNCHES = 5, 20


def measure_gpu_limits() -> Limits:
    """In a child, so that this process holds neither a CUDA context nor device memory while it measures."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as child:
        try:
            return child.submit(probe).result()
        except (ImportError, MemoryError, RuntimeError) as error:
            raise UsageError(f"the GPU's limits cannot be measured: {error}") from error


def probe() -> Limits:
    import cupy

    device, source = cupy.cuda.Device(), SOURCE.read_text()

    def launcher(name: str, blocks: int, *arguments: Any) -> Callable[[], object]:
        kernel = cupy.RawKernel(source, name)
        return lambda: kernel((blocks,), (_THREADS,), arguments)

    def rate(amount: int, launch: Callable[[], object]) -> float:
        seconds = []
        for _ in range(_TRIALS):
            device.synchronize()
            start = time.perf_counter()
            for _ in range(_LAUNCHES):
                launch()
            device.synchronize()
            seconds.append(time.perf_counter() - start)
        return amount * _LAUNCHES / min(seconds)

    size, blocks = _BUFFER_BYTES, _BUFFER_BYTES // _BYTES_PER_BLOCK
    first, second = cupy.empty((2, size // 16), np.complex128)  # only the element's size matters
    workers = device.attributes["MultiProcessorCount"] * _BLOCKS_PER_MULTIPROCESSOR
    sums = cupy.empty(workers * _THREADS, np.float32)
    write = rate(size, launcher("write_chunks", blocks, first))
    read = rate(size, launcher("read_chunks", blocks, first, sums, np.uint32(1)))
    copies = launcher("copy_chunks", blocks, first, second), lambda: cupy.copyto(second, first)
    copy = max(rate(2 * size, launch) for launch in copies)
    arithmetic = launcher("multiply_add", workers, sums, np.float32(0.999), np.int32(_ROUNDS))
    return Limits(rate(2 * _CHAINS * _ROUNDS * sums.size, arithmetic), [size], [read], [write], [copy])
