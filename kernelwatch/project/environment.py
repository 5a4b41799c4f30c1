"""Creates asv's environment, and keeps in it the versions that its name promises."""

import contextlib
import ctypes.util
import json
import os
from collections.abc import Iterator
from pathlib import Path

from asv import util
from asv.environment import Environment
from filelock import BaseFileLock, FileLock

from ..errors import UsageError
from ..files import write_atomically
from .machine import gpu_name

_STAMP = "kernelwatch-requirements.json"
_CUPY = "cupy-cuda12x"


def environment_lock(env: Environment) -> BaseFileLock:
    """Held while the environment or its builds change: several projects may share one `env_dir`."""
    Path(env._path).parent.mkdir(parents=True, exist_ok=True)
    return FileLock(f"{env._path}.lock", is_singleton=True)


def prepare(env: Environment, extras: list[str]) -> None:
    """Create `env` if need be, and bring its packages up to date with the configuration."""
    with environment_lock(env), _explaining_failure(env):
        env.create()
        install_requirements(env, extras)


@contextlib.contextmanager
def _explaining_failure(env: Environment) -> Iterator[None]:
    try:
        yield
    except util.ProcessError as error:
        raise UsageError(f"cannot set up the environment {env.name}:\n{last_lines(error)}") from None


def install_requirements(env: Environment, extras: list[str]) -> None:
    """Install everything in one call, so that no later package can upgrade a pinned one."""
    arguments = pip_arguments(env, extras)
    stamp = Path(env._path, _STAMP)
    if not arguments or (stamp.exists() and json.loads(stamp.read_text()) == arguments):
        return
    environ = {**os.environ, **env.build_env_vars}
    with _explaining_failure(env):
        env.run_executable("python", ["-m", "pip", "install", *arguments], env=environ, display_error=False)
    write_atomically(stamp, json.dumps(arguments))


def pip_arguments(env: Environment, extras: list[str]) -> list[str]:
    arguments = list(extras)
    if env.tool_name == "virtualenv":
        arguments += ["wheel", *(_requirement(line) for line in declarations(env) if line.plain)]
    if _CUPY in env.requirements and gpu_name() and not has_cuda_toolkit():
        arguments.append(f"{_CUPY}[ctk]")  # asv strips extras from matrix entries
    return arguments


class Declaration(util.ParsedPipDeclaration):  # type: ignore[misc]
    @property
    def plain(self) -> bool:
        """Whether it is a name and versions only; a path or a flag needs a pip call of its own."""
        return not (self.flags or self.path)


def declarations(env: Environment) -> list[Declaration]:
    """The matrix, asv's own needs and `build-system.requires`, as asv reads them."""
    wanted = {**env.requirements, **env._base_requirements}
    return [Declaration(f"{name.removeprefix('pip+')} {version}") for name, version in wanted.items()]


def _requirement(declaration: Declaration) -> str:
    return f"{declaration.pkgname}{declaration.specification or ''}"


def has_cuda_toolkit() -> bool:
    """Whether CuPy will find CUDA 12's libraries without their wheels."""
    roots = [os.environ.get("CUDA_PATH"), os.environ.get("CUDA_HOME")]
    return all(
        ctypes.util.find_library(name) == f"lib{name}.so.12"
        or any(root and Path(root, "lib64", f"lib{name}.so.12").exists() for root in roots)
        for name in ("nvrtc", "cublas")
    )


def last_lines(error: util.ProcessError, count: int = 20) -> str:
    return "\n".join([*f"{error.stdout}{error.stderr}".strip().splitlines()[-count:]] or [str(error)])
