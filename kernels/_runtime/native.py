"""Loads the compiled libraries, and holds their settings: threads, instruction set and buffer pool."""

import functools
import operator
import os
from types import ModuleType

from . import quotas
from .errors import BackendUnavailable
from .imports import import_late

MAX_THREADS = 1024
_INSTRUCTION_SETS = ("baseline", "avx2", "avx512")  # in the order of `Isa` in isa.h


@functools.cache
def extension(family: str) -> ModuleType:
    """The library built from the family's folder, such as "bias". It is loaded on first use."""
    runtime()
    return _load(family)


@functools.cache
def runtime() -> ModuleType:
    """The library that all families share, set up from the environment."""
    module = _load("runtime")
    threads = _count_from_environment("KERNELS_NUM_THREADS", min(quotas.usable_cpus(), MAX_THREADS))
    module.set_num_threads(_checked_threads("KERNELS_NUM_THREADS", threads))
    pool_mib = min(1024, quotas.usable_memory_bytes() // 8 >> 20)
    module.set_buffer_pool_limit(_count_from_environment("KERNELS_POOL_MIB", pool_mib) << 20)
    if name := os.environ.get("KERNELS_ISA"):
        _activate(module, "KERNELS_ISA", name)
    return module


def get_num_threads() -> int:
    """The most threads that one native call uses."""
    return runtime().num_threads()


def set_num_threads(n: int) -> None:
    """Let each native call use up to `n` threads. The default is the CPUs that this process may use."""
    runtime().set_num_threads(_checked_threads("n", operator.index(n)))


def instruction_sets() -> tuple[str, ...]:
    """The instruction sets that this CPU can run, the fastest last."""
    return _offered(runtime())


def get_instruction_set() -> str:
    """The instruction set that native calls use."""
    return _INSTRUCTION_SETS[runtime().active_isa()]


def set_instruction_set(name: str) -> None:
    """Hold native calls to one of `instruction_sets()`."""
    _activate(runtime(), "name", name)


def release_memory() -> None:
    """Give the freed buffers that are being kept for reuse back to the system."""
    runtime().release_pooled_buffers()


def _load(family: str) -> ModuleType:
    try:
        return import_late(f"kernels._native_{family}")
    except ImportError as error:
        raise BackendUnavailable(
            f"the native backend is not built in {os.path.dirname(os.path.dirname(__file__))} ({error}); "
            "in a checkout, run `pip install -e .`"
        ) from error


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
