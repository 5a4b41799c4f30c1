"""Whole paired runs between two made-up builds."""

import os
import socket
import sys
from dataclasses import replace

import pytest

from kernelwatch.jobs.measuring import find_cases, measure
from kernelwatch.jobs.options import Options
from kernelwatch.measure.rounds import worker
from kernelwatch.measure.rounds.processes import Processes
from kernelwatch.measure.schedule import loop
from kernelwatch.measure.schedule.goals import Values
from kernelwatch.measure.schedule.state import Isolation, Seen
from kernelwatch.model import HEAD, SIDES
from kernelwatch.quotas import usable_cpus

from .suites import build, by_name, compare, run, verdicts, write_suite

GRID = """
import os, time, library
from clock import spend, timer

class Grid:
    params = library.KINDS
    timeout = 3

    def setup(self, kind):
        if kind in library.UNSUPPORTED:
            raise NotImplementedError("unsupported")

    def time_it(self, kind):
        if kind == library.CRASHES:
            os.abort()
        if kind == library.HANGS:
            time.sleep(600)
        spend(library.SECONDS.get(kind, 0.01))

    def check_answer(self, kind):
        assert kind != library.WRONG, "2 + 2 is not 5"
"""
OLD = """
KINDS = ["dropped", "same", "slower", "faster", "crash", "wrong", "lost", "gained", "mended", "never", "hung"]
UNSUPPORTED, CRASHES, WRONG, HANGS, SECONDS = ["gained", "never"], None, "mended", "hung", {}
"""
NEW = """
KINDS = ["same", "slower", "faster", "crash", "wrong", "lost", "gained", "mended", "never", "added", "hung"]
UNSUPPORTED, CRASHES, WRONG, HANGS = ["lost", "never"], "crash", "wrong", None
SECONDS = {"slower": 0.0103, "faster": 0.005}
"""


def test_every_case_gets_its_verdict_whatever_happens_to_the_others(tmp_path):
    comparison = compare(write_suite(tmp_path, suite=GRID), OLD, NEW)
    assert verdicts(comparison) == {
        **{kind: kind for kind in ("same", "slower", "faster", "lost")},
        **dict.fromkeys(["crash", "wrong", "hung"], "failed"),
        **dict.fromkeys(["gained", "added", "mended"], "new"),
        "dropped": "lost",
        "never": "skipped",
    }
    found = by_name(comparison)
    assert found["slower"].ratio == pytest.approx(1.03)
    assert found["wrong"].reason == "check_answer: AssertionError: 2 + 2 is not 5"
    assert found["hung"].reason == "base failed: timed out after 3 s"
    assert (found["added"].head_value, found["crash"].base_value) == pytest.approx((0.01, 0.01))


def test_modules_that_do_not_import_are_reported(tmp_path):
    modules = {
        name: f"from library import {name}\ndef track_{name}(): return 1" for name in ("old", "new", "bad")
    }
    comparison = compare(write_suite(tmp_path, **modules), "old = 1", "new = 1")
    assert verdicts(comparison) == {"track_old": "failed", "track_new": "new", "bad": "failed"}
    assert (
        by_name(comparison)["bad"].reason
        == "ImportError: cannot import name 'bad' from 'library' (library.py) (benchmarks/bad.py:1)"
    )


def test_a_cost_on_one_call_in_fifty_is_a_slowdown(tmp_path, unhurried):
    source = """
    import itertools, time, library
    from clock import spend, timer
    calls = itertools.count()

    def time_it():
        time.sleep(0.0003)  # so that each call is a sample of its own
        spend(1 + library.EXTRA * (next(calls) % 50 == 49))
    """
    (found,) = compare(
        write_suite(tmp_path, suite=source), "EXTRA = 0", "EXTRA = 12.5", budget=570
    ).judgements
    assert found.verdict == "slower" and found.ratio == pytest.approx(1.25, abs=0.13)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_spent_budget_still_confirms_a_large_slowdown(tmp_path, unhurried, jobs):
    source = "import library\nfrom clock import *\ndef time_it(n): spend(library.SLOW.get(n, 1))\n"
    suite = write_suite(tmp_path, suite=source + "time_it.params = range(12)")
    comparison = compare(suite, "SLOW = {}", "SLOW = {7: 1.5}", budget=0.001, jobs=jobs)
    assert (comparison.exit_code, comparison.judgements[0].name) == (1, "suite.time_it(7)")
    assert all(found.pairs for found in comparison.judgements)


