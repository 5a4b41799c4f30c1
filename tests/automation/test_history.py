import itertools
import json
import shutil
import sys

import pytest

from kernelwatch.asv_adapter.machine import hardware, hardware_label
from kernelwatch.store.pairs import load_summaries

from ..scratch_project import REPOSITORY, toy
from .composite import Job

BRANCH, MACHINE = "benchmark-results", f"github-{hardware_label(hardware())}"
ARTIFACT = "kernelwatch-benchmarks.history"
SUITE = """
import toy

def track_size():
    return toy.SIZE

def track_not_on_the_grid():
    return 1
"""
_SHARE = """
import json, sys, data_branch, history
stored = data_branch.fetch("benchmark-results")
print(json.dumps(history.share_of(stored, sys.argv[1], *map(int, sys.argv[2:]))))
"""


def job(project):
    return Job(project, {"before": project.first}, "main")


def leave_output(project, files):
    """Stand in for a measuring job: `files` is {path in its output: text}."""
    folder = project.home / "artifacts" / ARTIFACT / "001"
    shutil.rmtree(folder, ignore_errors=True)
    files = {"commits.txt": "", "own/benchmarks.json": "{}", **files}
    project.write({folder / path: text for path, text in files.items()})


def mark_measured(project, commits, machine=MACHINE):
    leave_output(project, {f"own/{machine}/{commit[:8]}-env.json": "{}" for commit in commits})
    assert job(project).run(history="store") == 0


def stored_files(project):
    names = project.git("ls-tree", "-r", "--name-only", BRANCH).split()
    return {name: project.git("show", f"{BRANCH}:{name}") for name in names}


def shares(project, commits="", jobs=1):
    """Each job's commits and links."""
    clone = job(project)
    clone.check_out(depth=0)
    scripts = {"PYTHONPATH": str(REPOSITORY / ".github" / "scripts")}
    command = sys.executable, "-c", _SHARE, commits
    return [json.loads(clone.runner.run(*command, 1 + at, jobs, env=scripts).stdout) for at in range(jobs)]


def test_a_backfill_split_over_two_jobs_merges_into_one_linked_history(make_scratch):
    project = make_scratch(suite=SUITE)
    commits = [project.first, *(project.commit("Grow", {"toy.py": toy(size=size)}) for size in (200, 300))]
    for shard in "1/2", "2/2":
        measuring = job(project)
        assert measuring.run(history="measure", range="HEAD", shard=shard, bench="size") == 0, measuring.log
    assert f"{commits[0][:8]} → {commits[1][:8]} on {MACHINE}" in measuring.log  # the link between the two
    (spare,) = measuring.artifacts.glob(f"*/002/spare/{MACHINE}/*")
    (own,) = measuring.artifacts.glob(f"*/001/own/{MACHINE}/{spare.name}")

    storing = job(project)
    assert storing.run(history="store") == 0, storing.log
    assert (project.git("rev-parse", "main"), storing.caches) == (commits[-1], [])
    assert shares(project, "HEAD") == shares(project) == [[[], []]]

    publishing = job(project)
    assert publishing.run(history="publish") == 0, publishing.log
    results = publishing.runner.root / "results"
    assert (results / MACHINE / own.name).read_bytes() == own.read_bytes() != spare.read_bytes()
    environment = own.stem.partition("-")[2]
    pairs = {(pair.base, pair.head): pair.verdicts for pair in load_summaries(results, MACHINE, environment)}
    assert [pairs.get(neighbours) for neighbours in itertools.pairwise(commits)] == [["slower"]] * 2
    (graph,) = publishing.deployed.glob(f"graphs/**/machine-{MACHINE}/**/suite.track_size.json")
    assert [size for _, size in json.loads(graph.read_text())] == [100, 200, 300]


def test_one_job_stores_and_publishes_even_a_failure_and_then_fails(make_scratch):
    project = make_scratch(suite=SUITE)
    project.commit("Break", {"toy.py": ""})
    whole = job(project)
    assert whole.run(history="measure, store, publish") == 3, whole.log
    assert "has no attribute" in (whole.deployed / "index.html").read_text()
    before = project.git("rev-parse", BRANCH)
    again = job(project)
    assert again.run(history="measure store publish", pages="false") == 0, again.log
    assert (project.git("rev-parse", BRANCH), again.deployed) == (before, None)


def test_a_push_measures_the_newest_commits_that_have_no_results(scratch):
    commits = [scratch.commit() for _ in range(14)]
    mark_measured(scratch, commits, machine="another")
    assert shares(scratch) == [[commits[-1:], []]]
    mark_measured(scratch, commits[:1])
    assert shares(scratch) == [[commits[-10:], []]]
    mark_measured(scratch, [commits[-3]], machine="github-another-cpu-4c")
    assert shares(scratch) == [[commits[-2:], []]]


def test_each_job_is_linked_to_the_next_and_to_later_results(scratch):
    c = [scratch.commit() for _ in range(8)]
    mark_measured(scratch, [c[2], c[7]])
    assert shares(scratch, f"{c[0]}..{c[6]}", jobs=2) == [
        [[c[1], c[3]], [[c[1], c[2]]]],
        [c[4:7], [[c[3], c[4]], [c[6], c[7]]]],
    ]
    assert [commits for commits, _ in shares(scratch, "HEAD~3..HEAD", jobs=3)] == [[], [c[5]], [c[6]]]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"range": "nonesuch..HEAD"}, "bad revision"),
        ({"range": "--all"}, "failed"),
        ({"range": "HEAD..HEAD"}, "is not a range of commits"),
        ({"shard": "3/2"}, "no shard 3/2"),
        ({"history": "true"}, "some of measure, store, publish"),
        ({"history": "store"}, "no job of this run has measured"),
        ({"threshold": "0.1"}, "only for a comparison"),
    ],
)
def test_bad_inputs_fail_the_job(scratch, inputs, message):
    refused = job(scratch)
    assert refused.run(**{"history": "measure", **inputs}) == 1
    assert message in refused.log


def test_nothing_is_pushed_for_a_pull_request_or_to_a_branch_of_code(scratch):
    leave_output(scratch, {})
    scratch.git("branch", "other")
    proposed = Job(scratch, {"pull_request": {}}, "main")
    assert proposed.run(history="store") == job(scratch).run(history="store", branch="other") == 1
    assert set(scratch.git("for-each-ref", "--format=%(objectname)").split()) == {scratch.first}


def test_storing_starts_over_when_another_job_pushes_first(scratch):
    mark_measured(scratch, [scratch.first], machine="m")
    scratch.git("branch", "-m", BRANCH, "rival")
    storing, name = job(scratch), f"m/{scratch.first[:8]}-env.json"
    storing.check_out()
    rival = f'env -u GIT_DIR git -C "{scratch.root}" branch {BRANCH} rival'
    storing.runner.write({".git/hooks/pre-push": f'#!/bin/sh\nrm "$0"\n{rival}\n'})
    (storing.runner.root / ".git" / "hooks" / "pre-push").chmod(0o755)
    leave_output(scratch, {f"spare/{name}": "spare", "own/m/b-env.json": "measured"})

    for _ in range(2):  # the second time there is nothing to add
        assert storing.run(history="store") == 0, storing.log
    assert stored_files(scratch) == {"benchmarks.json": "{}", name: "{}", "m/b-env.json": "measured"}
    assert scratch.git("rev-list", "--count", BRANCH) == "2"
    assert storing.runner.git("status", "--porcelain") == ""
