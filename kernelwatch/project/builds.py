"""Builds each commit once, into a thin virtual environment of its own on top of asv's.

The project's own build and install commands are used, so any asv project works. Each commit also keeps its
own checkout, since an editable install points into it.
"""

import copy
import functools
import json
import logging
import os
import re
import shlex
import shutil
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from asv import util
from asv.console import log
from asv.environment import Environment
from asv.repo import Repo

from ..errors import UsageError
from ..files import write_atomically
from .environment import environment_lock, last_lines

# A commit, its parent and an anchor are in use at once, and asv's default keeps only two.
_MIN_KEPT = 6
_COMPILER_VARIABLE = re.compile(r"CC|CXX|(\w+_)?(C|CXX|CPP|LD|RUST)FLAGS")

_MAKE_OVERLAY = """
import site, sys, sysconfig, venv
from pathlib import Path
home = sys.argv[1]
venv.create(home, symlinks=True)
packages = sysconfig.get_path("purelib", "venv" if "venv" in sysconfig.get_scheme_names() else "posix_prefix",
                              vars={"base": home, "platbase": home})
lines = [f"import site; site.addsitedir({path!r})\\n" for path in site.getsitepackages()]
Path(packages, "zz-asv-environment.pth").write_text("".join(lines))
"""
_LIST_VERSIONS = """
import importlib.metadata, json, platform
found = [(d.metadata["Name"].lower(), d.version) for d in importlib.metadata.distributions()]
print(json.dumps({"python": platform.python_version(), **dict(reversed(found))}, sort_keys=True))
"""


@dataclass(frozen=True)
class Build:
    """An installed commit: run `python` with `environ`, from a folder outside the working tree."""

    commit: str
    python: Path
    environ: dict[str, str]
    versions: dict[str, str]  # of Python, the compiler and each installed package


class BuildFailed(UsageError):
    def __init__(self, commit: str, output: str) -> None:
        super().__init__(f"commit {commit[:8]} does not build:\n{output}")
        self.commit = commit
        self.output = output


class Builds:
    """The builds of one environment; the least recently used go when there are more than `kept`."""

    def __init__(self, env: Environment, repo: Repo, kept: int) -> None:
        self._env = env
        self._repo = repo
        self._kept = max(kept, _MIN_KEPT)
        self._root = Path(env._path, "builds")
        self._failures: dict[str, BuildFailed] = {}

    def get(self, commit: str) -> Build:
        if commit in self._failures:
            raise self._failures[commit]
        home = self._root / commit
        marker = home / "build.json"
        recipe = self._recipe()
        with environment_lock(self._env):
            if not marker.exists() or json.loads(marker.read_text())["recipe"] != recipe:
                try:
                    versions = self._build(commit, home)
                except (util.ProcessError, OSError) as error:
                    shutil.rmtree(home, ignore_errors=True)
                    output = last_lines(error) if isinstance(error, util.ProcessError) else str(error)
                    raise self._failures.setdefault(commit, BuildFailed(commit, output)) from None
                write_atomically(marker, json.dumps({"recipe": recipe, "versions": versions}))
            os.utime(home, (time.time(),) * 2)  # finer than the file system's own clock
            self._evict()
            versions = json.loads(marker.read_text())["versions"]
        return Build(commit, home / "bin" / "python", environ_of(self.overlay(commit)), versions)

    def overlay(self, commit: str) -> Environment:
        """asv's environment, but running and installing in the commit's own."""
        home = str(self._root / commit)
        overlay = copy.copy(self._env)
        overlay._path = home
        overlay._global_env_vars = {**self._env._global_env_vars, "ASV_ENV_DIR": home, "ASV_COMMIT": commit}
        return overlay

    def _recipe(self) -> list[object]:
        """What, besides the commit, decides a build: two that differ here must not be compared."""
        env = self._env
        flags = {name: value for name, value in os.environ.items() if _COMPILER_VARIABLE.fullmatch(name)}
        return [env._repo_subdir, env._build_command, env._install_command, compiler_version(), flags]

    def _build(self, commit: str, home: Path) -> dict[str, str]:
        env = copy.copy(self._env)
        env._global_env_vars = {**env._global_env_vars, "ASV_COMMIT": commit}
        shutil.rmtree(home, ignore_errors=True)
        checkout, wheels = home / "checkout", home / "wheels"
        wheels.mkdir(parents=True)
        source = str(checkout / env._repo_subdir)
        log.info(f"Building {commit[:8]}")
        with log.set_level(logging.CRITICAL):  # BuildFailed carries the output
            if env._get_installed_commit_hash():
                env._uninstall_project()  # what plain asv left there would show through
            self._repo.checkout(str(checkout), commit)
            env._set_build_dirs(source, str(wheels))
            env._build_project(self._repo, commit, source)

            env.run(["-c", _MAKE_OVERLAY, str(home)], cwd=home)
            _share_programs(Path(env._path, "bin"), home / "bin")
            overlay = self.overlay(commit)
            overlay._set_build_dirs(source, str(wheels))
            overlay._install_project(self._repo, commit, source)
            versions = json.loads(overlay.run(["-c", _LIST_VERSIONS], cwd=home))
        return {**versions, "compiler": compiler_version()}

    def _evict(self) -> None:
        newest_first = sorted(self._root.iterdir(), key=lambda home: -home.stat().st_mtime)
        for home in newest_first[self._kept :]:
            (home / "build.json").unlink(missing_ok=True)
            shutil.rmtree(home)


def _share_programs(source: Path, target: Path) -> None:
    """Offer the environment's programs to the install command; `pip` must install into the overlay."""
    for program in source.iterdir():
        shared = target / program.name
        if program.name.rstrip("0123456789.-") == "pip":
            shared.write_text(f'#!/bin/sh\nexec {shlex.quote(str(target / "python"))} -m pip "$@"\n')
            shared.chmod(0o755)
        elif not shared.exists():
            shared.symlink_to(program)


def environ_of(env: Environment) -> dict[str, str]:
    """The variables that asv gives to a benchmark process."""
    environ = {**os.environ, **env.env_vars, **env._global_env_vars}
    environ.pop("PYTHONPATH", None)  # it could put the working tree before the installed commit
    if "ASV_PYTHONPATH" in environ:
        environ["PYTHONPATH"] = environ.pop("ASV_PYTHONPATH")
    environ["PATH"] = os.pathsep.join([str(Path(env._path, "bin")), environ.get("PATH", os.defpath)])
    return environ


@functools.cache
def compiler_version() -> str:
    command = shlex.split(os.environ.get("CXX") or "c++")
    if not shutil.which(command[0]):
        return "none"
    return subprocess.run([*command, "--version"], capture_output=True, text=True).stdout.partition("\n")[0]
