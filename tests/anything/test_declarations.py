"""What is taken from a project's own lists, and from an asv configuration that no longer fits it."""

import json

import pytest
from asv.config import Config

from kernelwatch.asv_adapter.outdated import replace_outdated_build, unpin_outdated
from kernelwatch.errors import UsageError
from kernelwatch.projects.conda import requirements_for
from kernelwatch.projects.needs import ProjectNeeds
from kernelwatch.projects.own import for_tests
from kernelwatch.projects.settings import Choices
from kernelwatch.projects.suites import Found

from ..measure.suites import write_files
from ..scratch_project import toy
from .packaged import PYPROJECT, cases_of, packaged_project

PROJECT = """
[build-system]
requires = ["backend"]
[project]
name = "toy"
requires-python = ">=3.10"
dependencies = ["scipy>=1.10.1"]
[project.optional-dependencies]
bson = ["pymongo"]
all = ["Fast_JSON>=2", "dask", "graphql-core", "private", "unused"]
[tool.uv.sources]
private = {git = "file:///private"}
"""


def test_a_package_that_the_tests_import_is_installed_only_if_the_project_lists_it(scratch):
    test = "import bson, stranger, private, scipy, toy.fast_json"
    package = {"toy/__init__.py": "", "toy/fast_json.py": "import fast_json"}
    scratch.commit(files={"pyproject.toml": PROJECT, "perf/test_it.py": test, **package})
    found = Found(scratch.root / "perf", (scratch.root / "perf" / "test_it.py",))
    assert for_tests(found, Choices()).declared == ["pymongo", "Fast_JSON>=2"]


@pytest.mark.parametrize(
    "files",
    [
        {"dev-deps/test.in": "wanted", "dev-deps/docs.in": "other"},
        {"requirements/test.txt": "wanted", "requirements/test.in": "other"},
        {
            "tox.ini": "[testenv]\ndeps =\n  -r list.txt\n  py38: other\n  -r {envname}.txt",
            "list.txt": "wanted",
        },
    ],
)
def test_lists_for_tests_are_found_in_the_usual_files(tmp_path, files):
    write_files(tmp_path, files | {"requirements-dev.txt": "other"})
    assert list(ProjectNeeds(tmp_path).declared(tmp_path).values()) == [["wanted"]]


def test_a_misspelt_extra_is_refused_though_the_dependencies_are_dynamic(tmp_path):
    write_files(tmp_path, {"pyproject.toml": "[project]\nname = 'toy'\ndynamic = ['dependencies']"})
    with pytest.raises(UsageError, match="has no 'tset'"):
        ProjectNeeds(tmp_path).extra("tset")


def test_a_conda_package_is_taken_from_pips_index_only_if_the_project_names_it(tmp_path):
    packages = [
        "python=3.12",
        "conda-forge::dask-core=2024.1",
        "scipy <2",
        "bson",
        {"pip": ["helper", "-e ."]},
    ]
    packages += ["graphql-core=3.1", "private"]
    write_files(tmp_path, {"pyproject.toml": PROJECT, "env.yml": json.dumps({"dependencies": packages})})
    wanted = ["backend", "scipy>=1.10.1", "dask==2024.1.*", "scipy<2", "helper", "graphql-core==3.1.*"]
    assert requirements_for(tmp_path / "env.yml", ProjectNeeds(tmp_path)) == (
        wanted,
        ["bson", "-e .", "private"],
    )


def test_only_what_the_project_has_left_behind_is_replaced(tmp_path):
    write_files(tmp_path, {"pyproject.toml": PROJECT, "build.py": ""})
    conf = Config()
    conf.matrix = {"req": {"scipy": ["0.18", "1.10", "", None], "six": "1.0"}}
    conf.pythons = ["3.6", "3.10"]
    assert not unpin_outdated(conf, ProjectNeeds(tmp_path))
    conf.pythons = ["3.6"]
    assert unpin_outdated(conf, ProjectNeeds(tmp_path))
    assert conf.matrix == {"req": {"scipy": ["1.10", "", None], "six": "1.0"}}
    for conf.build_command in ["python build.py", "python made.py"], ["cp ../made.py .", "python made.py"]:
        assert not replace_outdated_build(conf, tmp_path)
    conf.build_command = ["python -m pip install build", "python setup.py build"]
    assert replace_outdated_build(conf, tmp_path) and "pip wheel" in conf.build_command[0]


def test_an_old_checkout_that_fails_with_todays_packages_gets_those_of_its_day(tmp_path):
    test = "import pytest\nassert pytest.version_tuple[:2] == (8, 3)\ndef test_it(benchmark): benchmark(int)"
    project = packaged_project(
        tmp_path, {"toy/__init__.py": toy(), "test_it.py": test, "pyproject.toml": PYPROJECT}
    )
    project.environ |= {"XDG_CACHE_HOME": str(tmp_path / "cache"), "GIT_COMMITTER_DATE": "2025-01-15T12:00"}
    project.commit()
    cases, output = cases_of(project, "HEAD", expect=0)
    assert "--as-of 2025-01-15" in output and cases["test_it.py::test_it"]["verdict"] == "same"