def test_a_suspect_that_the_time_does_not_confirm_exits_3(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "LEAST_OVERTIME", 0)
    monkeypatch.setattr(loop, "OVERTIME_SHARE", 0)
    suite = write_suite(
        tmp_path, suite="import library\nfrom clock import *\ndef time_it(): spend(library.N)"
    )
    comparison = compare(suite, "N = 1", "N = 1.5", budget=0.001)
    assert (comparison.exit_code, len(comparison.unjudged)) == (3, 1)


def test_a_slow_setup_is_run_a_few_times(tmp_path, unhurried):
    source = f"""
    import os, time, library
    from clock import spend, timer

    def setup():
        time.sleep(0.15)
        with open({str(tmp_path / "setups")!r}, "a") as log:
            log.write("x")

    def time_it():
        spend(library.N * 1e-6)
    """
    assert compare(write_suite(tmp_path, suite=source), "N = 1", "N = 3", budget=1).exit_code == 1
    assert len((tmp_path / "setups").read_text()) < 40


def test_peak_memory_is_the_calls_and_not_the_checks(tmp_path):
    source = """
    import library

    class Fill:
        def peakmem_fill(self):
            b"x" * (library.MIB << 20)

        def check_answer(self):
            b"x" * (200 << 20)
    """
    (found,) = compare(write_suite(tmp_path, suite=source), "MIB = 1", "MIB = 45").judgements
    assert found.verdict == "slower"
    assert found.head_value - found.base_value == pytest.approx(44 << 20, rel=0.1)


def test_a_benchmark_may_say_which_way_is_better_and_how_much_counts(tmp_path):
    source = """
    import library

    class Rate:
        higher_is_better = True

        def track_falls(self):
            return 1 / library.N

        def track_rises(self):
            return library.N

    def track_loose():
        return library.N

    track_loose.regression_threshold = 0.5

    class Classifier:
        threshold = 0.9

        def track_own_use(self):
            return library.N

    def track_percent():
        return 1

    track_percent.regression_threshold = 5
    """
    comparison = compare(write_suite(tmp_path, suite=source), "N = 10", "N = 11")
    assert verdicts(comparison) == {
        "track_falls": "slower",
        "track_rises": "faster",
        "track_loose": "same",
        "track_own_use": "slower",
        "track_percent": "failed",
    }


