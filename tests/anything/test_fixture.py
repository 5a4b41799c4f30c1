"""The `benchmark` fixture behaves as pytest-benchmark's: the suite's own assertions check that."""

import pytest

from ..scratch_project import toy
from .packaged import cases_of, files_of

SETTINGS = """
[pytest]
addopts = -x --strict-config --strict-markers --benchmark-disable --cov=toy --cov-report term -n 2
    --junitxml=junit.xml --benchmark-autosave --benchmark-only --doctest-modules
    -p no:benchmark -p pytest_cov --cov-context test --codspeed --codspeed-mode walltime
required_plugins = pytest-cov
filterwarnings = error
faulthandler_timeout = 5
log_file = pytest.log
"""

CONFTEST = """
import pytest

@pytest.fixture
def numbers():
    yield [3, 1, 2]

@pytest.fixture
def wrapped(benchmark):
    return benchmark

@pytest.fixture
def database():
    raise RuntimeError("no database")
"""

TESTS = """
import gc, itertools, time, unittest, warnings
import pytest
import toy

def test_plain():
    assert False

def test_returns(benchmark, numbers):
    assert benchmark(sorted, numbers, reverse=True) == [3, 2, 1]
    assert benchmark.stats["mean"] > 0 and gc.isenabled()

def test_keywords(wrapped):
    assert wrapped(dict, fixture=1, serve=2) == {"fixture": 1, "serve": 2}

def test_generator(benchmark):
    @benchmark
    def endless():
        yield from itertools.count()
    assert next(endless) == 0

@pytest.mark.parametrize("n", [1, pytest.param(2, marks=pytest.mark.skip(reason="too large"))])
def test_each(benchmark, n):
    assert benchmark(str, n) == "1"

class TestMarks:
    @pytest.mark.filterwarnings("ignore")
    @pytest.mark.benchmark(group="g", min_rounds=2, disable_gc=True, timer=time.process_time)
    def test_marked(self, benchmark):
        warnings.warn("ignored")
        assert not benchmark(gc.isenabled) and benchmark.group == "g"

def test_pedantic(benchmark):
    calls = []
    benchmark.pedantic(calls.append, args=(1,), rounds=3, iterations=2, warmup_rounds=1)
    assert len(calls) == (3 + 1) * 2 + 1 and benchmark.stats.stats.rounds == 3

def test_pedantic_setup(benchmark):
    assert benchmark.pedantic(list.pop, setup=lambda: (([7],), {}), rounds=5) == 7

@pytest.mark.xfail(reason="known")
def test_xfail(benchmark):
    assert benchmark(int)

@pytest.mark.benchmark(max_rounds=3)
def test_whole(numbers, request):
    assert numbers == [3, 1, 2] and request.config.getoption("--codspeed")

@pytest.mark.codspeed_benchmark
class TestWhole(unittest.TestCase):
    def test_right(self):
        self.assertTrue(toy.SIZE)

    def test_raises(self):
        raise KeyError(1)

@pytest.mark.benchmark
def test_whole_skipped():
    pytest.skip("not today")

def test_codspeed(codspeed_benchmark):
    assert codspeed_benchmark(int, "3") == 3

def test_wrong(benchmark):
    assert benchmark(lambda: toy.SIZE) == 1

def test_raises(benchmark):
    benchmark(lambda: 1 / 0)

def test_no_fixture(benchmark, database):
    benchmark(int)
"""

ORIGIN = "def origin(): return {!r}"
INSIDE = """
import multiprocessing
from toy import t_test, test as helpers
from .values import ORIGIN

def test_origins(benchmark):
    assert benchmark(helpers.origin) == t_test.origin() == "built" and ORIGIN == "checkout"

def test_spawned(benchmark):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(helpers.origin) == "built"
    benchmark(int)
"""

