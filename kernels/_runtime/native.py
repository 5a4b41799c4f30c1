"""Loads the compiled extension, and holds its settings: threads, instruction set and buffer pool."""

import functools
import operator
import os
from types import ModuleType

from .errors import BackendUnavailable
from .imports import import_late

MAX_THREADS = 1024
_INSTRUCTION_SETS = ("baseline", "avx2", "avx512")  # in the order of `Isa` in isa.h


@functools.cache
def extension() -> ModuleType:
    """`kernels._native`, set up from the environment."""
    try:
        module = import_late("kernels._native")
    except ImportError as error:
        raise BackendUnavailable(
            f"the native backend is not built in {os.path.dirname(os.path.dirname(__file__))} ({error}); "
            "in a checkout, run `pip install -e .`"
        ) from error
    threads = _count_from_environment("KERNELS_NUM_THREADS", default=_usable_cpus())
    module.set_num_threads(_checked_threads("KERNELS_NUM_THREADS", threads))
    module.set_buffer_pool_limit(_count_from_environment("KERNELS_POOL_MIB", _default_pool_mib()) << 20)
    if name := os.environ.get("KERNELS_ISA"):
        _activate(module, "KERNELS_ISA", name)
    return module


def get_num_threads() -> int:
    """The most threads that one native call uses."""
    return extension().num_threads()


def set_num_threads(n: int) -> None:
    """Let each native call use up to `n` threads. The default is the CPUs that this process may use."""
    extension().set_num_threads(_checked_threads("n", operator.index(n)))


def instruction_sets() -> tuple[str, ...]:
    """The instruction sets that this CPU can run, the fastest last."""
    return _offered(extension())


def get_instruction_set() -> str:
    """The instruction set that native calls use."""
    return _INSTRUCTION_SETS[extension().active_isa()]


def set_instruction_set(name: str) -> None:
    """Hold native calls to one of `instruction_sets()`."""
    _activate(extension(), "name", name)


def release_memory() -> None:
    """Give the freed buffers that are being kept for reuse back to the system."""
    extension().release_pooled_buffers()


def _offered(module: ModuleType) -> tuple[str, ...]:
    return _INSTRUCTION_SETS[: module.best_isa() + 1]


def _activate(module: ModuleType, argument: str, name: str) -> None:
    if name not in _offered(module):
        raise ValueError(f"{argument} is {name!r}, but this CPU offers {', '.join(_offered(module))}")
    module.set_active_isa(_INSTRUCTION_SETS.index(name))


def _checked_threads(argument: str, count: int) -> int:
    if not 1 <= count <= MAX_THREADS:
        raise ValueError(f"{argument} is {count}, but the thread count must be from 1 to {MAX_THREADS}")
    return count


def _count_from_environment(variable: str, default: int) -> int:
    text = os.environ.get(variable, "").strip()
    if text and not text.isdecimal():
        raise ValueError(f"{variable} is {text!r}, but it must be a whole number")
    return int(text) if text else default


def _usable_cpus() -> int:
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(count or 1, MAX_THREADS)


def _default_pool_mib() -> int:
    memory_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20
    return min(1024, memory_mib // 8)