def test_cases_that_share_files_ports_and_locks_get_right_verdicts(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    source = f"""
    import fcntl, os, pathlib, socket, tempfile, library
    SHARED = pathlib.Path({str(tmp_path)!r})

    class Temporary:
        def setup_cache(self):
            pathlib.Path(tempfile.gettempdir(), "data").write_text(str(library.N))

        def track_temporary(self):
            return int(pathlib.Path(tempfile.gettempdir(), "data").read_text())

    class Cached:
        def setup_cache(self):
            (SHARED / "cached").write_text(str(library.N))

        def track_cached(self):
            return int((SHARED / "cached").read_text())

    class File:
        def setup(self):
            (SHARED / "data").write_text(str(library.N))

        def teardown(self):
            (SHARED / "data").unlink()

        def track_file(self):
            return int((SHARED / "data").read_text())

    class Lock:
        timeout = 20

        def setup(self):
            self.file = open(SHARED / "lock", "w")
            fcntl.flock(self.file, fcntl.LOCK_EX)

        def track_lock(self):
            return library.N

    class Port:
        def setup(self):
            self.server = socket.create_server(("127.0.0.1", {port}))

        def track_port(self):
            return library.N
    """
    comparison = compare(write_suite(tmp_path, suite=source), "N = 1", "N = 10", jobs=2)
    assert [(found.verdict, found.base_value, found.head_value) for found in comparison.judgements] == [
        ("slower", 1, 10)
    ] * 5


def test_samples_alternate_and_each_pair_is_fresh(tmp_path, unhurried):
    source = f"""
    import os, library
    from clock import spend, timer
    log = os.open({str(tmp_path / "log")!r}, os.O_WRONLY | os.O_APPEND | os.O_CREAT)

    def time_it():
        spend(1)
        os.write(log, f"{{library.NAME}}{{os.getpid()}} ".encode())
    """
    (found,) = compare(write_suite(tmp_path, suite=source), "NAME = 'A'", "NAME = 'B'").judgements
    calls = (tmp_path / "log").read_text().split()
    assert len(set(calls)) >= 2 * found.pairs >= 4
    assert "".join(call[0] for call in calls).count("AB") > 2 * found.pairs


def test_inputs_drawn_without_a_seed_are_equal_in_a_pair_and_differ_between_pairs(tmp_path):
    source = "import random, library\nVALUE = random.random()\ndef track_it(): return VALUE"
    contenders = [build(tmp_path, side, "") for side in SIDES]
    goal = Values(rounds=3, seconds=0, is_recorded=True)
    (state,) = run(write_suite(tmp_path, suite=source + "\nrounds = 3"), contenders, goal).values()
    base, head = map(state.measurement.values_of, SIDES)
    assert base == head and len(set(base)) == 3


def test_a_slow_first_call_is_no_sample_even_after_rounds_in_which_it_was_not(tmp_path):
    source = f"""
    import time, library
    from clock import spend, timer
    setup_once, rounds, is_first = True, 3, True

    def time_it():
        global is_first
        time.sleep(0.11)
        spend(1)
        if is_first:
            with open({str(tmp_path / "processes")!r}, "a") as log:
                spend(log.tell() > 0)
                log.write("x")
        is_first = False
    """
    goal = Values(rounds=3, seconds=0, is_recorded=True)
    (state,) = run(write_suite(tmp_path, suite=source), [build(tmp_path, HEAD, "")], goal).values()
    assert state.new_rounds == 3 and set(state.measurement.values_of(HEAD)) == {1}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("body", "isolation"), [("pass", Isolation.TOGETHER), ("time.sleep(9)", Isolation.ALONE)]
)
def test_only_a_timeout_spent_waiting_is_tried_again_alone(tmp_path, monkeypatch, body, isolation):
    monkeypatch.setattr(worker, "_COMPUTING_SHARE", 0.02)  # the machine may be busy
    source = f"import time\ntimeout = 1.5\ndef time_it():\n    while True: {body}"
    contenders = [build(tmp_path, side, "") for side in SIDES]
    (state,) = run(write_suite(tmp_path, suite=source), contenders, Values(rounds=1, seconds=0)).values()
    assert state.needs.isolation is isolation
    assert [each.reason for each in state.measurement.problems.values()] == ["timed out after 1.5 s"] * 2


@pytest.mark.skipif(usable_cpus() < 2, reason="needs two cores")
def test_a_long_case_does_not_hold_up_the_rounds_of_the_others(tmp_path):
    log = f"open({str(tmp_path / 'log')!r}, 'a+')"
    quick = f"rounds = 3\ndef track_quick():\n    with {log} as log: return log.write('x')"
    waits = f"import time\ndef track_waits():\n    while {log}.tell() < 3: time.sleep(0.02)\n    return 1"
    suite, contenders = write_suite(tmp_path, quick=quick, waits=waits), [build(tmp_path, HEAD, "")]
    with Processes() as processes:
        states = [replace(each, seen=Seen()) for each in find_cases(processes, suite, contenders, Options())]
        goal = Values(rounds=1, seconds=0, is_recorded=True)
        states, _ = measure("", processes, suite, contenders, states, goal, Options(jobs=2))
    assert [state.new_rounds for state in states] == [3, 1]


def test_a_check_that_methods_share_passes_once_for_all_and_fails_each(tmp_path):
    source = f"""
    class Suite:
        params, setup_once = [1, 2], True
        def track_a(self, n): return n
        def track_b(self, n): return n
        def track_own(self, n): return n
        track_own.setup = lambda n: None

        def check_answer(self, n):
            with open({str(tmp_path / "log")!r}, "a") as log:
                log.write(str(n))
            assert n == 1
    """
    states = run(write_suite(tmp_path, suite=source), [build(tmp_path, HEAD, "")], Values(1, 0)).values()
    assert [bool(state.measurement.problems) for state in states] == [False, True] * 3
    assert sorted((tmp_path / "log").read_text()) == list("11222")