EXPECTED = {
    "test_whole_skipped": ("skipped", "not today"),
    "TestWhole::test_raises": ("failed", "KeyError: 1"),
    "test_each[2]": ("skipped", "too large"),
    "test_xfail": ("skipped", "expected to fail: known"),
    "test_wrong": ("failed", "AssertionError: assert 100 == 1"),
    "test_raises": ("failed", "ZeroDivisionError: division by zero"),
    "test_no_fixture": ("failed", "RuntimeError: no database"),
}
PASSING = [
    *("test_returns", "test_keywords", "test_generator", "test_each[1]"),
    *("TestMarks::test_marked", "test_pedantic", "test_pedantic_setup"),
    *("test_whole", "TestWhole::test_right", "test_codspeed"),
]


@pytest.fixture(scope="module")
def project(make_packaged):
    files = {"toy/__init__.py": toy(), "pytest.ini": SETTINGS, "conftest.py": CONFTEST}
    others = {
        "tests/test_broken.py": "import nonesuch",
        "empty/test_plain.py": "def test_plain(): pass",
        "unfit/conftest.py": "import missing_plugin",
    }
    package = {"toy/test.py": ORIGIN.format("built"), "toy/tests/__init__.py": "", "toy/tests/values.py": ""}
    package["toy/t_test.py"] = ORIGIN.format("built")
    package |= {"toy/backtest/__init__.py": ORIGIN.format("built"), "toy/backtest/tests/__init__.py": ""}
    return make_packaged({**files, "tests/test_all.py": TESTS, **others, **package})


def test_each_kind_of_test_gets_its_verdict_and_the_tree_is_left_alone(project):
    before = files_of(project)
    cases, _ = cases_of(project, "HEAD", "--pytest", "tests", expect=3)
    assert files_of(project) == before

    assert (
        "No module named 'nonesuch' (tests/test_broken.py:1)" in cases.pop("tests/test_broken.py")["reason"]
    )
    cases = {name.removeprefix("tests/test_all.py::"): case for name, case in cases.items()}
    assert cases.keys() == {*EXPECTED, *PASSING}
    assert {name: (cases[name]["verdict"], cases[name]["reason"]) for name in EXPECTED} == EXPECTED
    assert all(cases[name]["verdict"] == "same" and cases[name]["head_value"] > 0 for name in PASSING)


@pytest.mark.parametrize("mode", ["prepend", "importlib"])
def test_a_flat_package_comes_from_the_build_and_the_tests_inside_it_from_the_checkout(project, mode):
    tests = {"toy/tests/values.py": "ORIGIN = 'checkout'", "toy/tests/test_inside.py": INSIDE}
    tests["toy/t_test.py"] = tests["toy/backtest/__init__.py"] = ORIGIN.format("checkout")
    tests["toy/backtest/tests/test_it.py"] = (
        "from .. import origin\ndef test_it(benchmark): assert benchmark(origin) == 'built'"
    )
    tests["pytest.ini"] = f"[pytest]\naddopts = --import-mode={mode}"
    project.write({"toy/test.py": ORIGIN.format("checkout"), **tests})
    try:
        cases, _ = cases_of(project, "HEAD", "HEAD", "--pytest", "toy", expect=0)
    finally:
        project.git("stash", "--include-untracked")
    assert [case["head_value"] > 0 for case in cases.values()] == [True] * 3


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("empty", "empty has the `benchmark` fixture or mark"),
        ("unfit", "No module named 'missing_plugin'"),
        ("nowhere", "nowhere to find benchmarks in"),
    ],
)
def test_a_path_without_benchmarks_is_named(project, path, message):
    assert message in project.kernelwatch("compare", "HEAD", "--pytest", path, expect=2).stdout


def test_selfcheck_takes_pytest(project):
    arguments = "--pytest", "tests/test_all.py", "-b", "test_returns", "--budget", "1", "--threshold", "0.9"
    assert "tests/test_all.py::test_returns" in project.kernelwatch("selfcheck", *arguments).stdout
