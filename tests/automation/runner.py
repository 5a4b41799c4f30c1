"""Runs the workflows' own shell steps in clones of a scratch project, as a GitHub runner would."""

import copy
import json
import shutil
import sys

import yaml

from ..scratch_project import REPOSITORY

WORKFLOWS = REPOSITORY / ".github" / "workflows"
BRANCH = "benchmark-results"

SIZE_SUITE = """
import toy

def track_size():
    return toy.SIZE
"""


def workflow(name):
    return yaml.safe_load((WORKFLOWS / name).read_text())


def make_remote(project):
    """A bare clone of `project`, which becomes its origin."""
    remote = project.root.with_name("remote.git")
    project.git("clone", "--quiet", "--bare", ".", remote)
    project.git("remote", "add", "origin", remote)
    return remote


class Runner:
    """A fresh checkout of the project's origin, with the scripts and a `.venv` in place."""

    def __init__(self, project, name):
        self.clone = copy.copy(project)
        self.clone.root = project.root.with_name(name)
        self.temp = project.root.with_name(f"{name}-temp")
        self.temp.mkdir()
        project.git("clone", "--quiet", project.git("remote", "get-url", "origin"), self.clone.root)
        shutil.copytree(REPOSITORY / ".github" / "scripts", self.clone.root / ".github" / "scripts")
        self.clone.write({".venv/bin/python": f'#!/bin/sh\nexec "{sys.executable}" "$@"\n'})
        (self.clone.root / ".venv" / "bin" / "python").chmod(0o755)

    def step(self, file, step_id, expect=0, **variables):
        settings = workflow(file)
        (step,) = [s for job in settings["jobs"].values() for s in job["steps"] if s.get("id") == step_id]
        assert step.get("env", {}).keys() <= variables.keys()
        paths = {"RUNNER_TEMP": "", "GITHUB_OUTPUT": "output", "GITHUB_STEP_SUMMARY": "summary"}
        environ = settings.get("env", {}) | {name: str(self.temp / path) for name, path in paths.items()}
        return self.clone.run("bash", "-e", "-c", step["run"], expect=expect, env=environ | variables).stdout

    def plan(self, commits="", jobs=1):
        self.step("history.yml", "plan", RANGE=commits, JOBS=str(jobs))
        return json.loads((self.temp / "output").read_text().splitlines()[-1].removeprefix("shards="))
