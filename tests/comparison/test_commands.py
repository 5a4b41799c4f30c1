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
import os, time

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
        print(f"{os.getpid():7}", file=file)
    if os.path.getsize(os.environ["PID_FILE"]) == 4 * 8:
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

    output, cases = compare(
        project, *arguments, "--markdown", "out.md", "--no-explain", expect=1, env=on_path
    )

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

    output, again = compare(project, *arguments, "--no-explain", expect=1)
    assert "drew evidence from stored pairs" in output
    assert again["suite.track_size"]["pairs"] == cases["suite.track_size"]["pairs"] + 1


def test_stored_pairs_count_only_for_the_same_suite_variables_and_inputs(make_scratch):
    suite = "import toy\nfrom .helper import *\ndef track_it(): return toy.SIZE * N * int(open(DATA).read())"
    project = make_scratch(plugin=False, suite=suite)
    helper = f"DATA = {str(project.root / 'data.txt')!r}\nN = "
    project.write({"benchmarks/helper.py": helper + "1", "data.txt": "1"})
    project.commit("Grow", {"toy.py": toy(size=200)})

    def head_value(**env):
        output, cases = compare(project, "HEAD~1", "HEAD", expect=1, env=env)
        return cases["suite.track_it"]["head_value"], "from stored pairs" in output

    assert [head_value(), head_value(TERM="other"), head_value(KERNELS_ISA="avx2")] == [
        (200, False),
        (200, True),
        (200, False),
    ]
    project.write({"benchmarks/helper.py": helper + "2"})
    assert head_value() == (400, False)
    project.write({"data.txt": "3"})
    assert head_value() == (1200, False)


def test_identical_builds_are_not_paired(project):
    project.commit("Document", {"README.md": "Words."})
    _, cases = compare(project, "HEAD~1", "HEAD", "-b", "Spin|suite.track_size", expect=0)
    assert [(case["verdict"], case["reason"], case["pairs"]) for case in cases.values()] == [
        ("same", "the builds are identical", 0)
    ] * 2


def test_a_larger_budget_goes_on_with_what_was_inconclusive(make_scratch):
    project = make_scratch(plugin=False, suite="import toy\ndef track_it(): return toy.SIZE")
    project.commit("Grow", {"toy.py": toy(size=110)})
    _, cases = compare(project, "HEAD~1", "HEAD", "--budget", "0.001", expect=None)
    first = cases["suite.track_it"]
    assert first["verdict"] == "inconclusive"
    _, cases = compare(project, "HEAD~1", "HEAD", "--budget", "60", expect=1)
    assert cases["suite.track_it"]["pairs"] > first["pairs"]


def test_shards_cover_the_cases_and_are_joined_only_when_all_are_there(make_scratch):
    suite = "import toy\ndef track_it(n): return toy.SIZE if n == 3 else 1\ntrack_it.params = range(5)"
    project = make_scratch(plugin=False, suite=suite)
    project.commit("Grow", {"toy.py": toy(size=200)})
    for index, status in (1, 0), (2, 1):
        project.kernelwatch(
            "compare", "HEAD~1", "HEAD", f"--shard={index}/2", f"--json={index}.json", expect=status
        )
    output = project.kernelwatch("report", "1.json", "2.json", "--markdown", "all.md", expect=1).stdout
    assert "1 slower, 4 same" in output and "1 slower, 4 same" in (project.root / "all.md").read_text()
    assert "shard 2/2 is missing" in project.kernelwatch("report", "1.json", expect=2).stdout
    assert "more than one" in project.kernelwatch("report", "1.json", "2.json", "1.json", expect=2).stdout
    project.write({"toy.py": toy(size=300)})
    project.kernelwatch("compare", "HEAD", "--shard=1/2", "--json=1.json")
    for size, status in (300, 1), (400, 2):  # the first shard's file is part of the second's working tree
        project.write({"toy.py": toy(size=size)})
        project.kernelwatch("compare", "HEAD", "--shard=2/2", "--json=2.json", expect=1)
        output = project.kernelwatch("report", "1.json", "2.json", expect=status).stdout
    assert "measured other builds" in output
    assert "was not written by" in project.kernelwatch("report", "all.md", expect=2).stdout


