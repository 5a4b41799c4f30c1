"""Whole paired runs between two made-up builds."""

import itertools
import random
from types import SimpleNamespace

import pytest

from kernelwatch.measure import Worker, pairing
from kernelwatch.measure.paired_run import PairedRun
from kernelwatch.measure.pairing import ProcessPair
from kernelwatch.verdict import Measurement, Pair, judge_all

from .suites import target_with_library, write_suite

SUITE = """
import os, library

now = 0.0

def timer():
    return now

class Grid:
    params = library.KINDS
    version = "1"
    setup_once = True
    number = 1
    warmup_time = 0

    def setup(self, kind):
        if kind in library.UNSUPPORTED:
            raise NotImplementedError("unsupported")

    def time_it(self, kind):
        global now
        if kind == library.CRASHES:
            os.abort()
        now += library.SECONDS.get(kind, 0.01)
        with open(LOG + kind, "a") as log:
            print(library.NAME, os.getpid(), file=log)

    def check_answer(self, kind):
        assert kind != library.WRONG, "2 + 2 is not 5"

LOG = os.path.dirname(__file__) + "/log-"
"""
BASE = """
NAME = "A"
KINDS = ["dropped", "same", "slower", "faster", "crash", "wrong", "lost", "gained", "mended", "never"]
UNSUPPORTED, CRASHES, WRONG, SECONDS = ["gained", "never"], None, "mended", {}
OLD = 1
"""
HEAD = """
NAME = "B"
KINDS = ["same", "slower", "faster", "crash", "wrong", "lost", "gained", "mended", "never", "added"]
UNSUPPORTED, CRASHES, WRONG = ["lost", "never"], "crash", "wrong"
SECONDS = {"slower": 0.0103, "faster": 0.005}
NEW = 1
"""


@pytest.fixture
def builds(tmp_path, monkeypatch):
    monkeypatch.setattr(pairing, "MOST_BLOCKS", 4)  # the made-up clock has no noise to average

    def make(**modules):
        suite = write_suite(tmp_path, **modules)
        return target_with_library(suite, "base", BASE), target_with_library(suite, "head", HEAD)

    return make


def outcomes(run):
    return {found.name: found for found in judge_all([job.measurement for job in run.jobs])}


def test_every_case_gets_its_verdict_whatever_happens_to_the_others(builds):
    run = PairedRun(*builds(suite=SUITE))
    run.run()
    found = {name.split("'")[1]: judgement for name, judgement in outcomes(run).items()}
    assert {kind: judgement.verdict for kind, judgement in found.items()} == {
        "same": "same",
        "slower": "slower",
        "faster": "faster",
        "crash": "failed",
        "wrong": "failed",
        "lost": "lost",
        "dropped": "lost",
        "gained": "new",
        "added": "new",
        "mended": "new",
        "never": "skipped",
    }
    assert found["slower"].ratio == pytest.approx(1.03)
    assert found["wrong"].reason == "check_answer: AssertionError: 2 + 2 is not 5"
    assert (found["added"].head_value, found["crash"].base_value) == pytest.approx((0.01, 0.01))


def test_samples_alternate_in_random_mirrored_blocks_and_each_pair_is_fresh(builds):
    base, head = builds(suite=SUITE)
    (job,) = PairedRun(base, head, patterns=["same"]).jobs
    log = base.suite / "log-same"
    blocks, processes = set(), set()
    for seed in 0, 1:
        with ProcessPair({"base": base, "head": head}, random.Random(seed)) as pair:
            pair.measure(job)
        names, pids = zip(*map(str.split, log.read_text().splitlines()[2:]), strict=True)  # past the warm-up
        log.unlink()
        blocks.update("".join(names[start : start + 4]) for start in range(0, len(names), 4))
        processes.update(pids)
    assert blocks == {"ABBA", "BAAB"}
    assert len(processes) == 4


def test_modules_that_do_not_import_are_reported(builds):
    modules = {
        name: f"from library import {name.upper()}\ndef track_it(): return 1"
        for name in ("old", "new", "bad")
    }
    run = PairedRun(*builds(**modules))
    run.run()
    found = outcomes(run)
    assert {name: judgement.verdict for name, judgement in found.items()} == {
        "old.track_it": "failed",
        "new.track_it": "new",
        "bad": "failed",
    }
    assert found["bad"].reason == "ImportError: cannot import name 'BAD' from 'library' (library.py)"


def test_a_spent_budget_still_gives_each_case_one_pair(builds):
    run = PairedRun(*builds(suite=SUITE), patterns=["same", "slower"], budget=0.001)
    statuses = []
    run.run(statuses.append)
    assert [(found.verdict, found.pairs) for found in outcomes(run).values()] == [("inconclusive", 1)] * 2
    assert [(status.settled, status.cases) for status in statuses] == [(0, 2)] * 2


def test_a_cases_cost_leaves_out_its_check_and_shares_the_start_of_its_processes(builds, monkeypatch):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)

    def taking(seconds, method):
        def slowed(*arguments):
            clock.now += seconds
            return method(*arguments)

        return slowed

    run = PairedRun(*builds(suite=SUITE), patterns=["same", "slower"], budget=0.001)
    monkeypatch.setattr(pairing, "time", clock)
    for name, seconds in {"__init__": 10, "check_answer": 100, "release": 1}.items():
        monkeypatch.setattr(Worker, name, taking(seconds, getattr(Worker, name)))
    run.run()
    assert [job.costs for job in run.jobs] == [[12], [12]]


def test_stored_pairs_are_reused_only_for_the_same_version_and_no_finer_threshold(builds):
    base, head = builds(suite=SUITE)
    kinds = {"same": ("1", 0.02), "slower": ("0", 0.02), "faster": ("1", 0.2)}
    stored = [
        Measurement(
            f"suite.Grid.time_it('{kind}')", version, pairs=[Pair([1], [1])], finished=True, threshold=t
        )
        for kind, (version, t) in kinds.items()
    ]
    run = PairedRun(base, head, patterns=list(kinds), stored=stored)
    progress = [(len(job.measurement.pairs), job.measurement.finished) for job in run.jobs]
    assert progress == [(1, True), (0, False), (1, False)]


def test_only_cases_with_a_reusable_set_up_share_a_process(builds):
    plain = "class Plain:\n params = [1, 2]\n def time_it(self, n): pass"
    run = PairedRun(*builds(suite=SUITE, plain=plain), patterns=["Plain", "same", "slower"])
    groups = itertools.groupby(run.jobs, lambda job: job.process_group)
    assert [len(list(group)) for _, group in groups] == [1, 1, 2]
