"""Gives each case a copy of a process that has imported its module, where a copy is as good as new."""

from __future__ import annotations

import atexit
import fcntl
import os
import random
import warnings
from typing import Any

from . import system

_THREADS_THAT_EXPECT_FORKS = ("jemalloc_bg_thd",)


def can_fork(files_at_start: set[int]) -> bool:
    """A copy would lack this process's threads and children, and share its files' positions."""
    if not system.HAS_PROC or system.has_children():
        return False
    for descriptor, path in system.open_files().items():
        is_log = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND
        if descriptor not in files_at_start and not is_log and path not in (os.devnull, "/dev/urandom"):
            return False
    if system.thread_count() == 1:
        return True
    # OpenBLAS ends its threads at a fork, and starts them again when they are needed.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if not child:
        os._exit(0)
    os.waitpid(child, 0)
    return not any(_is_needed(thread) for thread in os.listdir("/proc/self/task"))


def _is_needed(thread: str) -> bool:
    try:
        name = system.read(f"task/{thread}/comm").strip()
    except OSError:
        return False
    return int(thread) != os.getpid() and name not in _THREADS_THAT_EXPECT_FORKS


def fork(output: int, chance: Any) -> int:
    """As `os.fork`. The child leads a session of its own, prints to `output`, and draws as `chance` says."""
    child = os.fork()
    if not child:
        os.setsid()
        random.setstate(chance)  # Python has just reseeded it, but the module may have chosen a seed
        atexit._clear()
        os.dup2(output, 1)
        os.dup2(output, 2)
    os.close(output)
    return child
