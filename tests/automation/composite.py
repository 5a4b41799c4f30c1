"""Runs the scripts of action.yml as a runner would, with stand-ins for the actions that it uses."""

import copy
import json
import re
import shutil
import sys
import tempfile
from pathlib import Path

import yaml

from ..scratch_project import REPOSITORY

ACTION = yaml.safe_load((REPOSITORY / "action.yml").read_text())
_REFERENCE = re.compile(r"\b(?:inputs|steps|github)\.[\w.-]+")


class Job:
    """One job of a run, which starts with an empty workspace. `ref` is what the event checks out."""

    def __init__(self, project, event, ref, api=""):
        self.folder = Path(tempfile.mkdtemp(dir=project.home))
        self.artifacts = project.home / "artifacts"
        self.runner = copy.copy(project)
        self.runner.root = self.folder / "workspace"
        self.runner.root.mkdir()
        self.caches, self.log, self.deployed = [], "", None
        self._origin, self._ref = project.root.as_uri(), ref
        self._python = sys.executable
        (self.folder / "event").write_text(json.dumps(event))
        self.environ = {
            "RUNNER_TEMP": self.folder / "temp",
            "GITHUB_WORKSPACE": self.runner.root,
            "GITHUB_ACTION_PATH": REPOSITORY,
            "GITHUB_EVENT_PATH": self.folder / "event",
            "GITHUB_OUTPUT": self.folder / "output",
            "GITHUB_STEP_SUMMARY": self.folder / "summary",
            "GITHUB_REPOSITORY": "owner/toy",
            "GITHUB_API_URL": api,
            "GITHUB_SERVER_URL": "https://example.invalid",
            "GITHUB_SHA": project.git("rev-parse", ref),
        }

    @property
    def summary(self):
        return (self.folder / "summary").read_text()

    def check_out(self, depth=1, ref=None):
        shutil.rmtree(self.runner.root)
        self.runner.root.mkdir()
        self.runner.git("init", "--quiet")
        self.runner.git("remote", "add", "origin", self._origin)
        self.runner.git("fetch", "--quiet", *[f"--depth={depth}"] * bool(depth), "origin", ref or self._ref)
        self.runner.git("checkout", "--quiet", "--detach", "FETCH_HEAD")

    def run(self, **given):
        """Returns the status of the step that failed, or 0."""
        inputs = {name: each["default"] for name, each in ACTION["inputs"].items()} | {"token": "secret"}
        self._inputs = inputs | {name.replace("_", "-"): value for name, value in given.items()}
        assert self._inputs.keys() == inputs.keys()
        self.values = {f"inputs.{name}": value for name, value in self._inputs.items()}
        for step in ACTION["runs"]["steps"]:
            if not self._evaluate(step.get("if", "1")):
                continue
            status, outputs = self._script(step) if "run" in step else (0, self._stand_in(step))
            self.values |= {
                f"steps.{step.get('id')}.outputs.{name}": value for name, value in outputs.items()
            }
            if status:
                return status
        return 0

    def _evaluate(self, expression):
        if expression == "toJSON(inputs)":
            return json.dumps(self._inputs)
        python = expression.replace("&&", "and").replace("||", "or")
        return eval(_REFERENCE.sub(lambda found: repr(self.values.get(found[0], "")), python))

    def _fill(self, settings):
        def fill(text):
            return re.sub(r"\$\{\{ (.*?) }}", lambda found: self._evaluate(found[1]), str(text))

        return {name: fill(value) for name, value in settings.items()}

    def _script(self, step):
        output = self.folder / "output"
        output.write_text("")
        environ = {name: str(value) for name, value in self.environ.items()} | self._fill(step["env"])
        result = self.runner.run("bash", "-eo", "pipefail", "-c", step["run"], expect=None, env=environ)
        self.log += result.stdout
        outputs = re.findall(r"(.+)<<(\w+)\n(.*)\n\2\n", output.read_text())
        return result.returncode, {name: value for name, _, value in outputs}

    def _stand_in(self, step):
        name, given = step["uses"].removeprefix("actions/").partition("@")[0], self._fill(step["with"])
        if name == "checkout":
            self.check_out(int(given["fetch-depth"]))
        elif name == "setup-python":
            return {"python-path": self._write_python(self.folder / "tool-cache")}
        elif name == "cache/restore" and step["id"] == "tool":
            self._write_tool(Path(given["path"], "bin"))
            return {"cache-hit": "true"}
        elif name == "cache/save":
            self.caches.append(Path(given["path"]))
        elif name == "upload-artifact":
            shutil.rmtree(self.artifacts / given["name"], ignore_errors=True)
            shutil.copytree(given["path"], self.artifacts / given["name"])
            return {"artifact-url": f"https://example.invalid/{given['name']}"}
        elif name == "upload-pages-artifact":
            self.deployed = Path(given["path"])
        elif name == "download-artifact":
            for artifact in self.artifacts.glob(given["pattern"]):
                shutil.copytree(artifact, given["path"], dirs_exist_ok=True)
        return {}

    def _write_python(self, folder):
        """Like one that was built for another folder, it starts only if it is told where its library is."""
        (folder / "bin").mkdir(parents=True)
        check = f'[ "${{LD_LIBRARY_PATH%%:*}}" = "{folder}/lib" ] || exit 127'
        (folder / "bin" / "python").write_text(f'#!/bin/sh\n{check}\nexec "{sys.executable}" "$@"\n')
        (folder / "bin" / "python").chmod(0o755)
        self._python = str(folder / "bin" / "python")
        return self._python

    def _write_tool(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name, arguments in ("python", ""), ("kernelwatch", "-m kernelwatch"):
            (folder / name).write_text(f'#!/bin/sh\nexec "{self._python}" {arguments} "$@"\n')
            (folder / name).chmod(0o755)
