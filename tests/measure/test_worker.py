"""The worker against asv's conventions and ours. Benchmarks read a made-up clock, so times are exact."""

import os
import signal
import sys
from dataclasses import replace
from pathlib import Path
from subprocess import PIPE, Popen

import pytest

from kernelwatch.errors import UsageError
from kernelwatch.measure import Failed, PeerMissing, Skipped, Target, Worker, select
from kernelwatch.measure.placement import last_cpu

from .suites import is_running, state_of, target_with_library, wait_until, write_suite

SUITE = """
import collections, os, pathlib, signal, subprocess, sys, threading, time, types
from asv_runner.benchmarks.mark import SkipNotImplemented, skip_for_params

Work = collections.namedtuple("Work", "flops device")
now = 0.0

def timer():
    return now

def spend(seconds):
    global now
    now += seconds

def note(event):
    with open("events", "a") as file:
        print(event, file=file)

class Sort:
    number = 3
    warmup_time = 0

    def setup(self):
        note("setup")
        self.is_sorted = False

    def teardown(self):
        note("teardown")

    def time_sort(self):
        note("call")
        spend(1 if self.is_sorted else 5)
        self.is_sorted = True

    def check_answer(self):
        self.is_sorted = True

class Once(Sort):
    setup_once = True

def absent_peer(*params):
    import no_such_library

def unsuited_peer(*params):
    raise NotImplementedError("no such layout")

class Grid:
    params = ([1, 2], ["a, b", None, object(), object()])
    param_names = ["size"]
    version = 7
    setup_once = True
    peers = {"time_it": {"busy": lambda *params: lambda: note(params[0]), "absent": absent_peer,
                         "unsuited": unsuited_peer},
             "track_it": {"busy": lambda size, other: lambda: 10 * size}}

    def setup(self, size, other):
        note("setup")

    def time_it(self, size, other):
        spend(1e-6)

    def track_it(self, size, other):
        return size

    def work(self, size, other):
        return Work(10 * size, "cpu")

class Cached:
    params = [1, 2]

    def setup_cache(self):
        note("cache")
        return 40

    def track_sum(self, cache, n):
        return cache + n + 100 * len(pathlib.Path("events").read_text().split())

class Skips:
    params = ["setup", "body", "list"]

    def setup(self, where):
        if where == "setup":
            raise NotImplementedError("no GPU")

    @skip_for_params([("list",)])
    def time_it(self, where):
        raise SkipNotImplemented("not today")

class Faults:
    params = ["raise", "unfinished", "crash", "exit", "nan", "none"]

    def track_it(self, fault):
        print("last words", flush=True)
        if fault == "raise":
            open("/no/such/folder/file.txt")
        if fault == "unfinished":
            raise NotImplementedError
        if fault == "crash":
            os.kill(os.getpid(), signal.SIGSEGV)
        if fault == "exit":
            os._exit(4)
        return {"nan": float("nan")}.get(fault)

def track_hang():
    time.sleep(600)

def track_child():
    return subprocess.Popen(["sleep", "600"]).pid

def track_cpus():
    thread = threading.Thread(target=time.sleep, args=[600], daemon=True)
    thread.start()
    return min(len(os.sched_getaffinity(int(tid))) for tid in os.listdir("/proc/self/task"))

def timeraw_import():
    return "import library; assert library.NAME == 'installed'"

class Gpu:
    setup_once = True
    number = 2

    def setup(self):
        self.queued = 100
        runtime = types.SimpleNamespace(deviceSynchronize=self.drain)
        driver = types.SimpleNamespace(ctxGetCurrent=lambda: 1)
        cuda = types.SimpleNamespace(is_available=lambda: True, runtime=runtime, driver=driver)
        sys.modules["cupy"] = types.SimpleNamespace(cuda=cuda)

    def drain(self):
        spend(self.queued)
        self.queued = 0

    def time_launch(self):
        self.queued += 7
"""


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    suite = write_suite(tmp_path_factory.mktemp("worker"), suite=SUITE, broken="import no_such_library")
    with target_with_library(suite, "install", "NAME = 'installed'") as target:
        yield target


@pytest.fixture(scope="module")
def suite(target):
    return target.discover()


@pytest.fixture(scope="module")
def case(suite):
    return {case.name.removeprefix("suite."): case for case in suite.cases}


@pytest.fixture
def worker(target):
    with Worker(target) as worker:
        yield worker


def events(folder):
    return (folder / "events").read_text().split()


def test_discovery_names_cases_as_asv_does_and_survives_a_broken_module(suite):
    grid = select(suite.cases, [r"Grid.time_it\(2, "])
    assert [case.name.partition("(")[2] for case in grid] == [
        "2, 'a, b')",
        "2, None)",
        "2, <object object> (0))",
        "2, <object object> (1))",
    ]
    assert (grid[1].index, grid[1].params) == (5, {"size": "2", "param2": "None"})
    assert (grid[1].version, grid[1].unit, grid[1].work) == ("7", "seconds", {"flops": 20, "device": "cpu"})
    assert grid[1].peers == ["busy", "absent", "unsuited"]
    assert suite.errors == {"broken": "ModuleNotFoundError: No module named 'no_such_library'"}
    with pytest.raises(UsageError, match="not a regular expression"):
        select(suite.cases, ["suite", "("])


