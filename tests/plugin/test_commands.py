"""asv's other commands and habits, with the plugin."""

import json
import shutil

import pytest

from tests.scratch_project import toy

from .helpers import SIZE, UNPAIRED, contents, summaries, values

SUITE = """
import os, toy

def track_size():
    with open(os.environ.get("CALLS", os.devnull), "a") as log:
        log.write("x")
    return toy.SIZE

def track_double():
    return 2 * toy.SIZE
"""


@pytest.fixture
def scratch(make_scratch):
    return make_scratch(suite=SUITE)


def test_a_commit_with_an_identical_build_takes_over_its_parents_values(scratch):
    calls = scratch.home / "calls"
    scratch.asv("run", env={"CALLS": str(calls)})
    before, head = calls.read_text(), scratch.commit("Document", {"README.md": "Words."})
    scratch.asv("run", env={"CALLS": str(calls)})
    assert (values(scratch, head)[SIZE], calls.read_text()) == ([100], before)
    assert summaries(scratch, "runs")[-1]["copied_from"][SIZE] == scratch.first
    assert summaries(scratch, "pairs")[0]["cases"]["basis"] == ["identical"] * 2
    assert "2 same" in scratch.asv("compare", "HEAD~1", "HEAD", env={"CALLS": str(calls)}).stdout
    assert calls.read_text() == before


def test_a_commit_that_mends_an_import_is_paired_with_the_last_good_one(scratch):
    crashing = scratch.commit("Crash", {"toy.py": "raise ValueError('no luck')"})
    mended = scratch.commit("Mend", {"toy.py": toy(size=200)})
    scratch.asv("run", "ALL", expect=2)
    (crash,) = [run for run in summaries(scratch, "runs") if run["commit"] == crashing][:1]
    assert crash["problems"][SIZE] == ["failed", "ValueError: no luck (benchmarks/suite.py:2)"]
    across = [
        pair
        for pair in summaries(scratch, "pairs")
        if (pair["base"], pair["head"]) == (scratch.first, mended)
    ]
    assert across[0]["cases"]["verdict"] == ["slower"] * 2


def test_compare_keeps_to_the_cases_of_the_heads_run_and_rm_takes_the_pairs_too(scratch):
    scratch.asv("run", env=UNPAIRED)
    head = scratch.commit("Grow", {"toy.py": toy(size=200)})
    scratch.asv("run", "-b", "size")
    assert "track_double" not in scratch.asv("compare", "HEAD~1", "HEAD", expect=1).stdout
    scratch.asv("rm", "-y", f"commit_hash={head}")
    assert summaries(scratch, "pairs") == []
    assert {run["commit"] for run in summaries(scratch, "runs")} == {scratch.first}


def test_existing_results_are_skipped_and_suite_edits_are_marked(scratch):
    scratch.asv("run", "-b", "size")
    scratch.write({"benchmarks/notes.py": ""})
    assert "uncommitted edits" in scratch.asv("run", "--skip-existing").stdout
    assert [(run["measured"], run["suite_edited"]) for run in summaries(scratch, "runs")] == [
        ([SIZE], False),
        (["suite.track_double"], True),
    ]
    before = contents(scratch.results)
    scratch.asv("run", "--dry-run")
    scratch.asv("run", "--skip-existing-commits")
    assert contents(scratch.results) == before


def test_continuous_find_and_check(scratch):
    scratch.commit("Grow a little", {"toy.py": toy(size=105)})
    culprit = scratch.commit("Grow", {"toy.py": toy(size=200)})
    assert "NOT SIGNIFICANTLY CHANGED" in scratch.asv("continuous", "HEAD~1", "-b", "size").stdout
    assert (
        "PERFORMANCE DECREASED" in scratch.asv("continuous", "HEAD~1", "HEAD", "-b", "size", expect=1).stdout
    )
    assert values(scratch, culprit) == {SIZE: [200]}
    assert f"Greatest regression found: {culprit[:8]}" in scratch.asv("find", "HEAD", SIZE).stdout
    scratch.asv("check")
    scratch.write({"benchmarks/wrong.py": "def time_it(missing): pass"})
    assert "wrong number of arguments" in scratch.asv("check", expect=1).stdout


def test_a_new_axis_is_told_of(scratch):
    for axes in "[[1]]", "[[1], [2]]":
        scratch.write({"benchmarks/grid.py": f"def track_it(*given): return 1\ntrack_it.params = {axes}"})
        output = scratch.asv("run", "-b", "just-discover").stdout
    assert "grid.track_it now has 2 axes" in output


def test_a_suite_can_read_its_commit_and_build_folder(make_scratch):
    suite = """
    from os import environ, listdir

    def track_it():
        return len(environ["ASV_COMMIT"]) * ("toy.py" in listdir(environ["ASV_BUILD_DIR"]))
    """
    scratch = make_scratch(suite=suite)
    scratch.asv("run")
    assert values(scratch, scratch.first) == {"suite.track_it": [40]}


def test_an_existing_environment_can_carry_a_comparison_or_file_results(scratch):
    scratch.commit("Grow", {"toy.py": toy(size=200)})
    scratch.kernelwatch("compare", "HEAD~1", "HEAD", "-E", "existing", "-b", "size", expect=1)
    scratch.asv(
        "run", "-E", "existing", "--set-commit-hash", "HEAD~1", env={"ASV_PYTHONPATH": str(scratch.root)}
    )
    assert values(scratch, scratch.first)[SIZE] == [200]


@pytest.mark.skipif(not shutil.which("hg"), reason="needs Mercurial")
def test_mercurial_commits_are_paired_with_their_ancestors(make_scratch):
    scratch = make_scratch(suite=SUITE, dvcs="hg", branches=["default"])
    shutil.rmtree(scratch.root / ".git")
    scratch.run("hg", "init")
    for size in 100, 200, 400:
        scratch.write({"toy.py": toy(size=size)})
        scratch.run("hg", "commit", "--addremove", "--user", "Test", "--message", "Change")
    scratch.asv("run", "-b", "size")
    (pair,) = summaries(scratch, "pairs")
    assert (pair["cases"]["base_value"], pair["cases"]["head_value"]) == ([200], [400])
    assert json.loads((scratch.results / "benchmarks.json").read_text())[SIZE]["type"] == "track"
