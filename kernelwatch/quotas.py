"""The cores and memory that this process may really use, in a container too (cgroup v1 and v2).

The tool may not import the kernels, so they have a copy. One test holds both to the same answers.
"""

import math
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_ROOT = Path("/")


def allowed_cpus() -> list[int]:
    if hasattr(os, "sched_getaffinity"):
        return sorted(os.sched_getaffinity(0))
    return list(range(os.cpu_count() or 1))


def usable_cpus(root: Path = _ROOT) -> int:
    counts = [len(allowed_cpus())]
    for group in _groups(root, "cpu"):
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                counts.append(math.ceil(quota / period))
    return min(counts)


def usable_memory(root: Path = _ROOT) -> int:
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for group in _groups(root, "memory"):
        sizes += _numbers(group, "memory.max", "memory.high", "memory.limit_in_bytes")
    return min(sizes)


def _groups(root: Path, controller: str) -> Iterator[Path]:
    """The folders of this process's control groups and of their ancestors, whose limits hold too."""
    paths = {}
    for line in _text(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            paths["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _text(root / "proc/self/mountinfo").splitlines():
        _, _, _, shown, mount_point, *_, kind, _, options = line.split(" ")
        if kind not in paths or (kind == "cgroup" and controller not in options.split(",")):
            continue
        # A container's mount often shows only its own group.
        own = paths[kind].relative_to(shown) if paths[kind].is_relative_to(shown) else PurePosixPath()
        yield from (root / mount_point.lstrip("/") / folder for folder in (own, *own.parents))


def _numbers(group: Path, *names: str) -> list[int]:
    """Those in the files that exist. No limit is written as "max" or -1, and left out."""
    return [int(word) for name in names for word in _text(group / name).split() if word.isdecimal()]


def _text(path: Path) -> str:
    try:
        return os.fsdecode(path.read_bytes())
    except OSError:
        return ""
