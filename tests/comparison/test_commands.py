"""`compare`, `selfcheck` and `bisect` against real git and asv, in a project without our plugin."""

import json
import signal
import sys

import pytest

from ..measure.suites import is_running, wait_until
from ..scratch_project import SUITE, toy

PICKY_SUITE = (
    SUITE
    + """
import os, pathlib, time

class Picky:
    setup_once = True

    def setup(self):
        if toy.SIZE == 0:
            raise NotImplementedError("needs a size")

    def track_size(self):
        return toy.SIZE

    def check_answer(self):
        assert toy.SIZE > 0, "the size is negative"

def track_stall():
    with open(os.environ["PID_FILE"], "a") as file:
        print(os.getpid(), file=file)
    if len(pathlib.Path(os.environ["PID_FILE"]).read_text().split()) == 4:
        time.sleep(600)
    return toy.SIZE
"""
)


@pytest.fixture
def project(make_scratch):
    return make_scratch(plugin=False, suite=PICKY_SUITE)


def compare(project, *arguments, expect, **options):
    """The command's output, and its JSON's cases by name."""
    done = project.kernelwatch("compare", *arguments, "--json", "out.json", expect=expect, **options)
    document = json.loads((project.root / "out.json").read_text())
    return done.stdout, {case["name"]: case for case in document["cases"]}


def test_a_slowdown_is_found_in_the_commits_and_not_in_the_working_tree_and_then_remembered(project):
    head = project.commit("Slow down", {"toy.py": toy(seconds=0.0004)})
    project.commit("Slow down more", {"toy.py": toy(seconds=0.0008)})
    project.write({"toy.py": "raise SystemExit('the working tree was imported')"})
    arguments = "HEAD~1", "HEAD", "-b", "Spin", "-b", "suite.track_size", "--threshold", "0.1"
    on_path = {"PYTHONPATH": f"{project.root}:{project.environ['PYTHONPATH']}"}

    output, cases = compare(project, *arguments, "--markdown", "out.md", expect=1, env=on_path)

    spin = cases["suite.Spin.time_spin"]
    assert spin["verdict"] == "slower"
    assert 1 < spin["low"] <= spin["ratio"] <= spin["high"]
    assert spin["head_seconds"] / spin["base_seconds"] == pytest.approx(spin["ratio"])
    assert cases["suite.track_size"]["verdict"] == "same"
    assert "uncommitted edits are ignored: toy.py" in output
    assert "100 B" in output
    assert "| slower |" in (project.root / "out.md").read_text()
    document = json.loads((project.root / "out.json").read_text())
    assert (document["format"], document["base"]) == (1, head)

    output, again = compare(project, *arguments, expect=1)
    assert "2 cases came from stored pairs" in output
    assert again == cases

    project.write({"toy.py": toy(), "benchmarks/suite.py": PICKY_SUITE + "track_size.version = 'next'"})
    output, _ = compare(project, *arguments, expect=1)
    assert "1 case came from stored pairs" in output


@pytest.mark.parametrize(
    ("size", "verdict", "reason"), [(-1, "failed", "the size is negative"), (0, "lost", "needs a size")]
)
def test_a_case_that_breaks_exits_3_with_its_reason(project, size, verdict, reason):
    project.commit("Break", {"toy.py": toy(size=size)})
    output, cases = compare(project, "HEAD~1", "HEAD", "-b", "Picky", expect=3)
    assert [case["verdict"] for case in cases.values()] == [verdict]
    assert reason in output


def test_interrupting_keeps_the_pairs_and_leaves_no_process(project, tmp_path):
    project.commit("Grow", {"toy.py": toy(size=101)})
    pids = tmp_path / "pids"
    arguments = "HEAD~1", "HEAD", "-b", "stall"
    env = {"PID_FILE": str(pids)}
    with project.start(sys.executable, "-m", "kernelwatch", "compare", *arguments, env=env) as process:
        wait_until(lambda: pids.exists() and len(pids.read_text().split()) == 4)
        process.send_signal(signal.SIGINT)
        output, _ = process.communicate(timeout=60)
    assert process.returncode == 130
    assert "1.010" in output
    assert not any(is_running(int(pid)) for pid in pids.read_text().split())

    _, cases = compare(project, *arguments, expect=0, env=env)
    pairs_of_second_run = (len(pids.read_text().split()) - 4) // 2
    assert cases["suite.track_stall"]["pairs"] == 1 + pairs_of_second_run


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["HEAD", "nowhere"], 2, "there is no commit 'nowhere'"),
        (["HEAD", "HEAD", "-b", "("], 2, "not a regular expression"),
        (["HEAD", "HEAD", "--threshold", "5"], 2, "0.02 for 2%"),
        (["HEAD", "HEAD", "--budget", "nan"], 2, "positive number"),
        (["HEAD", "HEAD", "--json", "absent/out.json"], 2, "does not exist"),
        (["HEAD", "HEAD", "-b", "no such case"], 3, "no case matches"),
    ],
)
def test_bad_requests_are_named(project, arguments, status, message):
    assert message in project.kernelwatch("compare", *arguments, expect=status).stdout


def test_selfcheck_gives_a_resolution_and_stores_nothing(project):
    output = project.kernelwatch("selfcheck", "-b", "suite.track_size").stdout
    assert ["same", "2.0%", "0.0%", "1.000", "100", "B", "2", "suite.track_size"] in map(
        str.split, output.splitlines()
    )
    assert not project.results.exists()


def test_bisect_finds_the_commit_and_skips_one_that_does_not_build(project):
    project.commit("Tidy")
    culprit = project.commit("Grow", {"toy.py": toy(size=200)})
    broken = project.commit("Mistype", {"toy.py": "def"})
    project.commit("Mend", {"toy.py": toy(size=200)})
    project.commit("Tidy again")

    output = project.kernelwatch("bisect", project.first, "HEAD", "-b", "suite.track_size").stdout

    assert f"{broken[:8]} skipped: it does not build" in output
    assert f"The change came with:\n{culprit[:8]} Grow\n" in output
    backwards = project.kernelwatch("bisect", "HEAD", project.first, "-b", "size", expect=2)
    assert "must be an ancestor" in backwards.stdout
