"""Both sides get the same releases of other projects, and their own commit of the repository's."""

import pytest

from .packaged import BACKEND, PYPROJECT, cases_of, write_wheel

SUITE = "import helper\ndef track_value(): return helper.VALUE"
COPY = "python -c \"import shutil, sysconfig; shutil.copy('toy.py', sysconfig.get_path('purelib'))\""


@pytest.fixture
def project(make_scratch, tmp_path):
    """It depends on `helper`, whose first release is in `tmp_path`."""
    write_wheel(tmp_path, 1, "VALUE = 1")
    commands = [f"python -m pip install --no-index --find-links {tmp_path} helper", COPY]
    return make_scratch(plugin=False, suite=SUITE, install_command=commands)


def test_a_kept_base_gets_the_release_that_came_out_since(project, tmp_path):
    cases_of(project, "HEAD", "HEAD", expect=0)
    write_wheel(tmp_path, 2, "VALUE = 2")
    project.commit("Document", {"README.md": "Words."})
    cases, _ = cases_of(project, "HEAD~1", "HEAD", expect=0)
    assert [(case["base_value"], case["head_value"]) for case in cases.values()] == [(2, 2)]


@pytest.mark.parametrize("is_named", [True, False])
def test_a_distribution_of_the_repository_is_built_from_the_commit(project, is_named):
    backend = BACKEND.replace('"toy*/**/*.py"', '"helper.py"').replace("toy", "helper")
    declaration = PYPROJECT + "[project]\nname = 'helper'\nversion = '1'" * is_named
    project.commit("Compute the name", {"libs/setup.py": "setup(name=NAME)"})
    project.commit(
        "Add", {"libs/backend.py": backend, "libs/pyproject.toml": declaration, "libs/helper.py": "VALUE = 5"}
    )
    project.write({"libs/helper.py": "VALUE = 7"})
    cases, _ = cases_of(project, "HEAD", expect=1)
    assert [(case["base_value"], case["head_value"]) for case in cases.values()] == [(5, 7)]


def test_a_version_that_the_matrix_pins_stays_until_a_commit_refuses_it(make_scratch, tmp_path):
    for version in 9001, 9002:  # beyond any index's
        write_wheel(tmp_path, version, f"VALUE = {version}")
    project = make_scratch(
        plugin=False,
        suite=SUITE,
        matrix={"helper": ["9001"]},
        env_dir=str(tmp_path / "env"),
        **dict.fromkeys(["build_command", "install_command"]),
    )
    project.environ["PIP_FIND_LINKS"] = str(tmp_path)
    project.commit("Add a package", {"toy_box/__init__.py": ""})
    for least in 9001, 9002:
        backend = BACKEND.replace("Name: toy", f"Requires-Dist: helper>={least}\\nName: toy")
        declaration = f"[project]\nname = 'toy'\nversion = '1'\ndependencies = ['helper>={least}']"
        project.commit("Require", {"backend.py": backend, "pyproject.toml": PYPROJECT + declaration})
    cases, _ = cases_of(project, "HEAD~1", "HEAD", expect=0)
    assert [(case["base_value"], case["head_value"]) for case in cases.values()] == [(9001, 9002)]