def test_groups_are_joined_across_shards(make_scratch):
    suite = """
import toy
now = 0.0

def timer():
    return now

def time_it(n):
    global now
    now += toy.SIZE if n < 3 else 1

time_it.params = range(4)

def track_latency():
    return 1

track_latency.unit = "seconds"
"""
    project = make_scratch(plugin=False, suite=suite)
    project.commit("Grow", {"toy.py": toy(size=116)})
    for index in 1, 2:
        project.kernelwatch(
            "compare",
            "HEAD~1",
            "HEAD",
            f"--shard={index}/2",
            f"--json={index}.json",
            "--no-explain",
            expect=1,
        )
    output = project.kernelwatch("report", "1.json", "2.json", "--json", "all.json", expect=1).stdout
    groups = json.loads((project.root / "all.json").read_text())["groups"]
    assert [(each["name"], each["cases"], each["verdict"]) for each in groups] == [
        (name, 4, "slower") for name in ("whole suite", "suite", "suite.time_it")
    ]
    assert groups[0]["ratio"] == pytest.approx(1.16**0.75, rel=1e-4)
    assert "The whole suite: slower, 1.118" in output


def test_a_result_that_cannot_be_stored_is_still_printed(project):
    project.commit("Shrink", {"toy.py": toy(size=50)})
    project.write({"results/box/pairs": "in the way"})
    output, _ = compare(project, "HEAD~1", "HEAD", "-b", "suite.track_size", "-m", "box", expect=0)
    assert "cannot be stored" in output and "1 faster" in output


def test_a_repository_url_is_fetched_each_time(project, make_scratch):
    apart = make_scratch(
        plugin=False, repo=project.root.as_uri(), dvcs="git", project="mirror", branches=["main"]
    )
    compare(apart, project.first, "main", "-b", "size", expect=0)
    project.commit("Grow", {"toy.py": toy(size=200)})
    compare(apart, project.first, "main", "-b", "size", expect=1)


def test_asvs_thresholds_count(make_scratch):
    project = make_scratch(plugin=False, regressions_thresholds={"suite.track": 0.2})
    project.commit("Grow", {"toy.py": toy(size=110)})
    assert (
        compare(project, "HEAD~1", "HEAD", "-b", "size", expect=0)[1]["suite.track_size"]["verdict"] == "same"
    )


@pytest.mark.parametrize(
    ("size", "verdict", "reason"), [(-1, "failed", "the size is negative"), (0, "lost", "needs a size")]
)
def test_a_case_that_breaks_exits_3_with_its_reason(project, size, verdict, reason):
    project.commit("Break", {"toy.py": toy(size=size)})
    output, cases = compare(project, "HEAD~1", "HEAD", "-b", "Picky", expect=3)
    assert [case["verdict"] for case in cases.values()] == [verdict]
    assert reason in output


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_interrupting_keeps_the_pairs_and_leaves_no_process_or_folder(project, tmp_path, number):
    project.commit("Grow", {"toy.py": toy(size=101)})
    pids = tmp_path / "pids"
    arguments = "HEAD~1", "HEAD", "-b", "stall"
    env = {"PID_FILE": str(pids), "TMPDIR": str(tmp_path)}
    with project.start(sys.executable, "-m", "kernelwatch", "compare", *arguments, env=env) as process:
        wait_until(lambda: pids.exists() and len(pids.read_text().split()) == 4)
        process.send_signal(number)
        output, _ = process.communicate(timeout=60)
    assert process.returncode == 128 + number
    assert not list(tmp_path.glob("kernelwatch-*"))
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
    output = project.kernelwatch("selfcheck", "-b", "Picky").stdout
    assert ["same", "2.0%", "0.0%", "1.000", "100", "2", "suite.Picky.track_size"] in map(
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
