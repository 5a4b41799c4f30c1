"""The build's cache of objects, on a project of one small file."""

import ctypes
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ..python import BUILD_FILES, ROOT

SOURCES = "kernelwatch/measure/probes"


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


def build(folder, cache, answer=1, flags=""):
    """Whether anything was compiled, and what the library answers."""
    for name in (SOURCES, "kernels", "benchmarks"):
        (folder / name).mkdir(parents=True)
    for name in BUILD_FILES:
        shutil.copy(ROOT / name, folder)
    (folder / SOURCES / "the answer.h").write_text(f"#ifndef ANSWER\n#define ANSWER {answer}\n#endif\n")
    (folder / SOURCES / "answer.cpp").write_text(
        '#include "the answer.h"\nextern "C" [[gnu::visibility("default")]] int answer() { return ANSWER; }\n'
    )
    log = subprocess.check_output(
        [sys.executable, "setup.py", "build_ext", "--inplace"],
        cwd=folder,
        env=os.environ | {"KERNELS_OBJECT_CACHE": str(cache), "KERNELS_CXXFLAGS": flags},
        stderr=subprocess.STDOUT,
        text=True,
    )
    (library,) = (folder / "kernelwatch").rglob("*.so")
    return "answer.cpp" in log, ctypes.CDLL(library).answer()


def test_only_a_change_of_header_or_flags_compiles_again(tmp_path, cache):
    with ThreadPoolExecutor(2) as pool:
        together = pool.map(build, [tmp_path / "a", tmp_path / "b"], [cache] * 2)
    assert [answer for _, answer in together] == [1, 1]
    assert build(tmp_path / "c", cache, answer=2) == (True, 2)
    assert build(tmp_path / "d", cache, flags="-DANSWER=3") == (True, 3)
    assert build(tmp_path / "with a space", cache) == (False, 1)


def test_damaged_entries_are_replaced_and_old_ones_dropped(tmp_path, cache):
    build(tmp_path / "a", cache)
    (entry,) = cache.iterdir()
    entry.write_bytes(entry.read_bytes()[:-9])
    old, foreign = cache / f"{'0' * 32}-{'0' * 32}.entry", cache / "notes.txt"
    for path in (old, foreign):
        path.touch()
        os.truncate(path, 300 << 20)
        os.utime(path, (0, 0))
    assert build(tmp_path / "b", cache) == (True, 1)
    assert set(cache.iterdir()) == {entry, foreign}
