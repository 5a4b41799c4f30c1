"""`explain`, and what `compare` explains by itself, in a real project."""

import json
import signal
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="profiling needs Linux")

TOY = """
def steady():
    for count in range(2000):
        count * count

def parse():
    for count in range({size}):
        count * count
"""

SUITE = """
import os, time
import toy

def is_profiled():
    return "_probes" in open("/proc/self/maps").read()

class Suite:
    setup_once = True
    repeat = (1, 100000, 0.15)
    params = ["a/b"]

    def setup(self, name):
        self.trouble = os.environ.get("TROUBLE")

    def teardown(self, name):
        if self.trouble == "crash" and is_profiled():
            os._exit(7)
        if self.trouble == "hang" and is_profiled():
            time.sleep(60)

    def time_work(self, name):
        toy.steady()
        toy.parse()

def time_broken():
    raise ValueError("no such thing")

def track_size():
    return 1
"""
CASE = "suite.Suite.time_work('a/b')"


@pytest.fixture(scope="module")
def project(make_scratch):
    project = make_scratch(suite=SUITE)
    project.commit("Quick", {"toy.py": TOY.format(size=2000)})
    project.commit("Slow", {"toy.py": TOY.format(size=20000)})
    return project


def test_explain_takes_a_cases_own_name_and_writes_both_files(project):
    done = project.kernelwatch(
        "explain", "HEAD~", "-b", CASE, "--budget", "1", "--json", "../a.json", "--html", "../a.html"
    )
    found = json.loads((project.root.parent / "a.json").read_text())
    assert (found["format"], found["case"]) == (1, CASE)
    assert (found["base"], found["head"]) == (project.git("rev-parse", "HEAD~"), "working tree")
    first = found["functions"][0]
    assert (first["name"], first["file"]) == ("parse", "toy.py")
    assert first["head_seconds"] > 4 * first["base_seconds"] > 0
    assert "(the whole call)" in done.stdout and "parse (toy.py)" in done.stdout
    page = (project.root.parent / "a.html").read_text()
    assert "parse (toy.py)" in page and str(project.root.parents[1]) not in page
    assert not project.results.exists()


@pytest.mark.parametrize(
    ("pattern", "status", "words"),
    [
        ("time_", 2, "must pick one case, and it matches 2"),
        ("track_size", 2, "does not time a call"),
        ("time_broken", 3, "ValueError: no such thing"),
    ],
)
def test_explain_says_what_is_wrong(project, pattern, status, words):
    assert words in project.kernelwatch("explain", "HEAD~", "HEAD", "-b", pattern, expect=status).stdout


def test_compare_names_the_cause_and_keeps_it(project):
    command = "compare", "HEAD~", "HEAD", "-b", "time_work"
    done = project.kernelwatch(*command, "--markdown", "../a.md", expect=1)
    assert (
        done.stdout.index("1 slower")
        < done.stdout.index("Profiling")
        < done.stdout.index("in parse (toy.py:6)")
    )
    assert "in parse (toy.py:6)" in (project.root.parent / "a.md").read_text()
    again = project.kernelwatch(*command, "--flame-graphs", "../graphs/new", expect=1)
    assert "in parse (toy.py:6)" in again.stdout and "Profiling" not in again.stdout
    (graph,) = (project.root.parent / "graphs/new").iterdir()
    assert graph.name.startswith("suite.Suite.time_work-a-b-") and "parse (toy.py)" in graph.read_text()


def test_a_crash_while_profiling_changes_no_verdict(project):
    command = "compare", "HEAD~", "HEAD", "-b", "time_work", "--fresh"
    done = project.kernelwatch(*command, env={"TROUBLE": "crash"}, expect=1)
    assert "1 slower" in done.stdout and "is not explained: failed on the" in done.stdout


def test_ctrl_c_while_profiling_keeps_the_pairs(project):
    project.commit("Slower", {"toy.py": TOY.format(size=30000)})
    command = "compare", "HEAD~2", "HEAD", "-b", "time_work"
    with project.start(sys.executable, "-m", "kernelwatch", *command, env={"TROUBLE": "hang"}) as process:
        assert any(line.startswith("1 slower") for line in process.stdout)
        assert any(line.startswith("Profiling") for line in process.stdout)
        process.send_signal(signal.SIGINT)
        process.stdout.read()
    assert process.returncode == 130
    again = project.kernelwatch(*command, "--no-explain", env={"TROUBLE": "hang"}, expect=1)
    assert "drew evidence from stored pairs" in again.stdout
