"""Chooses the cores on which a suspended worker's threads wake up. Only Linux allows it.

Left alone, the scheduler often wakes two threads on one core, since the parent still holds the other.
Threads that wait for each other by spinning (OpenBLAS, OpenMP) then take many times as long.
"""

import contextlib
import os
import sys
from pathlib import Path

_PROCESSOR_FIELD = 36  # of /proc/PID/stat, counted from the end of the name


def last_cpu(pid: int) -> int | None:
    if sys.platform != "linux":
        return None
    return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[_PROCESSOR_FIELD])


def confine_threads(pid: int, cpu: int) -> list[tuple[int, list[int]]]:
    """Hold the main thread to `cpu` and the others off it, within what each is allowed already.

    Returns the changed threads and the CPUs that they had, for the worker to restore once it is awake.
    """
    changed = []
    for thread in map(int, os.listdir(f"/proc/{pid}/task")):
        with contextlib.suppress(ProcessLookupError):
            allowed = os.sched_getaffinity(thread)
            confined = allowed & {cpu} if thread == pid else allowed - {cpu}
            if confined and confined != allowed:
                os.sched_setaffinity(thread, confined)
                changed.append((thread, sorted(allowed)))
    return changed
