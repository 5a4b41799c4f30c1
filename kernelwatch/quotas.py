"""The cores and memory that this process may really use, in a container too."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

_CGROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIPS = Path("/proc/self/cgroup")


def allowed_cpus() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def usable_cpus() -> int:
    shares = [
        *(_numbers(folder, "cpu.max") for folder in _folders("")),
        *(_numbers(folder, "cpu.cfs_quota_us", "cpu.cfs_period_us") for folder in _folders("cpu")),
    ]
    return min(
        [len(allowed_cpus()), *(math.ceil(share[0] / share[1]) for share in shares if len(share) == 2)]
    )


def usable_memory() -> int:
    limits = [
        *(limit for folder in _folders("") for limit in _numbers(folder, "memory.max")),
        *(limit for folder in _folders("memory") for limit in _numbers(folder, "memory.limit_in_bytes")),
    ]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *limits])


def _folders(controller: str) -> Iterator[Path]:
    """This process's control group and those above it. Version 2 has one tree, under no controller's name."""
    for line in _MEMBERSHIPS.read_text().splitlines() if _MEMBERSHIPS.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            yield from (_CGROUPS / controller / each for each in (own, *own.parents))


def _numbers(folder: Path, *names: str) -> list[int]:
    """Without the "max" and -1 that stand for no limit."""
    texts = [(folder / name).read_text() for name in names if (folder / name).exists()]
    return [int(word) for text in texts for word in text.split() if word.isdecimal()]
