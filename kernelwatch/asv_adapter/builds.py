"""Builds each commit once, into a thin virtual environment of its own on top of asv's.

The project's own build and install commands are used, so any asv project works. Each commit also keeps its
own checkout, since an editable install points into it.
"""

import copy
import functools
import logging
import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
from asv import util
from asv.console import log
from asv.environment import Environment

from ..digests import digest_of, digest_of_path
from ..errors import UsageError
from ..files import replacing
from ..model import Installation
from ..terminal import saying_while
from .environment import environment_lock, make_layer, run_python, versions_in
from .inventory import CHECKOUT, Inventory, files_under, take_inventory
from .repository import Repository
from .seams import last_lines
from .working_tree import Edits

WORKING_TREE = "working tree"
BUILD_WHEEL = "python -m pip wheel --no-deps --wheel-dir {build_cache_dir} {build_dir}"
# A commit, its parent and an anchor are in use at once, and asv's default keeps only two.
_MIN_KEPT = 6
_COMPILER_VARIABLE = re.compile(r"CC|CXX|(\w+_)?(C|CXX|CPP|LD|RUST)FLAGS")
_WHEELS, _MARKER = "wheels", "build.json"


@dataclass(frozen=True)
class Source:
    """A commit, and whatever else one side of a comparison is given."""

    commit: str
    edits: Edits | None = None  # for the working tree
    requirements: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)

    @property
    def label(self) -> str:
        return WORKING_TREE if self.edits else self.commit

    @property
    def short(self) -> str:
        return f"the {WORKING_TREE}" if self.edits else self.commit[:8]

    def key(self) -> str:
        """As long as a commit's hash: the length of a path moves what a process allocates."""
        requirements = [(line, _digest_of_local(line)) for line in self.requirements]
        extras = [self.edits and self.edits.names and self.edits.digest(), requirements, self.variables]
        return (digest_of(self.commit, extras) * 4)[: len(self.commit)] if any(extras) else self.commit


def _digest_of_local(requirement: str) -> list[object]:
    """A wheel or a folder may have changed since the last time. pip itself builds inside a folder."""
    if not os.path.isabs(requirement):
        return []
    files = (
        [Path(requirement)]
        if os.path.isfile(requirement)
        else files_under(Path(requirement), besides=("build",))
    )
    return [(path, digest_of_path(path)) for path in files if ".egg-info" not in path.parent.name]


@dataclass(frozen=True)
class Build:
    """An installed source: run `python` with `environ`, from a folder outside the working tree."""

    source: Source
    python: Path
    environ: dict[str, str]
    versions: dict[str, str]  # of Python, the compiler and each installed package
    installation: Installation
    seconds: float  # that it took to build just now


class BuildFailed(UsageError):
    def __init__(self, source: Source, output: str) -> None:
        super().__init__(f"{'' if source.edits else 'commit '}{source.short} does not build:\n{output}")


class _Marker(msgspec.Struct):
    recipe: str
    versions: dict[str, str]
    inventory: Inventory


