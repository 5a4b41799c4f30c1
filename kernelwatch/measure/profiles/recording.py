"""What a worker's profiler hands back, and how to ask for it."""

import ctypes
import functools
import importlib.util
from enum import IntEnum

from msgspec import Struct

from ...errors import UsageError


class State(IntEnum):
    WORKING = 0
    BLOCKED = 1
    SPINNING = 2


class Sample(Struct, array_like=True):
    """Where one thread was during the `ticks` up to `last_tick`."""

    is_caller: int  # the thread that makes the benchmark's calls
    last_tick: int
    ticks: int
    ticks_on_core: int
    state: State
    stack: int

    @property
    def span(self) -> range:
        return range(self.last_tick - self.ticks + 1, self.last_tick + 1)


class Recording(Struct):
    stacks: list[tuple[list[int], list[int]]]  # native addresses, and those of Python's code; innermost first
    codes: list[tuple[int, str, str, int]]  # address, name, file and line
    import_path: list[str]
    samples: list[Sample] = []
    rises: list[int] = []  # in a recording of memory: the bytes that each stack has added to the peak
    maps: str = ""  # as /proc gives them
    interpreter: int = 0  # an address in it
    plain_turns: list[int] = []  # those that were not profiled


@functools.cache
def native_library() -> ctypes.CDLL:
    spec = importlib.util.find_spec("kernelwatch._probes")
    library = spec and ctypes.CDLL(spec.origin)
    if not library or not hasattr(library, "demangle"):
        raise UsageError("the profiler was not built: install a C++17 compiler, and then kernelwatch again")
    if not hasattr(library, "profiler_open"):
        raise UsageError("profiling needs Linux, on x86-64 or 64-bit Arm")
    return library
