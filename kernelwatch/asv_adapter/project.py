"""A project, seen through one of its environments."""

import contextlib
import copy
import functools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import msgspec
from asv.config import Config
from asv.environment import Environment, EnvironmentUnavailable, get_environments

from ..building.build import Build, Source
from ..building.git import has_edits
from ..building.snapshot import Snapshot
from ..errors import UsageError
from ..model import Contender, Machine, Suite
from ..projects.interpreters import find_interpreter, on_path
from ..projects.own import OwnProject
from ..projects.settings import Choices, differs_only_in_settings, has_other_listed_cases
from . import configuration
from .builds import Builds
from .environment import prepare
from .fitting import Fitting, fit, fit_repository, is_version
from .locks import measuring_lock
from .machine import this_machine
from .own_configuration import configuration_for
from .own_environment import prepare_own
from .repository import Repository
from .seams import as_usage_error

_PROSE_SUFFIXES = (".md", ".rst", ".png", ".svg")
_ASKS_FOR_COMMIT = re.compile(rb"ASV_(COMMIT|BUILD_|ENV_DIR)")


class Project:
    """Make it from the folder that the paths in `conf` are relative to, as in asv itself."""

    def __init__(
        self,
        conf: Config,
        environment_specs: Sequence[str] = (),
        machine: str | None = None,
        *,
        own: OwnProject | None = None,
        pulls: bool = True,
    ) -> None:
        self.settings = configuration.check(conf)
        self.conf, self.own = conf, own
        self.fitting = Fitting()
        self._is_python_ours_to_find = False
        self.root = Path.cwd()
        self.benchmark_dir, self.results_dir, self.html_dir, self.env_dir = (
            Path(os.path.abspath(path))
            for path in (conf.benchmark_dir, conf.results_dir, conf.html_dir, conf.env_dir)
        )
        conf.env_dir = str(self.env_dir)
        conf.environment_type = conf.environment_type or "virtualenv"
        self._specs, self._machine_name, self._pulls = list(environment_specs), machine, pulls
        self._locks: list[object] = []

    @classmethod
    def load(cls, config: Path | None = None, machine: str | None = None) -> Self:
        """As asv would read `config`, by default the current folder's asv.conf.json."""
        with _beside(config) as path:
            return cls(configuration.load(path), machine=machine)

    @classmethod
    def fitted(cls, config: Path, choices: Choices) -> Self:
        here = Path.cwd()
        with _beside(config) as path:
            conf = configuration.load(path)
            fitting = fit(conf, choices, here)
            project = cls._chosen(conf, choices)
        project.fitting = fitting
        return project

    @classmethod
    def as_stored(cls, config: Path, choices: Choices) -> Self:
        """With the repository that `fitted` would measure, but with no regard to environments."""
        here = Path.cwd()
        with _beside(config) as path:
            conf = configuration.load(path)
            fit_repository(conf, choices, here)
            return cls(conf)

    @classmethod
    def of_own(cls, own: OwnProject, choices: Choices) -> Self:
        with contextlib.chdir(own.root):
            return cls._chosen(configuration_for(own, is_for_history=choices.is_for_history), choices, own)

    @classmethod
    def _chosen(cls, conf: Config, choices: Choices, own: OwnProject | None = None) -> Self:
        spec = choices.environment or (choices.python and f"{conf.environment_type}:{choices.python}")
        project = cls(conf, [spec] if spec else [], choices.machine, own=own)
        project._is_python_ours_to_find = conf.environment_type == "virtualenv" and not choices.environment
        chosen = {"explain": choices.explain, "pair_budget": choices.pair_budget}
        given = {name: value for name, value in chosen.items() if value is not None}
        project.settings = msgspec.structs.replace(project.settings, **given)
        return project

    def suite(self, attributes: Mapping[str, Any] | None = None) -> Suite:
        return replace(
            self.own.suite if self.own else Suite(self.benchmark_dir, self.root),
            excluded=self._outputs,
            timeout=self.conf.default_benchmark_timeout or Suite.timeout,
            import_timeout=max(self.conf.install_timeout, Suite.import_timeout),
            attributes=attributes or {},
            tree=self._tree,
            private_files=self.env_dir / "private-files.json",
        )

    @property
    def _outputs(self) -> tuple[Path, ...]:
        return self.env_dir, self.results_dir, self.html_dir, *([self.own.history] if self.own else [])

    @property
    def _tree(self) -> Path | None:
        folder = (self.root / self.conf.repo).resolve()
        return folder if any((folder / name).exists() for name in (".git", ".hg")) else None

    @functools.cached_property
    def machine(self) -> Machine:
        return this_machine(self.results_dir, self._machine_name)

    @functools.cached_property
    def repository(self) -> Repository:
        with contextlib.chdir(self.root):
            return Repository(self.conf, pulls=self._pulls)

    @functools.cached_property
    def environments(self) -> list[Environment]:
        first = self.conf.pythons[0]
        is_found = self._is_python_ours_to_find and is_version(first)
        with on_path(first) if is_found else contextlib.nullcontext():
            found = self._environments(self._specs)
        if self._is_python_ours_to_find:  # `include` may name other versions
            found = [env for env in found if env.python == first or _find_python_of(env)]
        if found:
            return found
        wanted = (
            ", ".join(self._specs)
            or f"{self.conf.environment_type} with Python {', '.join(self.conf.pythons)}"
        )
        raise UsageError(f"asv finds no usable environment for {wanted}; choose another with -E")

    @functools.cached_property
    def environment(self) -> Environment:
        """The one that builds are made in: the first, unless `within` chose another."""
        return self.environments[0]

    @property
    def env_name(self) -> str:
        return self.environment.name

    @property
    def is_users_own_python(self) -> bool:
        return not self.environment.can_install_project()

    def in_each_environment(self) -> list[Self]:
        return [self._within(environment) for environment in self.environments]

    def with_python(self, version: str) -> Self:
        """In the environment that has another interpreter, and is otherwise most like this one."""
        is_on_this_machine = self.conf.environment_type == "virtualenv"  # the others fetch their own
        with on_path(version) if is_on_this_machine else contextlib.nullcontext():
            found = self._environments([f"{self.conf.environment_type}:{version}"])
        if not found:
            raise UsageError(f"asv finds no {self.conf.environment_type} environment with Python {version}")
        ours = self.environment.requirements, self.environment.env_vars
        return self._within(max(found, key=lambda env: (env.requirements, env.env_vars) == ours))

    def prepare(self) -> Environment:
        try:
            with as_usage_error():
                if self.own:
                    return prepare_own(self.environment, self.own)
                return prepare(self.environment, self.settings.requirements)
        except UsageError as error:
            if not (replaced := self.fitting.replaced_type):
                raise
            tool = "py-rattler beside kernelwatch" if replaced == "rattler" else replaced
            raise UsageError(f"{error}\nThe matrix is meant for {replaced}: install {tool}.") from None

    @functools.cached_property
    def _builds(self) -> Builds:
        sources = (
            path.read_bytes() for path in self.benchmark_dir.rglob("*.py") if self.env_dir not in path.parents
        )
        is_told_commit = not self.own and any(map(_ASKS_FOR_COMMIT.search, sources))
        wanted = self.own.wanted if self.own else None
        return Builds(
            self.prepare(), self.conf, self.repository, is_told_commit=is_told_commit, wanted=wanted
        )

    def build(self, source: Source, *, again: bool = False) -> Build:
        """Built now if it was not before. Raises `BuildFailed`."""
        with as_usage_error():
            return self._builds.get(source, again=again)

    def as_installed(self, name: str) -> Contender:
        """The user's own Python, with the user's own path."""
        environ = {**os.environ, **self.environment.env_vars}
        if paths := list(filter(None, map(environ.get, ("ASV_PYTHONPATH", "PYTHONPATH")))):
            environ["PYTHONPATH"] = os.pathsep.join(paths)
        return Contender(name, Path(self.environment._executable), environ)

    def snapshot(self) -> Snapshot:
        if not self.repository.has_working_tree:
            raise UsageError(
                "only a local git repository has a working tree: name two commits, or a checkout with --repo"
            )
        mirror = self.root / self.conf.project
        ours = [*self._outputs, *[mirror] * (mirror / "objects").is_dir()]
        return Snapshot.of(self.repository.folder, [each.resolve() for each in ours])

    def uncommitted_files(self) -> list[str]:
        """Edited or new files that no build holds. The suite is not among them: it is run as it stands."""
        in_place = [self.benchmark_dir, *self._outputs, self.root / "asv.conf.json"]
        if self.own and differs_only_in_settings(self.root):
            in_place.append(self.root / "pyproject.toml")
        return [name for name in self.repository.edited_files(in_place) if not name.endswith(_PROSE_SUFFIXES)]

    def is_suite_edited(self) -> bool:
        if self.own and self.own.suite.kind == "statement":
            return has_other_listed_cases(self.root)
        return has_edits(self.benchmark_dir, self.suite().excluded)

    def threshold_for(self, case: str) -> float | None:
        """From asv's `regressions_thresholds`, where the largest that matches counts."""
        thresholds = self.conf.regressions_thresholds.items()
        return max((threshold for pattern, threshold in thresholds if re.match(pattern, case)), default=None)

    @contextlib.contextmanager
    def lock(self, *, stores: bool = True) -> Iterator[None]:
        """Refuse to measure while another process is measuring this project. May be nested."""
        with contextlib.ExitStack() as stack:
            if not self._locks:
                stack.enter_context(measuring_lock(self.env_dir, self.results_dir, stores=stores))
            self._locks.append(self)
            stack.callback(self._locks.pop)
            yield

    def _environments(self, specs: list[str]) -> list[Environment]:
        with contextlib.chdir(self.root), as_usage_error():
            try:
                return list(get_environments(self.conf, specs, verbose=False))
            except EnvironmentUnavailable as error:
                raise UsageError(str(error)) from None
            except ValueError as error:  # asv reads pyproject.toml here
                raise UsageError(f"asv cannot make its environments: {error}") from None

    def _within(self, environment: Environment) -> Self:
        project = copy.copy(self)
        vars(project).pop("_builds", None)
        project.environment = environment
        return project


@contextlib.contextmanager
def _beside(config: Path | None) -> Iterator[Path | None]:
    path = config.resolve() if config else None
    if path and not path.is_file():
        raise UsageError(f"there is no configuration file {config}")
    with contextlib.chdir(path.parent if path else "."):
        yield path


def _find_python_of(env: Environment) -> bool:
    with contextlib.suppress(UsageError):
        env._executable = str(find_interpreter(env.python))
        return True
    return False
