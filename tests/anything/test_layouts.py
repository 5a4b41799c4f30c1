"""pytest's tests come from the checkout, and what they measure never does."""

import pytest

from ..scratch_project import toy
from .packaged import cases_of

INSIDE = """
import multiprocessing
from toy import test as helpers
from .values import ORIGIN

def test_origins(benchmark):
    assert benchmark(helpers.origin) == "built" and ORIGIN == "checkout"

def test_spawned(benchmark):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.apply(helpers.origin) == "built"
    benchmark(int)
"""

SRC_TESTS = """
import toy

def test_spin(benchmark):
    benchmark(toy.spin)

def test_new(benchmark):
    import toy_new
    benchmark(int)

def test_by_another_name(benchmark):
    from src import toy
    benchmark(toy.spin)
"""


def test_a_flat_package_comes_from_the_build_and_the_tests_inside_it_from_the_checkout(make_packaged):
    origin = "def origin(): return {!r}"
    files = {"toy/__init__.py": "", "toy/test.py": origin.format("built"), "toy/tests/__init__.py": ""}
    project = make_packaged({**files, "toy/tests/values.py": "ORIGIN = 'built'"})
    project.write(
        {
            "toy/test.py": origin.format("checkout"),
            "toy/tests/values.py": "ORIGIN = 'checkout'",
            "toy/tests/test_inside.py": INSIDE,
        }
    )
    cases, _ = cases_of(project, "HEAD", "HEAD", "--pytest", ".", expect=0)
    assert [case["head_value"] > 0 for case in cases.values()] == [True, True]


@pytest.fixture(scope="module")
def slowed(make_packaged):
    """A src layout, whose second commit is slower and has a new package."""
    settings = "[pytest]\npythonpath = src .\naddopts = -p early"
    files = {"src/toy/__init__.py": toy(), "early.py": "import toy", "tests/test_toy.py": SRC_TESTS}
    project = make_packaged({**files, "pytest.ini": settings})
    project.commit("Dawdle", {"src/toy/__init__.py": toy(seconds=0.008), "src/toy_new/__init__.py": ""})
    return project


def test_each_side_of_a_src_layout_has_only_its_own_commit(slowed):
    cases, _ = cases_of(slowed, "HEAD~1", "HEAD", "--pytest", "tests", "--threshold", "0.5", expect=3)
    assert {name.partition("::")[2]: case["verdict"] for name, case in cases.items()} == {
        "test_spin": "slower",
        "test_new": "new",
        "test_by_another_name": "failed",
    }
    assert "from the checkout" in cases["tests/test_toy.py::test_by_another_name"]["reason"]


def test_bisect_takes_pytest(slowed):
    arguments = "HEAD~1", "HEAD", "--pytest", "tests", "-b", "test_spin", "--threshold", "0.5"
    output = slowed.kernelwatch("bisect", *arguments).stdout
    assert f"The change came with:\n{slowed.git('rev-parse', '--short=8', 'HEAD')} Dawdle" in output
