"""Replays a long series of launches of one kernel as a CUDA graph.

A graph fixes its kernels' arguments. So the kernel is given only the address of a plan in device memory,
which is rewritten before each replay: one graph then serves any arrays, and keeps none of them alive.
Only our own kernel is captured, since CuPy 14.2 refuses to call cuBLAS during a capture.
"""

import threading
from functools import lru_cache
from typing import Any

import numpy as np

from .. import cuda
from ..arrays import Array
from .launch import Grid, Kernel, kernel

_FEWEST_REPLAYED_LAUNCHES = 4


def launch_series(step: Kernel, blocks: Grid, count: int, plan: np.ndarray) -> None:
    """Run `step(plan, i)` for each i below `count`, in order, on the current stream. `plan` is one record."""
    cupy = cuda.require()
    stream = cupy.cuda.get_current_stream()
    words = plan.nbytes // 8
    write_plan = kernel("_runtime/cuda/graph.cu", "write_plan", words)
    if count < _FEWEST_REPLAYED_LAUNCHES or stream.is_capturing():
        device_plan = cupy.empty(words, np.int64)
        write_plan(1, plan, device_plan)
        _launch_each(step, blocks, count, device_plan)
    else:
        # Work on one stream runs in order, so a plan that one thread uses on one stream needs no lock.
        owner = (threading.get_ident(), cupy.cuda.runtime.getDevice(), stream.ptr)
        graph, device_plan = _capture(step, blocks, count, words, owner)
        write_plan(1, plan, device_plan)
        graph.launch(stream)


@lru_cache(maxsize=256)
def _capture(step: Kernel, blocks: Grid, count: int, words: int, owner: object) -> tuple[Any, Array]:
    cupy = cuda.require()
    device_plan = cupy.empty(words, np.int64)
    step.load()
    with cupy.cuda.Stream(non_blocking=True) as recorder:  # the default stream cannot be captured
        recorder.begin_capture()
        try:
            _launch_each(step, blocks, count, device_plan)
        finally:
            graph = recorder.end_capture()
    return graph, device_plan


def _launch_each(step: Kernel, blocks: Grid, count: int, device_plan: Array) -> None:
    for index in range(count):
        step(blocks, device_plan, index)