class Builds:
    """The builds of one environment; the least recently used go when there are more than `kept`.

    `is_told_commit` is for a suite that asks asv's variables which commit, or which folder, it runs with.
    """

    def __init__(self, env: Environment, repository: Repository, kept: int, *, is_told_commit: bool) -> None:
        self._env, self._repository, self._is_told_commit = env, repository, is_told_commit
        self._kept = max(kept, _MIN_KEPT)
        self._root = Path(env._path, "builds")
        self._failures: dict[str, BuildFailed] = {}

    def get(self, source: Source) -> Build:
        key, start = source.key(), time.monotonic()
        if key in self._failures:
            raise self._failures[key]
        home = self._root / key
        with environment_lock(self._env):
            marker = _read_marker(home / _MARKER)
            if is_new := not (marker and marker.recipe == self._recipe):
                try:
                    with saying_while(f"Building {source.short}"), log.set_level(logging.CRITICAL):
                        marker = self._build(source, home)
                except (util.ProcessError, util.UserError, OSError) as error:
                    shutil.rmtree(home, ignore_errors=True)
                    output = last_lines(error) if isinstance(error, util.ProcessError) else str(error)
                    raise self._failures.setdefault(key, BuildFailed(source, output)) from None
            os.utime(home, (time.time(),) * 2)  # finer than the file system's own clock
            self._evict()
        assert marker
        environ = environ_of(self._layer(source, home)) | dict(source.variables)
        installation = self._installation(source, home, marker.inventory)
        seconds = is_new * (time.monotonic() - start)
        return Build(source, home / "bin" / "python", environ, marker.versions, installation, seconds)

    def _installation(self, source: Source, home: Path, inventory: Inventory) -> Installation:
        is_opaque = self._is_told_commit or not inventory.files
        foundation = digest_of(self._env.name, self._recipe, source.variables, is_opaque and home.name)
        digest = digest_of(foundation, inventory.files)
        return Installation(home, inventory.files, tuple(inventory.import_roots), foundation, digest)

    def _layer(self, source: Source, home: Path) -> Environment:
        """asv's environment, but running and installing in the source's own."""
        layer = copy.copy(self._env)
        layer._path = str(home)
        layer._global_env_vars = self._env._global_env_vars | {
            "ASV_ENV_DIR": str(home),
            "ASV_COMMIT": source.commit,
            "ASV_BUILD_DIR": str(home / CHECKOUT / layer._repo_subdir),
            "ASV_BUILD_CACHE_DIR": str(home / _WHEELS),
        }
        if layer._build_command is None and layer._install_command is None:
            layer._build_command = [
                BUILD_WHEEL
            ]  # asv's also builds the dependencies', and then cannot choose
        run = layer._interpolate_and_run_commands

        def run_with_variables(commands: Any, default_cwd: str, extra_env: Mapping[str, str]) -> None:
            run(commands, default_cwd, {**extra_env, "VIRTUAL_ENV": str(home), **source.variables})

        layer._interpolate_and_run_commands = run_with_variables
        return layer

    @functools.cached_property
    def _recipe(self) -> str:
        """What, besides the source, decides a build: two that differ here must not be compared."""
        env = self._env
        with environment_lock(env), log.set_level(logging.CRITICAL):
            if env.can_install_project() and env._get_installed_commit_hash():
                env._uninstall_project()  # what plain asv left there would show through
        flags = {name: value for name, value in os.environ.items() if _COMPILER_VARIABLE.fullmatch(name)}
        commands = env._repo_subdir, env._build_command, env._install_command
        return digest_of(commands, compiler_version(), flags, versions_in(env))

    def _build(self, source: Source, home: Path) -> _Marker:
        shutil.rmtree(home, ignore_errors=True)
        make_layer(Path(self._env.find_executable("python")), home)
        there_before = set(files_under(home))
        (home / _WHEELS).mkdir()
        self._repository.asv.checkout(str(home / CHECKOUT), source.commit)
        if source.edits:
            source.edits.apply_to(home / CHECKOUT)
        layer = self._layer(source, home)
        arguments = self._repository.asv, source.commit, layer._global_env_vars["ASV_BUILD_DIR"]

        def install(requirements: Sequence[str], *options: str) -> None:
            try:
                if requirements:
                    run_python(
                        layer, "-m", "pip", "install", *options, *requirements, variables=source.variables
                    )
            except util.ProcessError as error:
                shutil.rmtree(home, ignore_errors=True)
                raise UsageError(
                    f"cannot install {', '.join(requirements)}:\n{last_lines(error, 8)}"
                ) from None

        install(source.requirements)  # for the build, and again in case the install has replaced them
        layer._global_env_vars["ASV_ENV_DIR"] = self._env._path  # where its compilers and headers are
        layer._build_project(*arguments)
        layer._global_env_vars["ASV_ENV_DIR"] = str(home)
        layer._install_project(*arguments)
        install(source.requirements)
        # pip passes over a wheel whose version is there already.
        install([line for line in source.requirements if ".whl" in line], "--force-reinstall", "--no-deps")
        inventory = take_inventory(home, there_before, besides=(_WHEELS,))
        # Workers write no bytecode, and should not compile the package each time. Some files never compile.
        compiling = "import compileall, sys; [compileall.compile_dir(each, quiet=2) for each in sys.argv[1:]]"
        run_python(
            layer, "-I", "-W", "ignore", "-c", compiling, *(str(home / r) for r in inventory.import_roots)
        )
        marker = _Marker(self._recipe, {**versions_in(layer), "compiler": compiler_version()}, inventory)
        with replacing(home / _MARKER) as draft:
            draft.write_bytes(msgspec.json.encode(marker))
        return marker

    def _evict(self) -> None:
        newest_first = sorted(self._root.iterdir(), key=lambda home: -home.stat().st_mtime)
        for home in newest_first[self._kept :]:
            (home / _MARKER).unlink(missing_ok=True)
            shutil.rmtree(home)


def _read_marker(path: Path) -> _Marker | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Marker)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


def environ_of(env: Environment) -> dict[str, str]:
    """The variables that asv gives to a benchmark process."""
    environ = {**os.environ, **env.env_vars, **env._global_env_vars}
    environ.pop("PYTHONPATH", None)  # it could put the working tree before the installed commit
    if "ASV_PYTHONPATH" in environ:
        environ["PYTHONPATH"] = environ["ASV_PYTHONPATH"]
    environ["PATH"] = os.pathsep.join([str(Path(env._path, "bin")), environ.get("PATH", os.defpath)])
    return environ


@functools.cache
def compiler_version() -> str:
    command = shlex.split(os.environ.get("CXX") or "c++")
    if not shutil.which(command[0]):
        return "none"
    return subprocess.run([*command, "--version"], capture_output=True, text=True).stdout.partition("\n")[0]
