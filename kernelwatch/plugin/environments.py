"""Makes asv use kernelwatch's builds, so that a commit is built once for `run`, `compare` and the rest."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

from asv import util
from asv.commands.setup import Setup
from asv.config import Config
from asv.console import log
from asv.environment import Environment
from asv.plugins.virtualenv import Virtualenv
from asv.repo import Repo

from ..measure import Target
from ..measure.worker import DEFAULT_TIMEOUT
from ..project import BuildFailed, Project
from ..project.builds import environ_of
from ..project.environment import declarations, environment_lock, install_requirements
from ..project.settings import Settings
from .patching import wrap

# Where each environment's commands now go: to the build of the commit that asv last asked it to install.
_overlays: WeakKeyDictionary[Environment, Environment] = WeakKeyDictionary()


def install() -> None:
    wrap(Environment, "create", _create)
    wrap(Environment, "run_executable", _run_executable)
    wrap(Virtualenv, "__init__", _remember_extras)
    wrap(Setup, "run_from_conf_args", _set_up)
    Environment.install_project = _install_project
    Environment.installed_commit_hash = None  # asking again costs nothing
    Virtualenv._install_requirements = _install_requirements


@functools.cache
def project_of(conf: Config, env: Environment) -> Project:
    return Project(conf).within(env)


def has_project(env: Environment) -> bool:
    return env in _overlays or not env.can_install_project()


def target_in(env: Environment, suite: str) -> Target:
    """The suite, against what asv now takes to be installed in `env`."""
    timeout = env._default_benchmark_timeout or DEFAULT_TIMEOUT
    if not env.can_install_project():  # the user's own Python, with the user's own path
        path = {"PYTHONPATH": os.environ.get("PYTHONPATH", "")}
        return Target(Path(suite), env._executable, env={**path, **env.env_vars}, default_timeout=timeout)
    overlay = _overlays[env]
    python = overlay.find_executable("python")
    return Target(Path(suite), python, env=environ_of(overlay), default_timeout=timeout)


def _install_project(env: Environment, conf: Config, repo: Repo, commit: str) -> None:
    _overlays.pop(env, None)
    project = project_of(conf, env)
    try:
        project.build(commit)
    except BuildFailed as error:
        log.error(str(error))
        raise util.ProcessError(["build", commit[:8]], 1, error.output, "") from None
    _overlays[env] = project.builds.overlay(commit)


def _run_executable(run: Callable, env: Environment, /, *arguments: Any, **options: Any) -> Any:
    return run(_overlays.get(env, env), *arguments, **options)


def _create(create: Callable, env: Environment) -> None:
    with environment_lock(env):
        create(env)


def _remember_extras(initialize: Callable, env: Virtualenv, conf: Config, *arguments: Any) -> None:
    initialize(env, conf, *arguments)
    env.kernelwatch_extras = Settings.of(conf).requirements


def _install_requirements(env: Virtualenv) -> None:
    """One call of pip, where asv makes one a package and lets the later ones upgrade the pinned."""
    install_requirements(env, env.kernelwatch_extras)
    for declaration in declarations(env):
        if not declaration.plain:
            util.construct_pip_call(env._run_pip, declaration)()


def _set_up(set_up: Callable, conf: Config, args: Any) -> None:
    set_up(conf, args)  # asv would exit with the list that this returns, which reads as a failure
