"""What Linux says about this process. Elsewhere, the cautious answer."""

from __future__ import annotations

import contextlib
import os
import re
import resource
import sys
import threading

from .channel import as_text

IS_LINUX = sys.platform == "linux"
HAS_PROC = IS_LINUX and os.access("/proc/self/maps", os.R_OK)
stat = os.stat  # `reach` replaces the one in `os`
real_open = open  # a benchmark may replace the built-in one
own_threads = 0  # the profiler's, which are none of the benchmark's
_SIZES = re.compile(r"(VmHWM|RssAnon|RssFile):\s*(\d+)")


def read(name: str) -> str:
    with real_open(f"/proc/self/{name}", errors="surrogateescape") as file:
        return file.read()


def thread_count() -> int:
    return stat("/proc/self/task").st_nlink - 2 - own_threads if HAS_PROC else threading.active_count()


def has_children() -> bool:
    if not IS_LINUX:
        return False
    try:
        os.waitid(os.P_ALL, 0, os.WNOHANG | os.WNOWAIT | os.WEXITED)
    except ChildProcessError:
        return False
    return True


def work_of_children() -> int:
    """Grows whenever a child has ended."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_minflt


def open_files() -> dict[int, str]:
    found = {}
    for name in os.listdir("/proc/self/fd") if HAS_PROC else ():
        with contextlib.suppress(OSError):
            found[int(name)] = os.readlink(f"/proc/self/fd/{name}")
    return found


def mapped_files() -> set[str]:
    return set(re.findall(r" (/.*)", read("maps"))) if HAS_PROC else set()


def bytes_written() -> int:
    """To any file, by any code. The channel's `send` does not count."""
    with contextlib.suppress(OSError):
        return int(re.findall(r"wchar: (\d+)", read("io"))[0])
    return 0


def restart_peak_memory() -> None:
    with contextlib.suppress(OSError), real_open("/proc/self/clear_refs", "w") as file:
        file.write("5")


def memory_sizes() -> dict[str, int]:
    """In bytes, by their names in /proc."""
    sizes = _SIZES.findall(read("status")) if HAS_PROC else ()
    return {name: int(size) << 10 for name, size in sizes}


HAS_MEMORY_SIZES = len(memory_sizes()) == 3  # a sandbox may give only some


def peak_memory() -> int:
    """In bytes. On Linux `ru_maxrss` would start from the size of whichever process launched this one."""
    if HAS_PROC:
        return memory_sizes()["VmHWM"]
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << (10 if IS_LINUX else 0)


def peak_of_children() -> int:
    """Of the largest that has ended, on Linux."""
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss << 10


def seconds_waiting_for_a_core() -> float:
    """So far, of the main thread."""
    with contextlib.suppress(OSError, IndexError):
        return int(read("schedstat").split()[1]) / 1e9
    return 0.0


def import_path() -> list[str]:
    return [as_text(os.path.abspath(folder)) for folder in sys.path]


def version_of(distribution: str) -> str:
    module = "importlib.metadata" if sys.version_info >= (3, 8) else "importlib_metadata"
    return __import__(module, fromlist=["version"]).version(distribution)
