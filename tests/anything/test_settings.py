import subprocess

import pytest

from kernelwatch.asv_adapter.pytest_project import configuration_for
from kernelwatch.errors import UsageError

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


@pytest.fixture
def tests(tmp_path):
    subprocess.run(["git", "init", "--quiet", tmp_path], check=True)
    (tmp_path / "python" / "tests").mkdir(parents=True)
    return tmp_path.resolve() / "python" / "tests"


def test_a_setup_script_in_a_subfolder_is_enough(tests, tmp_path_factory, monkeypatch):
    with pytest.raises(UsageError, match="for pip to install"):
        configuration_for(tests)
    (tests.parent / "setup.py").touch()
    (tests / "pyproject.toml").write_text("[tool.ruff]")
    monkeypatch.setenv("XDG_CACHE_HOME", cache := str(tmp_path_factory.mktemp("cache")))
    conf, _, root = configuration_for(tests)
    assert (root, conf.repo_subdir) == (tests.parent, "python")
    assert conf.env_dir.startswith(cache) and conf.results_dir.startswith(cache)


def test_requirements_come_from_the_list_and_from_groups(tests):
    settings = 'requirements = ["idna"]\ndependency-groups = ["test"]\nextras = ["fast-path"]'
    (tests.parent / "pyproject.toml").write_text(GROUPS + settings)
    conf, _, _ = configuration_for(tests)
    assert conf.kernelwatch["requirements"][-3:] == ["idna", "attrs", "six"]
    assert "[fast-path]" in conf.install_command[1]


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
        configuration_for(tests)


def test_a_member_of_the_workspace_is_never_asked_of_an_index(tests):
    (tests.parent / "pyproject.toml").write_text(GROUPS + 'dependency-groups = ["test"]')
    (tests.parents[1] / "six").mkdir()
    (tests.parents[1] / "six" / "pyproject.toml").write_text("[project]\nname = 'six'")
    subprocess.run(["git", "add", "--all"], cwd=tests.parents[1], check=True)
    conf, _, _ = configuration_for(tests)
    assert (conf.kernelwatch["requirements"][-1], conf.test_needs.members) == ("attrs", ["six"])
