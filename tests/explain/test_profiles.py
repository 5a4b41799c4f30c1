"""Real workers, with slowdowns so large that a busy machine cannot hide them."""

import os
import platform
import shutil
import sys
from pathlib import Path

import asv_runner
import msgspec
import pytest

from kernelwatch.measure.profiles import goal

from ..measure.suites import write_files, write_suite
from .builds import compile_library, profile

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="profiling needs Linux")

LIBRARY = """
import copy, ctypes, functools, os, threading, time

SLOW = os.environ["SIDE"] == "head"
native = ctypes.CDLL(os.path.join(os.path.dirname(__file__), "planted.so"))

def passed_on(function):
    @functools.wraps(function)
    def wrapper(*arguments):
        return function(*arguments)
    return wrapper

def steady():
    for count in range(3000):
        count * count

class Table:
    @passed_on
    def rebuild(self):
        return [count * count for count in range(15000 if SLOW else 3000)]

def fetch():
    time.sleep(0.006 if SLOW else 0.001)

def snapshot():
    copy.deepcopy([[]] * (2000 if SLOW else 1))

def background():
    for count in range(200000 if SLOW else 40000):
        count * count

def in_thread():
    thread = threading.Thread(target=background)
    thread.start()
    thread.join()

calls = 0

def flush():
    for count in range(2000000):
        count * count

def append():
    global calls
    calls += 1
    steady()
    if SLOW and calls % 40 == 0:
        flush()
"""

SUITE = """
from library import *

def time_method():
    steady()
    Table().rebuild()

def time_sleep():
    steady()
    fetch()

def time_other_library():
    snapshot()

def time_python_thread():
    in_thread()

def time_rare_cost():
    append()

def time_serial():
    native.with_pool(40000000 if SLOW else 100000, 100000)

def time_pooled():
    native.with_pool(100000, 40000000 if SLOW else 100000)

def time_pool_asleep():
    native.with_pool(1000, -60000 if SLOW else -1)

def time_new_thread():
    native.with_new_thread(40000000 if SLOW else 500000)

def wait_in_full(wait):
    microseconds, start = 20000 if SLOW else 2000, time.monotonic_ns()
    wait(microseconds)
    assert time.monotonic_ns() - start >= 1000 * microseconds, "the wait was cut short"

def select(microseconds):
    assert ctypes.CDLL(None).select(0, None, None, None, (ctypes.c_long * 2)(0, microseconds)) == 0

def time_nap():
    wait_in_full(native.with_nap)

def time_select():
    wait_in_full(select)

class WithSetup:
    def setup(self):
        steady()

    def time_call(self):
        Table().rebuild()
"""


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("profiles")
    write_suite(root, suite=SUITE)
    write_files(root, {"base/library.py": LIBRARY, "head/library.py": "\n" * 7 + LIBRARY})
    compile_library(Path(__file__).with_name("planted.cpp"), root / "base/planted.so")
    shutil.copy(root / "base/planted.so", root / "head")
    for side in "base", "head":  # for interpreters that have no packages
        for folder in Path(asv_runner.__file__).parents[1].glob("asv_runner*"):
            (root / side / folder.name).symlink_to(folder)
    return root


@pytest.fixture(autouse=True)
def short_rounds(monkeypatch):
    monkeypatch.setattr(goal, "ROUND_SECONDS", 0.2)


@pytest.mark.parametrize(
    ("case", "name", "file"),
    [
        ("time_method", "Table.rebuild", "library.py"),
        ("time_sleep", "fetch (waiting)", "library.py"),
        ("time_python_thread", "background", "library.py"),
        ("time_rare_cost", "flush", "library.py"),
        ("time_serial", "planted::serial_part", "planted.so"),
        ("time_pooled", "planted::pooled_part", "planted.so"),
        ("time_pool_asleep", "planted::nap (waiting)", "planted.so"),
        ("time_new_thread", "planted::errand", "planted.so"),
    ],
)
def test_the_planted_function_is_first(root, case, name, file):
    found = profile(root, case)
    first = found.functions[0]
    assert (first.name, first.file, first.caller) == (name, file, "")
    assert first.growth > 0.4 * (found.head_seconds - found.base_seconds) > 0
    assert sum(stack.head_seconds for stack in found.stacks) == pytest.approx(found.head_seconds, rel=1e-3)
    assert str(root.parent).encode() not in msgspec.json.encode(found)


def innermost_frames(found):
    return " ".join(stack.frames[-1] for stack in found.stacks)


def test_a_native_sleep_lasts_as_long_as_it_asked_to(root):
    """The benchmark fails if any call ends early, and the name shows that ticks did come during the wait."""
    assert "planted::nap (waiting)" in innermost_frames(profile(root, "time_nap"))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="elsewhere its first argument is lost")
def test_a_native_select_lasts_as_long_as_it_asked_to(root):
    assert "select (waiting)" in innermost_frames(profile(root, "time_select"))


def test_another_librarys_function_names_the_caller(root):
    first = profile(root, "time_other_library").functions[0]
    assert first.name in ("deepcopy", "_deepcopy_list")
    assert (first.file, first.caller) == ("copy.py", "snapshot")


def test_only_the_timed_call_is_in_the_stacks(root):
    stacks = profile(root, "WithSetup.time_call").stacks
    assert not any("steady" in frame or "setup" in frame for stack in stacks for frame in stack.frames)
    assert max(stacks, key=lambda stack: stack.head_seconds).frames == [
        "WithSetup.time_call (benchmarks/suite.py)",
        "passed_on.<locals>.wrapper (library.py)",
        "Table.rebuild (library.py)",
    ]


def other_pythons():
    """One that pyenv has for each way in which frames are linked."""
    versions = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv", "versions")
    return [path for minor in (8, 12, 13) for path in sorted(versions.glob(f"3.{minor}.*/bin/python"))[:1]]


@pytest.mark.parametrize("python", other_pythons(), ids=lambda path: path.parents[1].name)
def test_other_interpreters_give_the_same_name(root, python):
    assert profile(root, "time_method", python=python).functions[0].name == "Table.rebuild"
