"""An asv project, seen through one of its environments."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from asv import util
from asv.config import Config
from asv.environment import Environment, get_environments
from asv.plugin_manager import plugin_manager
from asv.repo import NoSuchNameError, Repo, get_repo
from filelock import FileLock, Timeout

from ..errors import UsageError
from .builds import Build, Builds
from .environment import prepare
from .machine import Machine, this_machine
from .settings import Settings

_PROSE_SUFFIXES = (".md", ".rst", ".png", ".svg")


class Project:
    """Paths in `conf` are relative to the current folder, as in asv itself."""

    def __init__(self, conf: Config, env_spec: list[str] | str | None = None, machine: str | None = None):
        self.conf = conf
        self.settings = Settings.of(conf)
        self.root = Path.cwd()
        self.benchmark_dir = Path(os.path.abspath(conf.benchmark_dir))
        self.results_dir = Path(os.path.abspath(conf.results_dir))
        self._env_spec = [env_spec] if isinstance(env_spec, str) else env_spec
        self._machine_name = machine

    @classmethod
    def load(
        cls,
        config: str | Path | None = None,
        env_spec: list[str] | str | None = None,
        machine: str | None = None,
    ) -> "Project":
        """Read `config`, by default the current folder's asv.conf.json, and load its plugins."""
        path = Path(config).resolve() if config else None
        if path and not path.is_file():
            raise UsageError(f"there is no configuration file {config}")
        with contextlib.chdir(path.parent if path else "."), _as_usage_error():
            try:
                conf = Config.load(path)
            except ValueError as error:
                raise UsageError(f"{config or 'asv.conf.json'} is not valid JSON: {error}") from None
            for plugin in conf.plugins:
                plugin_manager.import_plugin(plugin)
            return cls(conf, env_spec, machine)

    @functools.cached_property
    def machine(self) -> Machine:
        return this_machine(self._machine_name)

    @functools.cached_property
    def repo(self) -> Repo:
        with contextlib.chdir(self.root), _as_usage_error():
            return get_repo(self.conf)

    @functools.cached_property
    def environments(self) -> list[Environment]:
        with contextlib.chdir(self.root), _as_usage_error():
            self.conf.environment_type = self.conf.environment_type or "virtualenv"
            found = list(get_environments(self.conf, self._env_spec))
        if not found:
            raise UsageError("asv finds no usable environment in this configuration")
        return found

    @functools.cached_property
    def environment(self) -> Environment:
        """The one that builds are made in: the first, unless `within` chose another."""
        return self.environments[0]

    @property
    def env_name(self) -> str:
        return self.environment.name

    def within(self, environment: Environment) -> "Project":
        with contextlib.chdir(self.root):
            project = Project(self.conf, self._env_spec, self._machine_name)
        project.environment = environment
        return project

    @functools.cached_property
    def builds(self) -> Builds:
        env = self.environment
        if not env.can_install_project():
            raise UsageError(
                f"commits cannot be installed in {env.name}; choose an environment that asv makes"
            )
        prepare(env, self.settings.requirements)
        return Builds(env, self.repo, getattr(self.conf, "build_cache_size", 0))

    def build(self, commit: str) -> Build:
        """The installed `commit` (a full hash), built now if it was not before. Raises `BuildFailed`."""
        with _as_usage_error():
            return self.builds.get(commit)

    @contextlib.contextmanager
    def lock(self) -> Iterator[None]:
        """Refuse to measure while another process is measuring this project. May be nested."""
        folder = self.root / self.conf.env_dir
        folder.mkdir(parents=True, exist_ok=True)
        name = hashlib.sha256(os.fsencode(self.results_dir.resolve())).hexdigest()[:16]
        lock = FileLock(folder / f"run-{name}.lock", is_singleton=True)
        holder = folder / f"run-{name}.pid"
        try:
            lock.acquire(blocking=False)
        except Timeout:
            process = f" (process {holder.read_text()})" if holder.exists() else ""
            raise UsageError(
                f"another run{process} is measuring this project. Two at once would disturb each other's "
                "times and overwrite each other's results: wait for it, or stop it."
            ) from None
        try:
            holder.write_text(str(os.getpid()))
            yield
        finally:
            lock.release()

    def resolve(self, revision: str) -> str:
        """The full hash of a branch, tag, `HEAD~1` or the like."""
        try:
            if not revision.startswith(("-", "^")) and ".." not in revision:  # an option or a range
                return self.repo.get_hash_from_name(revision)
        except (NoSuchNameError, util.ProcessError):
            pass
        raise UsageError(f"there is no commit {revision!r} in this repository{self.shallow_hint()}")

    def shallow_hint(self) -> str:
        if self._git("rev-parse", "--is-shallow-repository").strip() != "true":
            return ""
        return ". This is a shallow clone: get the earlier commits with `git fetch --unshallow`."

    def commits_between(self, older: str, newer: str) -> list[str]:
        """The first-parent line after `older` up to `newer`, oldest first."""
        return self.repo.get_hashes_from_range(self.repo.get_range_spec(older, newer))[::-1]

    def ancestors(self, commit: str) -> list[str]:
        """The first-parent line before `commit`, nearest first."""
        return self.repo.get_branch_commits(commit)[1:]

    def subject(self, commit: str) -> str:
        return self._git("log", "-1", "--format=%s", commit, "--").strip()

    def uncommitted_files(self) -> list[str]:
        """Edited or new files that no build holds. The suite is not among them: it is run as it stands."""
        status = self._git("status", "--porcelain", "-z", "--no-renames")
        conf = self.conf
        used_in_place = [conf.benchmark_dir, conf.results_dir, conf.html_dir, conf.env_dir, "asv.conf.json"]
        ignored = [(self.root / path).resolve() for path in used_in_place]
        top = Path(self.repo._path).resolve()
        return [
            name
            for name in (entry[3:] for entry in status.split("\0") if entry)
            if not name.endswith(_PROSE_SUFFIXES)
            and not any(
                (top / name).is_relative_to(path) or path.is_relative_to(top / name) for path in ignored
            )
        ]

    def _git(self, *arguments: str) -> str:
        """Git's output; nothing where the repository is Mercurial or has no answer."""
        if self.repo.dvcs != "git":
            return ""
        return self.repo._run_git(list(arguments), valid_return_codes=None, dots=False)


@contextlib.contextmanager
def _as_usage_error() -> Iterator[None]:
    try:
        yield
    except util.UserError as error:
        raise UsageError(str(error)) from None
