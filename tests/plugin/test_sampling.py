"""`asv run` takes its samples from the worker."""

import math
from types import SimpleNamespace

import pytest
from asv.results import Results

from kernelwatch.model import Work
from kernelwatch.store.history import History

from .helpers import SPIN, UNPAIRED, result_file, summaries, values

SUITE = """
import collections, os, time

Work = collections.namedtuple("Work", "flops")

def note(event):
    with open(os.environ["EVENTS"], "a") as events:
        print(event, file=events)

class Reusable:
    params = ["right", "wrong", "absent"]
    setup_once = True
    sample_time = 0.01  # far above a call's cost, even in a cold process

    def setup(self, kind):
        if kind == "absent":
            raise NotImplementedError("this commit lacks it")
        note(f"setup-{kind}")

    def check_answer(self, kind):
        note(f"check-{kind}")
        assert kind == "right", "off by one"

    def time_call(self, kind):
        pass

    def work(self, kind):
        return Work(flops=len(kind))

class Consuming:
    rounds = 1

    def setup(self):
        self.inputs = [1]

    def time_pop(self):
        self.inputs.pop()

class Cached:
    def setup_cache(self):
        return 7

    def track_cache(self, cache):
        return cache

def track_infinity():
    return float("inf")

def track_hang():
    time.sleep(600)

track_hang.timeout = 2
"""


@pytest.fixture(scope="module")
def ran(make_scratch):
    scratch = make_scratch(suite=SUITE)
    events = scratch.home / "events"
    output = scratch.asv("run", expect=2, env={**UNPAIRED, "EVENTS": str(events)}).stdout
    (run,) = summaries(scratch, "runs")
    return SimpleNamespace(
        scratch=scratch,
        output=output,
        events=events.read_text().split(),
        values=values(scratch, scratch.first),
        problems=run["problems"],
    )


def test_declared_set_up_runs_once_a_process_and_short_calls_are_looped(ran):
    assert (ran.events.count("setup-right"), ran.events.count("check-right")) == (3, 1)
    results = Results.load(str(result_file(ran.scratch, ran.scratch.first)))
    stats = results._stats["suite.Reusable.time_call"][0]
    assert stats["number"] > 100 and stats["repeat"] > 1


def test_other_set_up_runs_before_each_call_and_setup_cache_is_passed_on(ran):
    assert ran.values["suite.Consuming.time_pop"][0] > 0
    assert ran.values["suite.Cached.track_cache"] == [7]


def test_a_wrong_answer_fails_and_a_skip_keeps_its_reason(ran):
    right, wrong, absent = ran.values["suite.Reusable.time_call"]
    assert right > 0 and wrong is None and math.isnan(absent)
    assert ran.problems["suite.Reusable.time_call('absent')"] == ["skipped", "this commit lacks it"]
    assert "off by one" in ran.problems["suite.Reusable.time_call('wrong')"][1]
    assert "1 case skipped: this commit lacks it" in ran.output


@pytest.mark.parametrize(("name", "reason"), [("infinity", "finite"), ("hang", "timed out")])
def test_an_infinite_value_or_a_hang_is_a_failure(ran, name, reason):
    assert ran.values[f"suite.track_{name}"] is None
    assert reason in ran.problems[f"suite.track_{name}"][1]


def test_work_is_kept_with_the_suite(ran):
    work = {case.name: case.work for case in History(ran.scratch.results).cases}
    assert work["suite.Reusable.time_call('absent')"] == Work(flops=6)


def test_a_few_cases_of_a_large_grid_are_listed(make_scratch):
    scratch = make_scratch(suite="def track_square(n): return n * n\ntrack_square.params = range(9)")
    output = scratch.asv("run", "--quick", "--bench", r"\(3\)").stdout
    assert "(3): 9" in output and "n/a" not in output


def test_asvs_flags_reach_the_worker(scratch):
    flags = ["-a", "number=2", "-a", "repeat=4", "--record-samples", "--profile", "--parallel", "2"]
    scratch.asv("run", "--bench", SPIN, *flags, env=UNPAIRED)
    results = Results.load(str(result_file(scratch, scratch.first)))
    assert (results._stats[SPIN][0]["number"], len(results._samples[SPIN][0])) == (2, 4)
    assert "spin" in {function for _, _, function in results.get_profile_stats(SPIN).stats}


def test_a_bad_pattern_is_named(scratch):
    assert "'(' is not a regular expression" in scratch.asv("run", "--bench", "(", expect=1).stdout


def test_an_existing_environment_is_measured_as_it_is(scratch):
    scratch.write({"toy.py": "SIZE = 4321"})
    output = scratch.asv(
        "run", "--python=same", "-b", "size", env={"ASV_PYTHONPATH": str(scratch.root)}
    ).stdout
    assert "4.32k" in output and "uncommitted" not in output
