import re
import shutil
import subprocess

import pytest
import yaml

from ..scratch_project import REPOSITORY
from .composite import ACTION

WORKFLOWS = REPOSITORY / ".github" / "workflows"
FIRST_ON_NODE_24 = {
    "checkout": 5,
    "setup-python": 6,
    "cache": 5,
    "upload-artifact": 6,
    "download-artifact": 7,
    "upload-pages-artifact": 5,
    "deploy-pages": 5,
}


def workflow(name):
    return yaml.safe_load((WORKFLOWS / name).read_text())


def all_steps():
    jobs = [job for path in WORKFLOWS.glob("*.yml") for job in workflow(path.name)["jobs"].values()]
    return [step for job in [*jobs, ACTION["runs"]] for step in job.get("steps", [])]


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
def test_actionlint_finds_nothing(tmp_path):
    """It does not look into an action's steps, so those are given to it as a workflow."""
    call = {"workflow_call": {"inputs": {name: {"type": "string"} for name in ACTION["inputs"]}}}
    outputs = {name: output["value"] for name, output in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-24.04", "outputs": outputs, "steps": ACTION["runs"]["steps"]}
    (tmp_path / "action.yml").write_text(yaml.safe_dump({"on": call, "jobs": {"action": job}}))
    for files in WORKFLOWS.glob("*.yml"), [tmp_path / "action.yml"]:
        result = subprocess.run(["actionlint", *files], cwd=tmp_path, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr


def test_each_action_is_pinned_by_hash_and_none_runs_on_node_20():
    texts = (path.read_text() for path in [*WORKFLOWS.glob("*.yml"), REPOSITORY / "action.yml"])
    for used in (each for text in texts for each in re.findall(r"uses: (?!\./)(.*)", text)):
        if not re.fullmatch(r"docker://.*@sha256:[0-9a-f]{64}", used):
            name, major = re.fullmatch(r"actions/([\w-]+).*@[0-9a-f]{40} # v(\d+)\.\d+\.\d+", used).groups()
            assert int(major) >= FIRST_ON_NODE_24[name], used


def test_no_input_is_pasted_into_a_shell():
    assert not any("${{" in step.get("run", "") for step in all_steps())


def test_pull_requests_get_a_read_only_token():
    on_pull_request = []
    for path in sorted(WORKFLOWS.glob("*.yml")):
        settings = workflow(path.name)
        triggers, jobs = settings[True], settings["jobs"].values()  # YAML reads the key `on` as True
        assert "pull_request_target" not in triggers
        if "pull_request" in triggers:
            on_pull_request.append(path.name)
            assert settings["permissions"] == {"contents": "read"}
            assert not any("permissions" in job for job in jobs)
    assert on_pull_request == ["compare.yml", "tests.yml"]
