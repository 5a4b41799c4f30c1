"""Statements and commands, with a project and without one."""

import json
import sys
from pathlib import Path

import pytest

from ..scratch_project import toy
from .packaged import cases_of, packaged_project, write_wheel

QUICKLY = "--threshold=0.5", "--no-explain"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    files = {"toy/__init__.py": toy(), "toy/__main__.py": "import toy\ntoy.spin()"}
    project = packaged_project(tmp_path_factory.mktemp("statements"), files)
    project.environ["XDG_CACHE_HOME"] = str(project.home / "cache")
    project.commit("Dawdle", {"toy/__init__.py": toy(seconds=0.15)})
    return project


def test_each_statement_and_command_is_a_case(project):
    statements = "-s", "import toy", "-s", "n = 0", "-c", "toy.spin()", "-c", "n += 1", "-c", "1 / n"
    commands = "--command", "python -m toy", "--command", "python -c 'exit(\"no input\")'"
    cases, _ = cases_of(project, "HEAD~1", *statements, *commands, *QUICKLY, expect=3)
    assert {name: case["verdict"] for name, case in cases.items() if case["verdict"] != "failed"} == {
        "toy.spin()": "slower",
        "n += 1": "same",
        "$ python -m toy": "slower",
    }
    assert {case["reason"] for case in cases.values() if case["verdict"] == "failed"} == {
        "ZeroDivisionError: division by zero",
        "it exited with status 1: no input",
    }


def test_a_command_that_would_run_the_same_code_on_both_sides_fails(project):
    project.write({"job.sh": "true"})
    outside = Path(sys.executable).with_name("pytest")
    commands = "--command", "sh job.sh", "--command", f"{outside} --version", "--command", "nonesuch"
    cases, _ = cases_of(project, "HEAD", *commands, expect=3)
    (project.root / "job.sh").unlink()
    assert {case["reason"] for case in cases.values()} == {
        "it runs job.sh from the checkout on both sides, and that has changed",
        "pytest is not in the side's environment; install it there with --with",
        "there is no program nonesuch",
    }


def test_bisect_takes_a_statement(project):
    arguments = "HEAD~1", "HEAD", "-s", "import toy", "-c", "toy.spin()", "--threshold=0.5"
    assert "Dawdle" in project.kernelwatch("bisect", *arguments).stdout


@pytest.mark.parametrize("case", [("-s", "import toy", "-c", "toy.spin()"), ("--command", "python -m toy")])
def test_the_function_behind_a_statement_or_a_python_program_is_named(project, case):
    path = project.home / "causes.json"
    project.kernelwatch("explain", "HEAD~1", "HEAD", *case, "--budget=3", "--json", path)
    assert json.loads(path.read_text())["functions"][0]["name"].startswith("spin")


def test_two_releases_are_compared_outside_any_project(scratch, tmp_path):
    scratch.environ["XDG_CACHE_HOME"] = str(tmp_path / "cache")
    scratch.root = tmp_path
    old, new = (write_wheel(tmp_path, at, toy(seconds)) for at, seconds in enumerate([0.001, 0.008]))
    case = "-s", "import helper", "-c", "helper.spin()"
    assert "give the sides a difference" in scratch.kernelwatch("compare", *case, expect=2).stdout
    _, output = cases_of(scratch, *case, "--base-with", old, "--head-with", new, *QUICKLY, expect=1)
    assert "base → head" in output and "helper 0 → 1" in output
