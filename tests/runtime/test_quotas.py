"""Control groups as Linux shows them, laid out under a temporary root, for both copies of their reader."""

import os

import pytest

from kernels._runtime import quotas as in_kernels
from kernelwatch import quotas as in_tool

MIB = 1 << 20
V2 = "30 25 0:26 {} /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
V1 = (
    "21 1 8:1 / / rw - ext4  rw\n"
    "31 25 0:27 {0} /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
    "32 25 0:28 {0} /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
)
V1_GROUPS = "5:cpuset:/other\n4:memory:/pod/a\n2:cpu,cpuacct:/pod/a\n0::/\n"


def v1_files(folder, quota, memory):
    return {
        f"cpu,cpuacct/{folder}/cpu.cfs_quota_us": quota,
        f"cpu,cpuacct/{folder}/cpu.cfs_period_us": 100000,
        f"memory/{folder}/memory.limit_in_bytes": memory,
    }


CASES = {
    "none": ("", "", {}, 64, None),
    "v2": ("0::/\n", V2.format("/"), {"cpu.max": "250000 100000", "memory.max": 64 * MIB}, 3, 64 * MIB),
    "v2 unlimited": ("0::/\n", V2.format("/"), {"cpu.max": "max 100000", "memory.max": "max"}, 64, None),
    "v2 ancestor": (
        "0::/pod/a\n",
        V2.format("/"),
        {"pod/cpu.max": "5000 100000", "pod/a/cpu.max": "400000 100000", "pod/memory.high": 32 * MIB},
        1,
        32 * MIB,
    ),
    "v1 host": (V1_GROUPS, V1.format("/"), v1_files("pod/a", 200000, 48 * MIB), 2, 48 * MIB),
    "v1 container": (V1_GROUPS, V1.format("/pod/a"), v1_files(".", 400000, 16 * MIB), 4, 16 * MIB),
    "v1 unlimited": (V1_GROUPS, V1.format("/"), v1_files("pod/a", -1, 2**63 - 4096), 64, None),
    "v2 mounted elsewhere": (
        "0::/\n",
        V2.format("/").replace("/sys/fs/cgroup", "/sys/fs/cgroup/unified"),
        {"unified/cpu.max": "200000 100000", "unified/memory.max": 8 * MIB},
        2,
        8 * MIB,
    ),
    "unreadable": ("0::/\n", V2.format("/"), {"cpu.max/a folder": 1, "memory.max/a folder": 1}, 64, None),
    "above the machine": ("0::/\n", V2.format("/"), {"cpu.max": "9900000 100000"}, 64, None),
}


@pytest.mark.parametrize(("groups", "mounts", "files", "cpus", "memory"), CASES.values(), ids=CASES)
@pytest.mark.parametrize(
    ("usable_cpus", "usable_memory"),
    [(in_kernels.usable_cpus, in_kernels.usable_memory_bytes), (in_tool.usable_cpus, in_tool.usable_memory)],
    ids=["kernels", "tool"],
)
def test_the_tightest_limit_counts(
    tmp_path, monkeypatch, usable_cpus, usable_memory, groups, mounts, files, cpus, memory
):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(64), raising=False)
    files = {f"sys/fs/cgroup/{name}": f"{value}\n" for name, value in files.items()}
    for name, text in (files | {"proc/self/cgroup": groups, "proc/self/mountinfo": mounts}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert usable_cpus(tmp_path) == cpus
    assert usable_memory(tmp_path) == (memory or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
