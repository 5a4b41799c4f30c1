"""Memory, imports and first calls, in a real project."""

import json
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")

TOY = """
import ctypes, functools, time
{}
libc = ctypes.CDLL(None)
libc.malloc.restype = ctypes.c_void_p

def fill(size):
    block = ctypes.c_void_p(libc.malloc(size))
    ctypes.memset(block, 1, size)
    libc.free(block)

def load():
    fill({} << 20)

@functools.cache
def table():
    time.sleep({})
"""
SUITE = """
import toy

class Load:
    regression_threshold = 0.9

    def setup(self):
        blocks = [b"x" * 100_000 for _ in range(400)]  # which leave room in the heap
        self.last = blocks[-1]

    def timer(self, steps=iter(range(10**9))):
        return next(steps)

    def time_load(self):
        toy.load()

def time_table():
    toy.table()

time_table.regression_threshold = 0.9
"""


@pytest.fixture(scope="module")
def project(make_scratch):
    project = make_scratch(suite=SUITE)
    project.commit("Light", {"toy.py": TOY.format("", 4, 0.005)})
    project.commit("Heavy", {"toy.py": TOY.format("time.sleep(0.2); BLOB = b'x' * (50 << 20)", 24, 0.1)})
    return project


def test_each_is_listed_stored_and_counts_only_when_asked(project):
    command = "compare", "HEAD~", "HEAD", "--json", "../costs.json", "--markdown", "../costs.md"
    output = project.kernelwatch(*command).stdout
    found = json.loads((project.root.parent / "costs.json").read_text())
    load, table = sorted(found["cases"], key=lambda case: case["name"])
    (package,) = found["imports"]

    assert (load["memory"]["verdict"], table["memory"]["verdict"]) == ("slower", "same")
    assert load["memory"]["head_bytes"] - load["memory"]["base_bytes"] == pytest.approx(20 << 20, rel=0.1)
    assert [(each["name"], each["line"]) for each in load["memory"]["causes"]] == [("load", 12)]
    assert table["first_call"]["verdict"] == "slower" and table["first_call"]["head_seconds"] >= 0.09
    assert (package["name"], package["verdict"], package["memory"]["verdict"]) == ("toy", "slower", "slower")
    assert [each["name"] for each in package["causes"]] == ["toy"]
    for text in output, (project.root.parent / "costs.md").read_text():
        assert "import toy" in text and "first call" in text and "MiB in load (toy.py:12)" in text
        assert "all load toy.py" in text

    project.kernelwatch("report", "../costs.json", "--fail-on", "first-call", expect=1)
    stored = project.asv("compare", "HEAD~", "HEAD").stdout
    assert "import toy" in stored and "first call" in stored and "MiB" in stored


def test_an_import_that_only_the_set_up_makes_and_no_memory_for_a_mere_child(make_scratch):
    suite = """
        import subprocess

        class Child:
            regression_threshold = 0.9

            def setup(self):
                import toy

            def time_true(self):
                subprocess.run(["true"])
    """
    project = make_scratch(suite=suite)
    project.commit("Heavy", {"toy.py": "import time; time.sleep(0.2); BLOB = b'x' * (100 << 20)"})
    options = "--json", "../costs.json", "--no-explain", "--budget", "2"
    options += "--fail-on", "import,memory,first-call"  # a larger process may be slower at its first fork
    done = project.kernelwatch("compare", "HEAD~", "HEAD", *options, expect=None)
    assert done.returncode in (1, 3) and "Only with --fail-on" not in done.stdout
    found = json.loads((project.root.parent / "costs.json").read_text())
    ((case,), (package,)) = found["cases"], found["imports"]
    assert (case["memory"]["verdict"], package["verdict"]) == ("same", "slower")
    assert package["causes"][0]["growth"] <= package["head_seconds"]
