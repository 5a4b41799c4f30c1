"""pytest's tests come from the checkout, and what they measure never does."""

import pytest

from ..scratch_project import toy
from .packaged import cases_of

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


def test_a_test_that_the_change_does_not_reach_is_spared(make_packaged):
    """Neither pytest nor its plugins may count as something that the test does."""
    source = "import toy\ndef test_spin(benchmark): benchmark(toy.spin)"
    project = make_packaged({"toy/__init__.py": toy(), "tests/test_spin.py": source})
    project.write({"toy/__init__.py": f"'Spins.'{toy()}\ndef added(): pass"})
    (case,) = cases_of(project, "HEAD", "--pytest", "tests", expect=0)[0].values()
    assert case["basis"] == "untouched"
