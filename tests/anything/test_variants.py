"""One commit against itself, with other packages, variables or interpreters."""

import sys

import pytest

from kernelwatch.building.build import Source
from kernelwatch.errors import UsageError
from kernelwatch.projects.interpreters import find_interpreter

from .packaged import cases_of, write_wheel

OURS = f"{sys.version_info.major}.{sys.version_info.minor}"
INSTALL = (
    "import os, sysconfig; "
    "open(sysconfig.get_path('purelib') + '/toy.py', 'w').write('SIZE = ' + os.getenv('LEVEL', '1'))"
)
SUITE = """
import os, sys, toy

def track_helper():
    import helper
    return helper.VALUE

def track_built():
    return toy.SIZE

def track_running():
    return int(os.getenv("LEVEL", "1"))

def track_python():
    return sys.version_info.minor
"""


@pytest.fixture(scope="module")
def project(make_scratch):
    project = make_scratch(suite=SUITE, install_command=[f'python -c "{INSTALL}"'])
    project.commit()
    return project


def values_of(cases):
    return {name.partition("_")[2]: (case["base_value"], case["head_value"]) for name, case in cases.items()}


def test_a_side_gets_its_packages_and_variables_and_no_history_is_stored(project):
    old, new = (write_wheel(project.home, version, f"VALUE = {version}") for version in (1, 2))
    sides = "HEAD~1", "HEAD", "--base-with", old, "--head-with", new, "--head-env", "LEVEL=3"
    cases, output = cases_of(project, *sides, "-b", "helper|built|running", expect=1)
    assert values_of(cases) == {"helper": (1, 2), "built": (1, 3), "running": (1, 3)}
    assert "helper 1 → 2" in output and "LEVEL: unset → 3" in output
    assert not project.results.exists()


def test_a_wheel_that_has_changed_makes_another_build(tmp_path):
    source = Source("0" * 40, requirements=(str(write_wheel(tmp_path, 1, "VALUE = 1")),))
    before = source.key()
    assert source.key() == before
    write_wheel(tmp_path, 1, "VALUE = 2")
    assert source.key() != before


def test_a_side_gets_its_interpreter(project):
    for minor in (each for each in (9, 10, 11, 12, 13) if each != sys.version_info.minor):
        try:
            find_interpreter(f"3.{minor}")
            break
        except UsageError:
            continue
    else:
        pytest.skip("this machine has one version of Python")
    cases, output = cases_of(
        project, "HEAD", "HEAD", "--head-python", f"3.{minor}", "-b", "python", expect=None
    )
    assert values_of(cases) == {"python": (sys.version_info.minor, minor)}
    assert f"python {OURS}." in output and f"→ 3.{minor}." in output
    assert not project.results.exists()


def test_an_interpreter_that_does_not_run_is_passed_over(tmp_path, monkeypatch):
    shim = tmp_path / f"python{OURS}"
    shim.write_text("#!/bin/sh\nexit 127")
    shim.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{sys.base_prefix}/bin")
    assert str(find_interpreter(OURS)) == f"{sys.base_prefix}/bin/{shim.name}"


@pytest.mark.parametrize(
    ("option", "value", "message"),
    [
        ("--head-python", "3.99", "there is no interpreter python3.99"),
        ("--base-with", "./nonesuch", "/project/nonesuch:"),
        ("--head-env", "LEVEL", "'LEVEL' is not NAME=VALUE"),
    ],
)
def test_what_is_missing_is_named(project, option, value, message):
    assert message in project.kernelwatch("compare", "HEAD", option, value, expect=2).stdout
