import itertools
import json
import shutil

import pytest

from kernelwatch.asv_adapter.machine import hardware, hardware_label
from kernelwatch.store.pairs import load_summaries

from ..scratch_project import toy
from .runner import BRANCH, SIZE_SUITE, Runner, make_remote, workflow

POOL = workflow("history.yml")["env"]["KERNELWATCH_MACHINE"]
MACHINE = f"{POOL}-{hardware_label(hardware())}"


def leave_output(runner, files):
    """Stand in for measuring jobs: `files` is {path in their output: text}."""
    shutil.rmtree(runner.temp / "shards", ignore_errors=True)
    runner.clone.write({runner.temp / "shards" / path: text for path, text in files.items()})


def mark_measured(runner, commits, machine=MACHINE):
    leave_output(runner, {f"000/own/{machine}/{commit[:8]}-env.json": "{}" for commit in commits})
    runner.step("history.yml", "store")


def stored_files(project):
    project.git("fetch", "--quiet", "origin")
    names = project.git("ls-tree", "-r", "--name-only", f"origin/{BRANCH}").split()
    return {name: project.git("show", f"origin/{BRANCH}:{name}") for name in names}


@pytest.fixture
def runner(scratch):
    make_remote(scratch)
    return Runner(scratch, "runner")


def test_a_backfill_split_over_two_clones_merges_into_one_linked_history(make_scratch):
    project = make_scratch(suite=SIZE_SUITE + "\ndef track_not_on_the_grid():\n    return 1\n")
    commits = [project.first]
    for size in 200, 300:
        commits.append(
            project.commit("Grow", {"toy.py": toy(size=size), "benchmarks/light_grid.txt": "size\n"})
        )
    make_remote(project)
    first, second = Runner(project, "first"), Runner(project, "second")

    shards = first.plan("HEAD", jobs=2)
    assert [shard["commits"] for shard in shards] == [commits[:1], commits[1:]]
    for runner, shard in zip((first, second), shards, strict=True):
        log = runner.step("history.yml", "measure", SHARD=json.dumps(shard, indent=2))
    assert f"{commits[0][:8]} → {commits[1][:8]} on {MACHINE}" in log  # the link between the two jobs
    (spare,) = second.temp.glob(f"shards/001/spare/{MACHINE}/*")
    (own,) = first.temp.glob(f"shards/000/own/{MACHINE}/{spare.name}")

    last = Runner(project, "last")
    for runner in first, second:
        shutil.copytree(runner.temp / "shards", last.temp / "shards", dirs_exist_ok=True)
    last.step("history.yml", "store")
    assert last.clone.git("ls-remote", "origin", "main").startswith(commits[-1])
    assert last.plan("HEAD", jobs=2) == last.plan() == []

    last.step("history.yml", "restore")
    results = last.clone.root / "results"
    assert (results / MACHINE / own.name).read_bytes() == own.read_bytes() != spare.read_bytes()
    environment = own.stem.partition("-")[2]
    pairs = {(pair.base, pair.head): pair.verdicts for pair in load_summaries(results, MACHINE, environment)}
    assert [pairs.get(neighbours) for neighbours in itertools.pairwise(commits)] == [["slower"]] * 2

    last.clone.asv("publish")
    (graph,) = (last.clone.root / "html" / "graphs").glob(f"**/machine-{MACHINE}/**/suite.track_size.json")
    assert [size for _, size in json.loads(graph.read_text())] == [100, 200, 300]


def test_a_push_measures_the_newest_commits_that_have_no_results(runner):
    commits = [runner.clone.commit() for _ in range(14)]
    mark_measured(runner, commits, machine="another")
    assert [shard["commits"] for shard in runner.plan()] == [commits[-1:]]
    mark_measured(runner, commits[:1])
    assert [shard["commits"] for shard in runner.plan()] == [commits[-10:]]
    mark_measured(runner, [commits[-3]], machine=f"{POOL}-another-cpu-4c")
    assert runner.plan() == [{"name": "000", "commits": commits[-2:], "links": []}]


def test_a_plan_links_each_job_to_the_next_and_to_later_results(runner):
    c = [runner.clone.commit() for _ in range(8)]
    mark_measured(runner, [c[2], c[7]])
    assert runner.plan(f"{c[0]}..{c[6]}", jobs=2) == [
        {"name": "000", "commits": [c[1], c[3]], "links": [[c[1], c[2]]]},
        {"name": "001", "commits": c[4:7], "links": [[c[3], c[4]], [c[6], c[7]]]},
    ]
    assert [shard["commits"] for shard in runner.plan("HEAD~3..HEAD", jobs=9)] == [[c[5]], [c[6]]]


@pytest.mark.parametrize(
    ("commits", "jobs", "message"),
    [
        ("nonesuch..HEAD", "1", "bad revision"),
        ("--all", "1", "failed"),
        ("HEAD..HEAD", "1", "is not a range of commits"),
        ("HEAD", "0", "must be from 1 to 256"),
    ],
)
def test_a_bad_plan_fails_its_step(runner, commits, jobs, message):
    assert message in runner.step("history.yml", "plan", expect=1, RANGE=commits, JOBS=jobs)


def test_storing_starts_over_when_another_job_pushes_first(scratch, runner):
    rival = Runner(scratch, "rival")
    leave_output(rival, {"000/own/m/a-env.json": "measured"})
    leave_output(runner, {"000/spare/m/a-env.json": "spare", "000/own/m/b-env.json": "measured"})
    rival_store = f'cd "{rival.clone.root}" && python3 .github/scripts/history.py store "{rival.temp}/shards"'
    runner.clone.write({".git/hooks/pre-push": f'#!/bin/sh\nrm "$0"\n{rival_store}\n'})
    (runner.clone.root / ".git" / "hooks" / "pre-push").chmod(0o755)
    status = runner.clone.git("status", "--porcelain")

    for _ in range(2):  # the second time there is nothing to add
        runner.step("history.yml", "store")
    assert stored_files(scratch) == {"m/a-env.json": "measured", "m/b-env.json": "measured"}
    assert scratch.git("rev-list", "--count", f"origin/{BRANCH}") == "2"
    assert runner.clone.git("status", "--porcelain") == status


def test_storing_fails_without_output_or_without_a_remote(runner):
    assert "nothing to store" in runner.step("history.yml", "store", expect=1)
    leave_output(runner, {"000/own/m/a-env.json": "measured"})
    runner.clone.git("remote", "set-url", "origin", runner.temp / "gone.git")
    assert "ls-remote" in runner.step("history.yml", "store", expect=1)
