"""Builds each commit once, as asv would, but in a copy of asv's environment that is the commit's own."""

import copy
import functools
import logging
import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import msgspec
from asv import util
from asv.config import Config
from asv.console import log
from asv.environment import Environment
from packaging.utils import canonicalize_name

from ..building.build import Build, BuildFailed, Source
from ..building.bytecode import compile_modules, compile_pytest_plugins
from ..building.cloning import Clone
from ..building.declarations import declared_in, names_in, requirements_of
from ..building.installer import Installer, InstallerFailed, Wheels
from ..building.inventory import (
    Inventory,
    digests_of_sources,
    distributions_in,
    files_under,
    is_built_here,
    take_inventory,
)
from ..building.members import Members, Wanted
from ..building.uv import Uv
from ..digests import digest_of
from ..errors import UsageError
from ..file_kinds import is_metadata
from ..files import write_atomically
from ..model import CHECKOUT, WHEELS, Installation
from ..terminal import say, saying_while
from ..variables import variables_that_count
from .environment import Pip, environ_of, environment_lock, versions_in
from .repository import Repository
from .seams import folder_of, last_lines, moved

BUILD_WHEEL = "python -m pip wheel --no-deps --wheel-dir {build_cache_dir} {build_dir}"
_INSTALL_WHEEL = "in-dir={env_dir} python -m pip install {wheel_file}"
# A commit, its parent and an anchor are in use at once, and asv's default keeps only two.
_MIN_KEPT = 6
_BUILDS, _MARKER, _PIP_LOG, _KEPT_WHEELS = "builds", "build.json", "pip.log", "kept-wheels"
_NOT_INSTALLED = (_BUILDS, CHECKOUT, WHEELS, "asv-install-status.json", _PIP_LOG, _KEPT_WHEELS, ".lock")
_INSTALLED_BY_PIP = re.compile(r"Successfully installed (.*)")
# With this, a Python that a watched case starts says what it has loaded.
_CHILD_HOOK = "import os; os.environ.get('KERNELWATCH_CHILD') and exec(os.environ['KERNELWATCH_CHILD'], {})\n"


class _Marker(msgspec.Struct):
    versions: dict[str, str]
    dependencies: list[str]
    inventory: Inventory
    sources: dict[str, str]
    members: list[str]
    began: float
    finished: float
    date: float


