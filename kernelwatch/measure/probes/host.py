"""Measures the host's limits with the native probes: the best rate that any way of looping reaches."""

import ctypes
import importlib.util
import itertools
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ...errors import UsageError
from ...limits import Limits

_MIB = 1 << 20
_SIZES_PAST_L1 = [size * _MIB for size in (1, 4, 16, 32, 64, 128, 256, 1024)]
_L1_BYTES = 32 << 10
_PAGE_BYTES = 4096
_BYTES_IN_A_TRIAL = 128 * _MIB  # for each thread: long beside the time that threads take to start together
_WAYS = list(itertools.product((1, 2, 4, 8), (False, True)))  # runs at once, and whether to bypass the cache
_FINALISTS, _FINAL_TRIALS = 2, 3
_MULTIPLY_ADD_TRIALS = 4  # before each size


def measure_host_limits(threads: int) -> Limits:
    sizes = [_L1_BYTES * threads, *(size for size in _SIZES_PAST_L1 if size > _L1_BYTES * threads)]
    with ThreadPoolExecutor(threads) as pool:
        probes = _Probes(pool, threads, sizes[-1])
        flops, read, write, copy = 0.0, [], [], []
        for size in sizes:
            # Spread over the whole run, so that some trial finds the cores undisturbed.
            flops = max(flops, *(probes.multiply_add() for _ in range(_MULTIPLY_ADD_TRIALS)))
            read.append(probes.bandwidth(size, reads=True, writes=False))
            write.append(probes.bandwidth(size, reads=False, writes=True))
            copy.append(probes.bandwidth(size, reads=True, writes=True))
        return Limits(flops, sizes, read, write, copy)


class _Probes:
    def __init__(self, pool: ThreadPoolExecutor, threads: int, largest: int) -> None:
        spec = importlib.util.find_spec("kernelwatch._probes")
        library = spec and ctypes.CDLL(spec.origin)  # its calls release the GIL
        if not library or not hasattr(library, "widest_instruction_set"):
            raise UsageError("the hardware probes come with the kernels: install the whole of kernelwatch")
        library.widest_instruction_set.restype = ctypes.c_char_p
        suffix = library.widest_instruction_set().decode()
        self._move, self._multiply_add = library[f"move_{suffix}"], library[f"multiply_add_{suffix}"]
        pointer, count = ctypes.c_void_p, ctypes.c_int64
        self._move.argtypes = [pointer, pointer, count, ctypes.c_int, ctypes.c_bool, count]
        self._multiply_add.argtypes, self._multiply_add.restype = [count], ctypes.c_double
        self._pool, self._threads = pool, threads
        self._memory = np.ones(largest + _PAGE_BYTES, np.uint8)
        self._start = self._memory.ctypes.data + -self._memory.ctypes.data % _PAGE_BYTES

    def multiply_add(self) -> float:
        return self._rate(lambda thread: self._multiply_add(2_000_000))

    def bandwidth(self, size: int, *, reads: bool, writes: bool) -> float:
        share = size // self._threads // _PAGE_BYTES * _PAGE_BYTES
        length = share // (reads + writes)

        def trial(runs: int, bypass: bool, repeats: int = max(1, _BYTES_IN_A_TRIAL // share)) -> float:
            def move(thread: int) -> float:
                first = self._start + thread * share
                source, target = first if reads else None, first + share - length if writes else None
                self._move(source, target, length, runs, bypass, repeats)
                return share * repeats

            return self._rate(move)

        finalists = sorted(_WAYS, key=lambda way: trial(*way))[-_FINALISTS:]
        return max(trial(*way) for way in finalists for _ in range(_FINAL_TRIALS))

    def _rate(self, work: Callable[[int], float]) -> float:
        """What all threads do together in a second; `work` returns how much one has done."""
        together = threading.Barrier(self._threads)

        def timed(thread: int) -> tuple[float, float, float]:
            together.wait()
            return time.perf_counter(), work(thread), time.perf_counter()

        starts, amounts, ends = zip(*self._pool.map(timed, range(self._threads)), strict=True)
        return sum(amounts) / (max(ends) - min(starts))
