import shutil
import subprocess

import pytest

from ..scratch_project import REPOSITORY, toy
from .runner import WORKFLOWS, Runner, make_remote, workflow

SIZE_SUITE = """
import toy

def track_size():
    return toy.SIZE
"""


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_finds_nothing():
    result = subprocess.run(
        ["actionlint", *WORKFLOWS.glob("*.yml")], cwd=REPOSITORY, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_pull_requests_get_a_read_only_token_and_no_input_is_pasted_into_a_shell():
    on_pull_request = []
    for path in sorted(WORKFLOWS.glob("*.yml")):
        settings = workflow(path.name)
        triggers, jobs = settings[True], settings["jobs"].values()  # YAML reads the key `on` as True
        assert "pull_request_target" not in triggers
        assert not any("${{" in step.get("run", "") for job in jobs for step in job.get("steps", []))
        if "pull_request" in triggers:
            on_pull_request.append(path.name)
            assert settings["permissions"] == {"contents": "read"}
            assert not any("permissions" in job for job in jobs)
    assert on_pull_request == ["compare.yml", "tests.yml"]


def test_a_regression_fails_the_pull_request_and_is_in_the_job_summary(make_scratch):
    project = make_scratch(suite=SIZE_SUITE)
    project.git("switch", "--quiet", "--create", "feature")
    project.commit("Grow", {"toy.py": toy(size=200)})
    project.commit("Tidy")
    project.git("switch", "--quiet", "main")
    project.git("merge", "--quiet", "--no-ff", "--no-edit", "feature")
    make_remote(project)
    runner = Runner(project, "runner")

    runner.step("compare.yml", "compare", expect=1)
    summary = (runner.temp / "summary").read_text()
    assert "slower" in summary and "track" in summary

    (runner.temp / "report.md").unlink()
    runner.clone.git("checkout", "--quiet", project.first)
    runner.step("compare.yml", "compare", expect=2)
    assert (runner.temp / "summary").read_text() == summary + "Nothing was compared; the log says why.\n"