class Builds:
    """The builds of one environment; the least recently used go when there are more than it keeps.

    `is_told_commit` is for a suite that asks asv's variables which commit, or which folder, it runs with.
    `wanted` is given where we install the project, and no commands do.
    """

    def __init__(
        self,
        env: Environment,
        conf: Config,
        repository: Repository,
        *,
        is_told_commit: bool = False,
        wanted: Wanted | None = None,
    ) -> None:
        self._env, self._conf, self._repository = env, copy.copy(conf), repository
        if conf.build_command is None and conf.install_command is None:
            # asv's own also builds the dependencies' wheels, and then cannot choose among them.
            self._conf.build_command = [BUILD_WHEEL]
        if conf.install_command is None:
            # asv's own also replaces every dependency by its latest release, whatever the matrix has pinned.
            self._conf.install_command = [f"{_INSTALL_WHEEL} --force-reinstall --no-deps", _INSTALL_WHEEL]
        self._is_told_commit, self._wanted = is_told_commit, wanted
        self._root = folder_of(env) / _BUILDS
        self._failures: dict[Path, BuildFailed] = {}

    def get(self, source: Source, *, again: bool = False) -> Build:
        """All homes have paths of one length, since that moves what a process allocates."""
        start = time.monotonic()
        with environment_lock(self._env):
            home = self._root / digest_of(self._recipe, source.key())
            if home in self._failures:
                raise self._failures[home]
            marker = None if again else _read_marker(home / _MARKER)
            is_new, store = marker is None, self._store_of(source, home)
            if again:
                _remove(store)
            marker = marker or self._build_or_clean_up(source, home)
            for folder in filter(Path.exists, [home, store]):
                os.utime(folder, (time.time(),) * 2)  # finer than the file system's own clock
            self._evict(self._root)
            self._evict(folder_of(self._env) / _KEPT_WHEELS)
        return Build(
            source,
            home / "bin" / "python",
            environ_of(self._env_in(home, source)) | dict(source.variables),
            marker.versions,
            marker.dependencies,
            self._installation(source, home, marker),
            is_new * (time.monotonic() - start),
            marker.date,
        )

    def _installation(self, source: Source, home: Path, marker: _Marker) -> Installation:
        inventory = marker.inventory
        foundation = digest_of(self._env.name, self._recipe, source.variables, self._is_told_commit and home)
        return Installation(
            home,
            inventory.files,
            tuple(inventory.import_roots),
            foundation,
            digest_of(foundation, inventory.files),
            frozenset(inventory.own_files),
            marker.sources,
            tuple(marker.members),
            marker.began,
            marker.finished,
        )

    def _env_in(self, home: Path, source: Source, **variables: str) -> Environment:
        # Installers other than pip go by these, and the user's own environment may be active.
        is_virtual = (folder_of(self._env) / "pyvenv.cfg").exists()
        active = {"VIRTUAL_ENV": str(home)} if is_virtual else {"VIRTUAL_ENV": "", "CONDA_PREFIX": str(home)}
        variables = {**active, **variables, **source.variables}
        return moved(self._env, self._conf, home, source.built_commit, variables)

    @functools.cached_property
    def _versions(self) -> dict[str, str]:
        """The project itself is there only if plain asv has left it, and each build uninstalls it."""
        ours = canonicalize_name(self._conf.project)
        return {
            name: each for name, each in versions_in(self._env).items() if canonicalize_name(name) != ours
        }

    @functools.cached_property
    def _recipe(self) -> str:
        """What, besides the source, decides a build: two that differ here must not be compared."""
        conf = self._conf
        commands = conf.repo_subdir, conf.build_command, conf.install_command, conf.uninstall_command
        return digest_of(commands, self._is_told_commit, self._wanted, self._toolchain, self._versions)

    @functools.cached_property
    def _toolchain(self) -> str:
        variables = variables_that_count(os.environ)
        variables.pop("PYTHONPATH", None)  # asv keeps it from the commands
        return digest_of(
            self._versions["python"], list(map(compiler_version, ["c++", "cc", "rustc"])), variables
        )

    def _store_of(self, source: Source, home: Path) -> Path:
        """Our own wheels are built in isolation, so the environment's packages have no part in them."""
        if not self._wanted:
            return home / _KEPT_WHEELS
        return (
            folder_of(self._env)
            / _KEPT_WHEELS
            / digest_of(self._toolchain, source.built_commit, source.variables)
        )

    def _build_or_clean_up(self, source: Source, home: Path) -> _Marker:
        _remove(home)
        verb = (
            "Installing" if source.name or any(self._store_of(source, home).glob("*/*.whl")) else "Building"
        )
        try:
            with saying_while(f"{verb} {source.short}"), log.set_level(logging.CRITICAL):
                return self._build(source, home)
        except (util.ProcessError, util.UserError, InstallerFailed, OSError) as error:
            _remove(home)
            output = last_lines(error) if isinstance(error, util.ProcessError) else str(error)
            raise self._failures.setdefault(home, BuildFailed(source, output)) from None
        except UsageError:
            _remove(home)
            raise

    def _build(self, source: Source, home: Path) -> _Marker:
        earlier = max(self._root.glob(f"*/{_MARKER}"), key=os.path.getmtime, default=None)
        clone = Clone(folder_of(self._env), home, besides=_NOT_INSTALLED)
        checkout = home / CHECKOUT
        if source.snapshot and source.built_commit != source.commit:
            source.snapshot.check_out(checkout)
        else:
            self._repository.asv.checkout(str(checkout), source.commit)
        sources, began = digests_of_sources(checkout), time.time()
        folders = declared_in(checkout, sources)
        # The log is all that remains of the tools that pip fetches for an isolated build.
        env = self._env_in(home, source, PIP_LOG=str(home / _PIP_LOG))
        is_for_uv = self._wanted and env.can_install_project()
        installer = Uv(home, environ_of(env)) if is_for_uv else Pip(env)
        wheels = Wheels(installer, checkout, self._store_of(source, home), home / WHEELS / "ours")
        folders = self._install(env, source, folders, installer, wheels)

        installed = [
            each for each in files_under(home, besides=_NOT_INSTALLED) if not clone.is_as_cloned(each)
        ]
        is_empty = all(is_metadata(str(path)) for path in installed)
        if is_empty and not (self._is_told_commit or source.name):
            raise util.UserError(
                "its commands installed nothing, so its benchmarks would run some other copy of the project. "
                "They must install into {env_dir}, and replace any release that is there."
            )
        own = {canonicalize_name(self._conf.project), *folders}
        own |= {name for name, each in distributions_in(home).items() if is_built_here(each, home)}
        inventory = take_inventory(home, installed, sources, own, runs_in_checkout=is_empty)
        clone.share_what_is_unchanged()
        for root in inventory.import_roots[:1]:
            (home / root / "kernelwatch-child.pth").write_text(_CHILD_HOOK)
        modules = [name for name in inventory.files if name.endswith(".py")]
        compile_modules(home, modules, environ_of(env), earlier and earlier.parent)
        if any(b"[pytest11]" in path.read_bytes() for path in installed if path.name == "entry_points.txt"):
            compile_pytest_plugins(home, environ_of(env))
        versions = versions_in(env)
        marker = _Marker(
            {**versions, "compiler": compiler_version("c++")},
            _dependencies(versions, wheels.tools, home / _PIP_LOG, own),
            inventory,
            sources,
            [str(folder.relative_to(checkout)) for folder in folders.values()],
            began,
            time.time(),
            wheels.oldest,
        )
        write_atomically(home / _MARKER, msgspec.json.encode(marker))
        return marker

    def _install(
        self,
        env: Environment,
        source: Source,
        folders: Mapping[str, Path],
        installer: Installer,
        wheels: Wheels,
    ) -> dict[str, Path]:
        """Returns the repository's distributions, with those whose names only the install has shown."""
        home = folder_of(env)
        project = home / CHECKOUT / self._conf.repo_subdir
        # A version that the user has chosen stands, even for one of the repository's own distributions.
        pinned = [name.removeprefix("pip+") for name, version in self._env.requirements.items() if version]
        settled = names_in([*pinned, *source.requirements]) | {canonicalize_name(self._conf.project)}
        settled |= {name for name, folder in folders.items() if folder == project}

        @functools.cache
        def wheel_of_member(folder: Path) -> Path:
            member = folder.relative_to(home / CHECKOUT)
            say(f"Taking {member}/ from the commit. For a release, name it in --base-with and --head-with.")
            return wheels.of(folder)

        members = Members(folders, settled, home, self._versions["python"], installer, wheel_of_member)
        _install_requirements(installer, source.requirements)  # for the build
        if wanted := self._wanted:
            members.install_those_among([*requirements_of(project, wanted.extras), *wanted.members])
            if wanted.is_built:
                wheel = str(wheels.of(project))
                installer.replace(wheel)  # a test plugin may have brought a release with it
                installer.install(f"{wheel}[{','.join(wanted.extras)}]" if wanted.extras else wheel)
        else:
            Environment.install_project(env, self._conf, _CheckedOut(), source.built_commit)
        members.replace_releases()
        _install_requirements(installer, source.requirements)  # the install may have replaced them
        for line in (line for line in source.requirements if ".whl" in line):
            installer.replace(line)
        return {**folders, **members.folders}

    def _evict(self, root: Path) -> None:
        newest_first = sorted(root.glob("*"), key=lambda home: -home.stat().st_mtime)
        for home in newest_first[max(getattr(self._conf, "build_cache_size", 0), _MIN_KEPT) :]:
            _remove(home)