def test_a_cache_that_is_written_once_does_not_keep_the_sides_apart(tmp_path):
    source = f"""
    import pathlib

    def setup(kind):
        path = pathlib.Path({str(tmp_path)!r}, kind)
        if kind == "always" or not path.exists():
            path.write_text("data")

    def track_it(kind):
        return len(pathlib.Path({str(tmp_path)!r}, kind).read_text())

    track_it.params = ["always", "once"]
    """
    contenders = [build(tmp_path, side, "") for side in SIDES]
    states = run(write_suite(tmp_path, suite=source), contenders, Values(rounds=1, seconds=0)).values()
    assert [state.needs.isolation for state in states] == [Isolation.IN_TURN, Isolation.TOGETHER]


def test_a_large_gain_is_confirmed_only_after_every_case_has_had_its_look(tmp_path):
    source = f"""
    import library
    from clock import spend, timer

    def setup(n):
        with open({str(tmp_path / "log")!r}, "a") as log:
            log.write(__name__)

    def time_it(n):
        spend(library.N if __name__.endswith("gains") else 1)

    number, repeat = 1, 5
    """
    modules = {name: f"{source}params = range({count})" for name, count in [("gains", 2), ("others", 1)]}
    comparison = compare(write_suite(tmp_path, **modules), "N = 3", "N = 1")
    assert [found.verdict for found in comparison.judgements] == ["faster", "faster", "same"]
    assert "gains" in (tmp_path / "log").read_text().partition("others")[2]


@pytest.mark.parametrize("fault", ["os.abort()", "raise RuntimeError('once')"])
@pytest.mark.parametrize("shares", [False, True])
def test_a_failure_that_does_not_come_back_is_still_reported(tmp_path, fault, shares):
    library = f"""
    import os

    def call():
        if not os.path.exists({str(tmp_path / "failed")!r}):
            open({str(tmp_path / "failed")!r}, "w").close()
            {fault}
        return 1
    """
    setup = f"def setup(): open({str(tmp_path / 'shared')!r}, 'w').close()" * shares
    suite = write_suite(tmp_path, suite=f"import library\ndef track_it(): return library.call()\n{setup}")
    (found,) = compare(suite, "def call(): return 1", library).judgements
    assert found.verdict == "failed" and found.reason.endswith("it passed when it was tried again")


def test_a_case_that_fails_only_in_a_fork_is_measured_without_one(tmp_path):
    source = "import os, library\nPID = os.getpid()\ndef track_it(): return library.N / (os.getpid() == PID)"
    assert verdicts(compare(write_suite(tmp_path, suite=source), "N = 1", "N = 2")) == {"track_it": "slower"}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has affinity")
def test_calls_see_every_core_that_they_would_see_alone(tmp_path):
    source = f"""
    import os, library
    from clock import spend, timer

    def time_it():
        assert os.sched_getaffinity(0) == {os.sched_getaffinity(0)}
        spend(1)

    teardown, setup_once = time_it, True
    """
    assert verdicts(compare(write_suite(tmp_path, suite=source), "N = 1", "N = 2")) == {"time_it": "same"}


def test_only_like_values_are_divided(tmp_path):
    source = """
    import library

    def track_latency():
        return library.LATENCY

    track_latency.unit = library.UNIT

    class Swapped:
        param_names, params = library.NAMES, [[1, 2], [1, 2]]

        def track_swapped(self, *values):
            return dict(zip(self.param_names, values))["rows"]

    class Renamed(Swapped):
        param_names = [library.UNIT, "size"]

        def track_swapped(self, *values):
            return 1

    class Moved(Renamed):
        param_names = ["rows", "depth"] if library.UNIT == "us" else ["width", "rows"]
    """
    base = "LATENCY, UNIT, NAMES = 900, 'us', ['rows', 'cols']"
    head = "LATENCY, UNIT, NAMES = 2.7, 'ms', ['cols', 'rows']"
    comparison = compare(write_suite(tmp_path, suite=source), base, head)
    outcomes = {(found.name.split(".")[1], found.verdict, found.ratio) for found in comparison.judgements}
    assert outcomes == {
        ("track_latency", "inconclusive", None),
        ("Swapped", "same", 1),
        ("Renamed", "same", 1),
        ("Moved", "inconclusive", None),
    }
    assert comparison.exit_code == 3
