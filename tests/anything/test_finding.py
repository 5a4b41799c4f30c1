"""What `kernelwatch compare` finds out for itself."""

import os
import sys

import pytest

from kernelwatch.building.uv import Uv, pip_settings
from kernelwatch.errors import UsageError
from kernelwatch.projects.interpreters import choose_python
from kernelwatch.projects.repositories import fork_point, is_checkout_of
from kernelwatch.projects.suites import suites_in

from ..scratch_project import toy
from .packaged import BACKEND, PYPROJECT, cases_of, packaged_project, write_wheel

OURS = f"{sys.version_info.major}.{sys.version_info.minor}"
TEST = "import helper, toy\ndef test_spin(benchmark): benchmark(toy.spin)"


def test_a_branch_gets_its_verdict_with_no_arguments_and_a_missing_package_rebuilds_nothing(tmp_path):
    groups = "[project]\nname = 'toy'\nversion = '1'\n"
    groups += "[dependency-groups]\ntest = ['kernelwatch-has-no-such-package @ file:///nonesuch.whl']\n"
    files = {"toy/__init__.py": toy(), "perf/bench_spin.py": TEST, "perf/test_other.py": "import nonesuch"}
    project = packaged_project(tmp_path, files | {"pyproject.toml": PYPROJECT + groups})
    project.environ["XDG_CACHE_HOME"] = str(project.home / "cache")
    project.git("switch", "--quiet", "--create", "feature")
    project.commit("Dawdle", {"toy/__init__.py": toy(seconds=0.008)})

    output = project.kernelwatch("compare", expect=3).stdout
    assert "Suite: --pytest perf." in output and "with the group test" in output
    assert f"Base: {project.first[:8]}, where this branch left main" in output
    assert "The tests import helper, which" in output.partition("Building")[0]
    assert "Leaving out kernelwatch-has-no-such-package" in output
    assert "No module named 'helper' (perf/bench_spin.py:1)" in output and "`--with PACKAGE`" in output

    options = (
        "--with",
        write_wheel(tmp_path, 1, ""),
        "--threshold=0.5",
        "--explain=0",
        "--pytest-args",
        "-m 'not slow'",
    )
    cases, output = cases_of(project, *options, expect=1)
    assert list(cases) == ["perf/bench_spin.py::test_spin"] and "Building" not in output

    assert "Would remove 1 environment" in project.kernelwatch("clean", "--dry-run").stdout
    assert "Removed 1 environment" in project.kernelwatch("clean").stdout
    assert not list(project.home.glob("cache/kernelwatch/*/*/bin"))
    assert list(project.home.glob("cache/kernelwatch/*/comparisons/*"))


def test_suites_are_found_wherever_they_lie(scratch):
    fixture = "import pytest\n@pytest.fixture\ndef timed(benchmark): return benchmark"
    scratch.write(
        {
            "lib/setup.py": "",
            "lib/code.py": "def test_statistic(benchmark): pass",
            "lib/tests/conftest.py": fixture,
            "lib/tests/a/test_through.py": "def test_it(\n    timed,\n): pass",
            "lib/tests/b/test_marked.py": "import pytest\n@pytest.mark.benchmark\ndef test_it(): pass",
            "lib/tests/b/test_newer.py": "def test_it(benchmark): $",
            "lib/tests/c/test_heir.py": "from ..b.test_marked import *",
            "lib/tests/test_plain.py": "def test_it(): 'benchmark'",
            "vendor/other/asv.conf.json": "{}",
        }
    )
    first, second = suites_in(scratch.root, scratch.root)
    assert (first.path, second.path) == (scratch.root / "asv.conf.json", scratch.root / "lib" / "tests")
    assert [each.stem for each in second.tests] == ["test_through", "test_marked", "test_newer", "test_heir"]
    assert suites_in(scratch.root, scratch.root / "lib") == [second, first]


def test_the_base_is_the_newest_commit_shared_with_the_default_branch(scratch):
    scratch.git("remote", "add", "origin", "git@example.invalid:Owner/toy.git")
    scratch.git("switch", "--quiet", "--create", "feature")
    pulled = scratch.commit()
    scratch.commit()
    assert fork_point(scratch.root) == ("main", scratch.first)
    scratch.git("update-ref", "refs/remotes/origin/main", pulled)
    assert fork_point(scratch.root) == ("main", pulled)
    scratch.git("update-ref", "refs/remotes/origin/next", scratch.first)
    scratch.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/next")
    assert fork_point(scratch.root) == ("next", scratch.first)
    assert is_checkout_of(scratch.root, "https://example.invalid/owner/toy")
    assert not is_checkout_of(scratch.root, "https://example.invalid/upstream/toy")
    scratch.write({"setup.py": "setup(name='benchmarks')"})
    assert not is_checkout_of(scratch.root, "https://example.invalid/upstream/toy.git")
    scratch.write({"setup.py": "setup(name='toy')"})
    assert is_checkout_of(scratch.root, "https://example.invalid/upstream/toy.git")
    assert not is_checkout_of(scratch.root, "https://example.invalid/owner/toy-suite")


def test_a_python_is_chosen_that_fits_and_runs():
    assert choose_python(">=3.8", ["3.7", "3.99", OURS]) == choose_python(f">={OURS}.1") == OURS
    with pytest.raises(UsageError, match=r"uv python install 3\.19"):
        choose_python(">=3.19")


def test_an_asv_suite_runs_without_its_environment_type_its_first_python_or_its_remote(make_scratch):
    project = make_scratch(environment_type="mamba", pythons=["3.99", OURS], repo="/nonesuch/toy.git")
    project.git("remote", "add", "origin", "/nonesuch/toy.git")
    project.write({"toy.py": toy(size=200)})
    assert "since mamba is not installed" in cases_of(project, "-b", "size", expect=1)[1]


def test_an_included_environment_is_passed_over_if_its_python_does_not_run(make_scratch, tmp_path):
    (tmp_path / "python3.99").write_text("#!/bin/sh\nexit 127")
    (tmp_path / "python3.99").chmod(0o755)
    project = make_scratch(exclude=[{"python": ".*"}], include=[{"python": "3.99"}, {"python": OURS}])
    project.environ["PATH"] += f":{tmp_path}"
    assert f"Python {OURS} " in cases_of(project, "-b", "size", expect=0)[1]


def test_the_index_that_is_set_for_pip_is_read_in_pips_order(tmp_path):
    (tmp_path / "pip.conf").write_text("[install]\nindex_url = b\n[global]\nindex-url = a\nfind-links = c")
    found = pip_settings({"PIP_CONFIG_FILE": str(tmp_path / "pip.conf"), "PIP_FIND_LINKS": "d"})
    assert (found["index-url"], found["find-links"]) == ("b", "d")


def test_uv_builds_with_the_links_that_are_set_for_pip_and_names_its_tools(tmp_path):
    write_wheel(tmp_path, 7, "")
    (tmp_path / "backend.py").write_text("import helper" + BACKEND)
    (tmp_path / "pyproject.toml").write_text(PYPROJECT.replace("[]", "['helper']"))
    settings = {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(tmp_path),
        "UV_CACHE_DIR": str(tmp_path.parent / "uv"),
    }
    uv = Uv(tmp_path / "env", os.environ | settings)
    uv.create(sys.executable)
    assert uv.build_wheel(tmp_path, tmp_path / "wheels") == ["helper==7"]