class _CheckedOut:
    """For asv, a repository whose commit is in place already."""

    def checkout(self, path: str, commit: str) -> None:
        pass

    def get_decorated_hash(self, commit: str, length: int) -> str:
        return commit[:length]


def _install_requirements(installer: Installer, requirements: Sequence[str]) -> None:
    try:
        if requirements:
            installer.install(*requirements)
    except InstallerFailed as error:
        raise UsageError(f"cannot install {', '.join(requirements)}:\n{error}") from None


def _dependencies(
    versions: Mapping[str, str], tools: Collection[str], pip_log: Path, own: Collection[str]
) -> list[str]:
    logged = _INSTALLED_BY_PIP.findall(pip_log.read_text(errors="replace")) if pip_log.exists() else []
    pip_log.unlink(missing_ok=True)
    releases = [*versions.items(), *(each.rpartition("-")[::2] for line in logged for each in line.split())]
    releases += [each.partition("==")[::2] for each in tools]
    named = ((canonicalize_name(name), version) for name, version in releases)
    return sorted({f"{name}-{version}" for name, version in named if name not in own})


def _remove(home: Path) -> None:
    (home / _MARKER).unlink(missing_ok=True)
    shutil.rmtree(home, ignore_errors=True)


def _read_marker(path: Path) -> _Marker | None:
    try:
        return msgspec.json.decode(path.read_bytes(), type=_Marker)
    except (FileNotFoundError, msgspec.DecodeError):
        return None


@functools.cache
def compiler_version(name: str) -> str:
    command = shlex.split(os.environ.get({"c++": "CXX"}.get(name, name.upper())) or name)
    if not shutil.which(command[0]):
        return "none"
    # Outside the project, for which rustup might fetch a toolchain.
    done = subprocess.run([*command, "--version"], cwd=os.sep, capture_output=True, text=True)
    return done.stdout.partition("\n")[0]
