"""One contender against asv's conventions and ours."""

import os
import sys
from dataclasses import replace

import pytest

from kernelwatch.errors import UsageError
from kernelwatch.measure.finding.selection import Selection
from kernelwatch.measure.schedule.goals import Values
from kernelwatch.model import Work

from .suites import build, is_running, measure_once, run, wait_until, write_suite

SUITE = """
import asyncio, collections, os, pathlib, signal, subprocess, sys, time, types
from asv_runner.benchmarks.mark import SkipNotImplemented, skip_for_params
from clock import spend, timer

Work = collections.namedtuple("Work", "flops device")

class Sort:
    def setup(self):
        self.is_sorted = False

    def time_sort(self):
        spend(1 if self.is_sorted else 5)
        self.is_sorted = True

    def check_answer(self):
        self.is_sorted = True

class Once(Sort):
    setup_once = True

class Grid:
    params = ([1, 2], ["a, b", None, object(), object()])
    param_names = ["size"]
    version = 7
    setup_once = True
    sample_time = 0.01  # far above a call's cost, even in a cold process

    def time_it(self, size, other):
        spend(1e-6 * size)

    def work(self, size, other):
        return Work(10 * size, "cpu")

class Idle:
    setup_once = True

    def time_it(self):
        spend(1e-6)

    def work(self):
        return Work(1e20, "cpu")

class Foreign:
    def time_it(self):
        spend(1)

    def work(self):
        os.abort()

class Cached:
    params = [1, 2]

    def setup_cache(self):
        with open("events", "a") as file:
            print("cache", file=file)
        return 40

    def track_sum(self, cache, n):
        return cache + n + 100 * len(pathlib.Path("events").read_text().split())

class SlowCache:
    def setup_cache(self):
        time.sleep(600)

    setup_cache.timeout = 0.3

    def track_it(self):
        return 1

class Unordered:
    params = list({"a", "bb", "ccc", "dddd"})

    def track_length(self, text):
        return len(text)

class Isolated:
    params = [1, 2, 3]

    def track_leak(self, n):
        Isolated.seen = getattr(Isolated, "seen", 0) + 1
        return Isolated.seen

class Skips:
    params = ["setup", "body", "list"]

    def setup(self, where):
        if where == "setup":
            raise NotImplementedError("no GPU")

    @skip_for_params([("list",)])
    def time_it(self, where):
        raise SkipNotImplemented("not today")

class Faults:
    params = ["raise", "unfinished", "crash", "exit", "nan", "huge", "none", "group"]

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
        if fault == "group":
            os.killpg(0, signal.SIGTERM)
        return {"nan": float("nan"), "huge": 1e308}.get(fault)

def track_hang():
    time.sleep(600)

track_hang.timeout = 0.3

def track_child():
    return subprocess.Popen(["sleep", "600"]).pid

def time_generator():
    spend(2)
    yield

async def time_coroutine():
    await asyncio.sleep(0)
    spend(2)

def timeraw_import():
    return "import library; assert library.NAME == 'installed'"

class Gpu:
    setup_once = True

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
def states(tmp_path_factory):
    folder = tmp_path_factory.mktemp("conventions")
    suite = write_suite(folder, suite=SUITE, broken="import no_such_library")
    found = measure_once(suite, build(folder, "only", "NAME = 'installed'"))
    return {name.removeprefix("suite."): state for name, state in found.items()}


@pytest.mark.parametrize(
    ("case", "value"),
    [
        ("Sort.time_sort", 5),  # set up before each call, so that sorting in place is timed truthfully
        ("Once.time_sort", 1),
        ("Grid.time_it(2, <object object> (1))", 2e-6),
        ("Foreign.time_it", 1),  # its `work` means something else, and is left alone
        ("Cached.track_sum(1)", 141),
        ("Cached.track_sum(2)", 142),
        *((f"Unordered.track_length('{text}')", len(text)) for text in ("a", "bb", "ccc", "dddd")),
        *((f"Isolated.track_leak({n})", 1) for n in (1, 2, 3)),
        ("time_generator", 2),
        ("time_coroutine", 2),
        ("Gpu.time_launch", 7),
    ],
)
def test_values(states, case, value):
    measurement = states[case].measurement
    assert not measurement.problems
    assert measurement.values_of("only")[0] == pytest.approx(value, rel=1e-3)  # the clock rounds


@pytest.mark.parametrize(
    ("case", "kind", "reason"),
    [
        ("Skips.time_it('setup')", "skipped", "no GPU"),
        ("Skips.time_it('body')", "skipped", "not today"),
        ("Skips.time_it('list')", "skipped", "skip_params"),
        ("Faults.track_it('raise')", "failed", "No such file or directory: 'file.txt'"),
        ("Faults.track_it('unfinished')", "failed", "NotImplementedError"),
        ("Faults.track_it('crash')", "failed", "crashed with signal 11"),
        ("Faults.track_it('group')", "failed", "crashed with signal 15"),
        ("Faults.track_it('exit')", "failed", "exited with status 4: last words"),
        ("Faults.track_it('nan')", "failed", "not a finite number"),
        ("Faults.track_it('huge')", "failed", "below 1e150"),
        ("Faults.track_it('none')", "failed", "NoneType"),
        ("track_hang", "failed", "timed out after 0.3 s"),
        ("SlowCache.track_it", "failed", "setup_cache: timed out after 0.3 s"),
        ("Idle.time_it", "failed", "did no work"),
        ("broken", "failed", "No module named 'no_such_library'"),
    ],
)
def test_problems_carry_their_reason(states, case, kind, reason):
    problem = states[case].measurement.problems["only"]
    assert problem.kind == kind and reason in problem.reason
    assert ("last words" in states[case].output) == case.startswith("Faults")


def test_a_case_is_described_as_asv_would(states):
    state = states["Grid.time_it(2, 'a, b')"]
    assert (state.benchmark.param_names, state.benchmark.version) == (["size", "param2"], "7")
    assert state.case.work == Work(flops=20)


def test_short_calls_are_looped_a_power_of_two_times(states):
    assert states["Grid.time_it(1, None)"].measurement.rounds[0]["only"].number in [
        2**n for n in range(1, 30)
    ]


def test_a_raw_timing_imports_the_build(states):
    assert states["timeraw_import"].measurement.values_of("only")


def test_a_cases_children_end_with_it(states):
    (child,) = states["track_child"].measurement.values_of("only")
    assert wait_until(lambda: not is_running(int(child)), seconds=10)


def test_counts_that_setup_chooses_are_honoured(tmp_path):
    source = """
    class Late:
        def setup(self):
            self.number, self.repeat, self.warmup_time = 3, 7, 0

        def time_it(self):
            pass

    class Often:
        min_run_count, number = 90, 1

        def time_it(self):
            pass
    """
    found = run(
        write_suite(tmp_path, suite=source), [build(tmp_path, "only", "")], Values(1, 0, is_recorded=True)
    )
    late, often = (state.measurement.rounds[0]["only"] for state in found.values())
    assert (late.number, len(late.values)) == (3, 7)
    assert often.calls >= 90


def test_an_import_does_not_count_against_the_timeout(tmp_path):
    source = "import time\ntime.sleep(4.5)\ntimeout = 3\ndef track_it(): return 1"
    (state,) = measure_once(write_suite(tmp_path, suite=source), build(tmp_path, "only", "")).values()
    assert state.live == ["only"]


@pytest.mark.parametrize(("seconds", "attributes", "live"), [(30, {}, []), (0.5, {"timeout": 60}, ["only"])])
def test_the_timeout_can_be_overridden(tmp_path, seconds, attributes, live):
    source = f"import time\ntimeout = 0.1\ndef track_it(): time.sleep({seconds}); return 1"
    suite = replace(write_suite(tmp_path, suite=source), attributes=attributes)
    (state,) = measure_once(suite, build(tmp_path, "only", "")).values()
    assert state.live == live


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has affinity")
def test_cpu_affinity_reaches_the_benchmark(tmp_path):
    suite = write_suite(tmp_path, suite="import os\ndef track_cpus(): return len(os.sched_getaffinity(0))")
    cpus = [min(os.sched_getaffinity(0))]
    (state,) = run(suite, [build(tmp_path, "only", "")], Values(1, 0), cpus=cpus).values()
    assert state.measurement.values_of("only") == [1]


def test_discovery_imports_only_what_can_match_and_only_once(tmp_path):
    log = tmp_path / "imports"
    source = f"import os\nos.write(os.open({str(log)!r}, os.O_WRONLY | os.O_APPEND | os.O_CREAT), b'%s ')\n"
    modules = {name: source % name + f"def track_{name}(): return 1" for name in ("quick", "other")}
    suite, contender = write_suite(tmp_path, **modules), build(tmp_path, "only", "")
    for _ in range(2):
        assert list(measure_once(suite, contender, "quick")) == ["quick.track_quick"]
    assert log.read_text().split() == ["quick"] * 3  # one discovery, and two rounds


@pytest.mark.parametrize(
    "pattern", ["grid", "^grid", r"\(3\)", "other|time_it", "Grid.time", "(?i)GRID", "^(a|grid)"]
)
def test_no_module_that_holds_a_match_is_left_out(tmp_path, pattern):
    source = "class Grid:\n params = [3]\n def time_it(self, n): pass"
    assert "grid" in Selection([pattern]).modules_in(write_suite(tmp_path, grid=source, other="").folder)


def test_a_bad_pattern_is_named():
    with pytest.raises(UsageError, match="not a regular expression"):
        Selection(["suite", "("])
