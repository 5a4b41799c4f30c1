import subprocess

import pytest

from kernelwatch.errors import UsageError
from kernelwatch.projects.own import for_tests
from kernelwatch.projects.settings import Choices
from kernelwatch.projects.suites import Found

GROUPS = """
[project]
name = "toy"
optional-dependencies = {fast_path = []}

[dependency-groups]
base = ["six"]
test = ["attrs", {include-group = "base"}]
loop = [{include-group = "loop"}]

[tool.kernelwatch]
"""


def own_of(tests, **choices):
    return for_tests(Found(tests), Choices(**choices))


@pytest.fixture
def tests(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (tmp_path / "python" / "tests").mkdir(parents=True)
    return tmp_path.resolve() / "python" / "tests"


def test_a_setup_script_in_a_subfolder_is_enough(tests, tmp_path_factory, monkeypatch):
    with pytest.raises(UsageError, match="for pip to install"):
        own_of(tests)
    (tests.parent / "setup.py").touch()
    (tests / "pyproject.toml").write_text("[tool.ruff]")
    monkeypatch.setenv("XDG_CACHE_HOME", cache := str(tmp_path_factory.mktemp("cache")))
    own = own_of(tests)
    assert (own.repository, own.root) == (tests.parents[1], tests.parent)
    assert own.home.is_relative_to(cache)


def test_requirements_come_from_the_list_and_from_groups(tests):
    settings = 'requirements = ["idna"]\ndependency-groups = ["test"]\nextras = ["fast-path"]'
    (tests.parent / "pyproject.toml").write_text(GROUPS + settings)
    own = own_of(tests)
    assert (own.requirements[-3:], own.wanted.extras) == (["idna", "attrs", "six"], ["fast-path"])


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("treshold = 0.1", "unknown field `treshold`"),
        ("threshold = 5", "threshold"),
        ("python = 3.12", "python"),
        ('requirements = "six"', "requirements"),
        ('extras = ["slow"]', "has no 'slow'"),
        ('dependency-groups = ["loop"]', "includes itself"),
        ("budget = ", "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_named(tests, setting, message):
    (tests.parent / "pyproject.toml").write_text(GROUPS + setting)
    with pytest.raises(UsageError, match=message):
        own_of(tests)


def test_a_member_of_the_workspace_is_never_asked_of_an_index(tests):
    (tests.parent / "pyproject.toml").write_text(GROUPS + 'dependency-groups = ["test"]')
    (tests.parents[1] / "six").mkdir()
    (tests.parents[1] / "six" / "pyproject.toml").write_text("[project]\nname = 'six'")
    subprocess.run(["git", "add", "--all"], cwd=tests.parents[1], check=True)
    own = own_of(tests)
    assert (own.requirements[-1], own.wanted.members) == ("attrs", ["six"])


@pytest.mark.parametrize(
    ("pyproject", "files", "expected"),
    [
        (
            "[dependency-groups]\nTests = ['a']\nbenchmark = ['b>1']\ndocs = ['x']\ndev = ['y']",
            {},
            ["a", "b>1"],
        ),
        ("[dependency-groups]\ndev = ['a', 'toy']", {}, ["a"]),
        ("optional-dependencies = {testing = ['a'], gpu = ['x']}", {}, ["a"]),
        ("[tool.poetry.group.test.dependencies]\na = '^1'\nx = {path = '../x'}", {}, ["a"]),
        ("[tool.hatch.envs.test]\ndependencies = ['a']", {}, ["a"]),
        ("", {"setup.cfg": "[options.extras_require]\ntest =\n  a\n  b"}, ["a", "b"]),
        ("", {"test-requirements.txt": "\ufeffa==1 \\\r\n --hash=sha256:0 # why\r\n-e .\r\n"}, ["a==1"]),
        (
            "",
            {"requirements/test.txt": "-r base.txt\nb", "requirements/base.txt": "a\n-r test.txt"},
            ["a", "b"],
        ),
        ("", {"tests/requirements.txt": "a", "requirements-docs.txt": "x"}, ["a"]),
        ("", {"tests/test_it.py": "import x"}, []),
    ],
)
def test_what_the_project_declares_for_its_tests_is_taken(tests, pyproject, files, expected):
    for name, text in {"pyproject.toml": f"[project]\nname = 'toy'\n{pyproject}", **files}.items():
        (tests.parent / name).parent.mkdir(exist_ok=True)
        (tests.parent / name).write_text(text)
    assert own_of(tests).declared == expected


def test_a_chosen_group_replaces_what_would_be_found_and_a_chosen_package_adds_to_it(tests):
    (tests.parent / "pyproject.toml").write_text(GROUPS)
    own = own_of(tests, groups=("base",))
    assert (own.requirements[-1], own.declared) == ("six", [])
    own = own_of(tests, requirements=("six<2",))
    assert (own.requirements[-1], own.declared) == ("six<2", ["attrs"])


def test_a_path_among_the_requirements_is_from_the_project(tests):
    (tests.parent / "pyproject.toml").write_text(GROUPS + 'requirements = ["tests/a.whl", "./b", "tests"]')
    (tests / "a.whl").touch()
    assert own_of(tests).requirements[-3:] == [str(tests / "a.whl"), str(tests.parent / "b"), "tests"]