def test_set_up_runs_before_each_call_so_that_sorting_in_place_is_timed_truthfully(worker, case, tmp_path):
    worker.prepare(case["Sort.time_sort"], folder=tmp_path)
    worker.check_answer()
    assert worker.calibrate() == (3, 5)
    assert worker.sample() == 5
    worker.release()
    assert events(tmp_path) == ["setup", "teardown", *["setup", "call", "teardown"] * 6]


def test_a_reusable_set_up_runs_once(worker, case, tmp_path):
    worker.prepare(case["Once.time_sort"], folder=tmp_path, attributes={"number": 4})
    assert worker.calibrate() == (4, (5 + 1 + 1 + 1) / 4)
    worker.release()
    assert events(tmp_path) == ["setup", *["call"] * 4, "teardown"]


def test_short_calls_are_looped_a_power_of_two_times(worker, case):
    worker.prepare(case["Grid.time_it(1, None)"])
    assert worker.calibrate(sample_seconds=0.05).number in [2**n for n in range(1, 30)]


def test_a_call_too_quick_for_its_work_fails(worker, case):
    worker.prepare(replace(case["Grid.time_it(1, None)"], work={"flops": 1e20, "device": "cpu"}))
    with pytest.raises(Failed, match="did no work"):
        worker.calibrate()


def test_a_peer_of_a_tracker_gives_its_own_value(worker, case):
    worker.prepare(case["Grid.track_it(2, None)"], "busy")
    assert worker.sample() == 20


def test_a_peer_takes_the_place_of_set_up_and_call(worker, case, tmp_path):
    worker.prepare(case["Grid.time_it(2, None)"], "busy", folder=tmp_path)
    assert worker.sample(3) > 0
    assert events(tmp_path) == ["2"] * 3
    with pytest.raises(PeerMissing, match="no_such_library"):
        worker.prepare(case["Grid.time_it(2, None)"], "absent")
    with pytest.raises(Skipped, match="no such layout"):
        worker.prepare(case["Grid.time_it(2, None)"], "unsuited")


def test_setup_cache_runs_once_and_hands_over_its_value_and_files(worker, case):
    for n in 1, 2:
        worker.prepare(case[f"Cached.track_sum({n})"])
        assert worker.sample() == 140 + n


def test_skips_carry_their_reason(worker, case):
    for where, reason in {"setup": "no GPU", "body": "not today", "list": "skip_params"}.items():
        with pytest.raises(Skipped, match=reason):
            worker.prepare(case[f"Skips.time_it('{where}')"])
            worker.calibrate()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("raise", "FileNotFoundError: .* 'file.txt'$"),
        ("unfinished", "^NotImplementedError$"),
        ("crash", "crashed with signal 11"),
        ("exit", "exited with status 4: last words"),
        ("nan", "not a finite number"),
        ("none", "NoneType"),
    ],
)
def test_faults_carry_their_reason_and_output(worker, case, fault, reason):
    worker.prepare(case[f"Faults.track_it('{fault}')"])
    with pytest.raises(Failed, match=reason) as caught:
        worker.sample()
    assert "last words" in caught.value.output


def test_a_hang_is_ended(worker, case):
    worker.prepare(case["track_hang"])
    worker.timeout = 0.3
    with pytest.raises(Failed, match=r"timed out after 0\.3 s"):
        worker.sample()
    assert not is_running(worker.process.pid)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux places threads")
def test_threads_are_placed_for_waking_and_free_again_during_the_sample(worker, case):
    worker.prepare(case["track_cpus"])
    for _ in range(2):
        assert worker.sample(cpu=last_cpu(worker.process.pid)) == len(os.sched_getaffinity(0))


def test_a_request_larger_than_a_pipe_reaches_a_suspended_worker(worker, case):
    for _ in range(2):
        worker.prepare(case["Grid.track_it(2, None)"], attributes={"note": "x" * 200_000})
    assert worker.sample() == 2


def test_the_clock_waits_for_the_gpu_before_and_after_a_sample(worker, case):
    worker.prepare(case["Gpu.time_launch"])
    assert worker.sample(2) == 7


def test_the_build_is_imported_and_never_the_working_tree(target, case, tmp_path, monkeypatch):
    (tmp_path / "library.py").write_text("NAME = 'working tree'")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with Worker(target) as worker:
        worker.prepare(case["timeraw_import"])
        assert worker.calibrate().number == 1
    with Target(target.suite) as uninstalled, Worker(uninstalled) as worker:
        worker.prepare(case["timeraw_import"])
        with pytest.raises(Failed) as caught:
            worker.sample()
    assert "No module named 'library'" in caught.value.output


PARENT = """
import sys, time
from kernelwatch.measure import Target, Worker, select
target = Target(sys.argv[1])
worker = Worker(target)
worker.prepare(*select(target.discover().cases, ["track_child"]))
print(worker.process.pid, int(worker.sample()), flush=True)
time.sleep(600)
"""


def test_an_idle_worker_is_suspended_and_dies_with_its_children_when_its_parent_is_killed(
    target, tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    command = [sys.executable, "-c", PARENT, target.suite]
    with Popen(command, stdout=PIPE, text=True, cwd=Path(__file__).parents[2]) as parent:
        try:
            worker, child = map(int, parent.stdout.readline().split())
            assert state_of(worker) == "T"
            wait_until(lambda: state_of(child) == "T")
        finally:
            parent.send_signal(signal.SIGKILL)
    wait_until(lambda: not is_running(worker) and not is_running(child))
