"""`kernelwatch run` and `publish` for a project that has no asv configuration."""

import json
from types import SimpleNamespace

import pytest

from .packaged import PYPROJECT, cases_of, files_of, packaged_project

PACKAGE = """
import time
time.sleep({importing})

def work():
    held = b"x" * {size}
    end = time.thread_time() + {seconds}
    while time.thread_time() < end:
        pass
"""
LONG = "n" * 300
TESTS = f"""
import pytest, toy

def test_work(benchmark):
    benchmark(toy.work)

@pytest.mark.parametrize("name", ["x"], ids=["{LONG}"])
def test_idle(benchmark, name):
    benchmark(len, name)
"""
SETTINGS = """
[tool.kernelwatch]
explain = 0
budget = 20
threshold = 0.25
setup = ["import toy"]
statements = ["toy.work()"]
"""
WORK = "tests/test_toy.py::test_work"


def package(seconds=0.001, size=1, importing=0):
    return {"toy/__init__.py": PACKAGE.format(seconds=seconds, size=size, importing=importing)}


def make_history(folder, origin="https://user:secret@github.com/owner/toy.git"):
    """The second commit is slower, in its calls and its import, and takes more memory."""
    project = packaged_project(
        folder, {"pyproject.toml": PYPROJECT + SETTINGS, "tests/test_toy.py": TESTS, **package()}
    )
    project.git("remote", "add", "origin", origin)
    project.kernelwatch("run", "HEAD^!", "--budget", "1")
    project.commit("Dawdle", package(0.004, 8 << 20, 0.05))
    project.commit("Change nothing")
    output = project.kernelwatch("run").stdout
    project.kernelwatch("publish")
    return SimpleNamespace(project=project, output=output, site=project.root / "benchmark-site")


def listed(project):
    return set(json.loads((project.root / "benchmark-results" / "benchmarks.json").read_text())) - {"version"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return make_history(tmp_path_factory.mktemp("history"), "https://user:secret@example.invalid/toy")


def test_tests_and_listed_statements_share_one_history_in_the_project(made):
    assert listed(made.project) == {WORK, f"tests/test_toy.py::test_idle[{LONG}]", "toy.work()"}
    assert made.project.git("status", "--porcelain").split() == [
        "??",
        "benchmark-results/",
        "??",
        "benchmark-site/",
    ]
    exported = made.project.kernelwatch("export").stdout
    assert WORK in exported and "toy.work()" in exported
    for path, content in files_of(made.project).items():
        if content and path.parts[len(made.project.root.parts)].startswith("benchmark-"):
            assert str(made.project.home).encode() not in content and b"user:secret" not in content, path


def test_each_suite_is_paired_across_the_change_and_narrows_its_own_cases(made):
    assert made.output.count("Narrowing the change in 1 case:") == 2
    assert "unconfirmed" not in (made.site / "index.html").read_text()


def test_cases_from_the_command_line_stay_out_of_it(made):
    before = sorted(made.project.root.glob("benchmark-results/**/*"))
    cases, _ = cases_of(made.project, "HEAD~2", "HEAD", "-c", "pass", "--budget", "1", expect=None)
    assert cases["pass"]["pairs"]
    assert "unrecognized arguments" in made.project.kernelwatch("run", "-c", "pass", expect=2).stdout
    assert "[tool.kernelwatch]" in made.project.kernelwatch("run", "--with", "six", expect=2).stdout
    assert sorted(made.project.root.glob("benchmark-results/**/*")) == before


def test_a_commit_that_breaks_the_import_fails_each_case_and_a_removed_test_goes(made):
    project = made.project
    project.commit("Break", {"toy/__init__.py": "raise ImportError('no luck')"})
    assert "no luck" in project.kernelwatch("run", "--pytest", "tests", expect=3).stdout
    project.kernelwatch("publish", "-o", project.home / "site")
    assert "Failed or lost" in (project.home / "site" / "index.html").read_text()
    assert len(listed(project)) == 3

    project.commit("Mend", {**package(), "tests/test_toy.py": TESTS.partition("@pytest")[0]})
    project.kernelwatch("run", f"{project.first}^!", "--pytest", "tests", "--budget", "1")
    assert len(listed(project)) == 3  # an old commit does not say what the suite has today
    project.kernelwatch("run", "--pytest", "tests", "--budget", "1")
    assert listed(project) == {WORK, "toy.work()"}

    project.commit("Do not build", {"backend.py": "raise SystemExit(1)"})
    assert "does not build" in project.kernelwatch("run", "--listed", expect=3).stdout
