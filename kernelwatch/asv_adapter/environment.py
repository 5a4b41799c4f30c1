"""Creates asv's environment, and keeps in it the versions that its name promises."""

import contextlib
import copy
import ctypes.util
import json
import logging
import os
import shlex
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from asv import util
from asv.console import log
from asv.environment import Environment
from filelock import BaseFileLock, FileLock
from packaging.requirements import InvalidRequirement, Requirement

from ..building.installer import InstallerFailed
from ..building.uv import Uv
from ..errors import UsageError
from ..files import write_atomically
from ..terminal import saying_while
from .machine import gpu_name
from .seams import folder_of, last_lines, variables_of
from .versions import KNOWN

STAMP = "kernelwatch-requirements.json"
PIP_AS_OF = "PIP_UPLOADED_PRIOR_TO"
_CUPY = "cupy-cuda12x"
_RUNNER = "pip+asv_runner"
_PIP_ONLY = ("virtualenv", "uv")
_TOO_OLD_FOR_VIRTUALENV = ("3.7", "3.8", "3.9")

_MAKE_LAYER = """
import site, sys, sysconfig, venv
from pathlib import Path
home = sys.argv[1]
venv.create(home, symlinks=True)
packages = sysconfig.get_path("purelib", "venv" if "venv" in sysconfig.get_scheme_names() else "posix_prefix",
                              vars={"base": home, "platbase": home})
beneath = site.getsitepackages() + [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)
lines = [f"import site; site.addsitedir({path!r})\\n" for path in beneath]
Path(packages, "zz-asv-environment.pth").write_text("".join(lines))
"""
_LIST_VERSIONS = """
import json, platform
from importlib.util import find_spec
module = "importlib.metadata" if find_spec("importlib.metadata") else "importlib_metadata"
metadata = __import__(module, fromlist="_")
found = [(str(d.metadata["Name"]).lower(), d.version) for d in metadata.distributions()]
print(json.dumps({"python": platform.python_version(), **dict(reversed(found))}, sort_keys=True))
"""


def environment_lock(env: Environment) -> BaseFileLock:
    """Held while the environment or its builds change: several projects may share one `env_dir`."""
    Path(env._path).parent.mkdir(parents=True, exist_ok=True)
    return FileLock(f"{env._path}.lock", is_singleton=True)


class Pip:
    """An `Installer` for asv's environments."""

    def __init__(self, env: Environment) -> None:
        self._env = env

    def install(self, *arguments: str) -> None:
        self._run("install", *arguments)

    def replace(self, wheel: str) -> None:
        self._run("install", "--no-deps", "--force-reinstall", wheel)

    def build_wheel(self, project: Path, folder: Path) -> list[str]:
        """The tools are in its log."""
        self._run("wheel", "--no-deps", "--wheel-dir", str(folder), str(project))
        return []

    def _run(self, *arguments: str) -> None:
        try:
            run_python(self._env, "-m", "pip", *arguments)
        except util.ProcessError as error:
            raise InstallerFailed(last_lines(error)) from None


def prepare(env: Environment, extras: Sequence[str], *, is_for_asv_suite: bool = True) -> Environment:
    """Create `env` if need be, with its packages up to date. Returns what each build gets a copy of.

    The user's own Python is left as it is: it gets a layer, which holds what it lacks.
    """
    wanted = {**env.requirements, **env._base_requirements} if is_for_asv_suite else {}
    ground = copy.copy(env)
    with environment_lock(env), _explaining_failure(env), log.set_level(logging.CRITICAL):
        if not env.can_install_project():
            ground._global_env_vars = {**env._global_env_vars, "ASV_ENV_DIR": env._path}
            if not Path(env._path, STAMP).exists():
                _make_layer(Path(env._executable), Path(env._path))
        elif not env.check_presence():
            # asv would install each package by itself, and let the later ones upgrade the pinned.
            ground._base_requirements, ground._install_requirements = {}, lambda: None
            if env.tool_name == "virtualenv" and env.python in _TOO_OLD_FOR_VIRTUALENV:
                ground._setup = lambda: util.check_call([env._executable, "-m", "venv", env._path])
            with saying_while(f"Creating the environment {env.name}"):
                ground.create()
        _install(ground, wanted, extras)
    return ground


def _make_layer(python: Path, home: Path) -> None:
    """A thin virtual environment, through which the packages and programs of `python` show."""
    home.mkdir(parents=True, exist_ok=True)
    util.check_output(
        [str(python), "-I", "-c", _MAKE_LAYER, str(home)], cwd=home, dots=False, display_error=False
    )
    for program in python.parent.iterdir():
        shared = home / "bin" / program.name
        if os.path.lexists(shared):
            continue
        if _is_script_of(python, program):  # an installer, say, which must install into the layer
            command = shlex.join([str(home / "bin" / "python"), str(program)])
            shared.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
            shared.chmod(0o755)
        else:
            shared.symlink_to(program)


def _is_script_of(python: Path, program: Path) -> bool:
    """pip puts a long path on the second line."""
    with contextlib.suppress(OSError), program.open("rb") as file:
        start = b"".join(file.read(1024).splitlines()[:2])
        return start.startswith(b"#!") and bytes(python.with_name("python")) in start
    return False


def run_python(env: Environment, *arguments: str, **variables: str) -> str:
    environ = {**os.environ, **env.build_env_vars, **variables}
    return env.run_executable("python", list(arguments), env=environ, display_error=False, dots=False)


def environ_of(env: Environment) -> dict[str, str]:
    """The variables that asv gives to a benchmark process."""
    environ = {**os.environ, **variables_of(env)}
    environ.pop("PYTHONPATH", None)  # it could put the working tree before the installed commit
    if "ASV_PYTHONPATH" in environ:
        environ["PYTHONPATH"] = environ["ASV_PYTHONPATH"]
    environ["PATH"] = os.pathsep.join([str(folder_of(env) / "bin"), environ.get("PATH", os.defpath)])
    return environ


def versions_in(env: Environment) -> dict[str, str]:
    """Of Python and each installed package."""
    return json.loads(run_python(env, "-I", "-c", _LIST_VERSIONS))


@contextlib.contextmanager
def _explaining_failure(env: Environment) -> Iterator[None]:
    try:
        yield
    except util.ProcessError as error:
        raise UsageError(f"cannot set up the environment {env.name}:\n{last_lines(error)}") from None


def _install(env: Environment, wanted: Mapping[str, str], extras: Sequence[str]) -> None:
    """In one call, so that no later package can upgrade a pinned one."""
    plain, others = pip_arguments(env, wanted, extras)
    stamp = Path(env._path, STAMP)
    if stamp.exists() and json.loads(stamp.read_text()) == [plain, others]:
        return
    with saying_while(f"Installing the packages of {env.name}"):
        if PIP_AS_OF in os.environ and _RUNNER in wanted and env.tool_name in _PIP_ONLY:
            _install_as_of(env, plain)
        else:
            run_python(env, "-m", "pip", "install", *plain)
        for line in others:
            declaration = util.ParsedPipDeclaration(line)
            util.construct_pip_call(lambda given: run_python(env, "-m", "pip", *given), declaration)()
    write_atomically(stamp, json.dumps([plain, others]))


def _install_as_of(env: Environment, lines: Sequence[str]) -> None:
    """pip would take a later release from any local folder. The runner may have to be one."""
    runner = f"asv_runner=={KNOWN['asv_runner']}"
    run_python(env, "-m", "pip", "install", runner, **{PIP_AS_OF: ""})
    try:
        Uv(folder_of(env), environ_of(env)).install(
            "--compile-bytecode", *(each for each in lines if each != runner)
        )
    except InstallerFailed as error:
        raise UsageError(f"cannot set up the environment {env.name}:\n{error}") from None


def pip_arguments(
    env: Environment, wanted: Mapping[str, str], extras: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Requirements, and the lines with flags or paths that only asv can read and that need a call each."""
    plain, others = ["wheel", *extras], []
    for key, version in wanted.items():
        if key in env.requirements and env.tool_name not in _PIP_ONLY:
            continue  # conda has installed it
        name = key.removeprefix("pip+")
        version = version or (KNOWN["asv_runner"] if key == _RUNNER else "")
        line = name + ("==" if version[:1].isdigit() else " ") + version if version else name
        try:
            plain.append(str(Requirement(line)))
        except InvalidRequirement:
            others.append(f"{name} {version}")
    if _CUPY in env.requirements and gpu_name() and not has_cuda_toolkit():
        plain.append(f"{_CUPY}[ctk]")
    return plain, others


def has_cuda_toolkit() -> bool:
    """Whether CuPy will find CUDA 12's libraries without their wheels."""
    roots = [os.environ.get("CUDA_PATH"), os.environ.get("CUDA_HOME")]
    return all(
        ctypes.util.find_library(name) == f"lib{name}.so.12"
        or any(root and Path(root, "lib64", f"lib{name}.so.12").exists() for root in roots)
        for name in ("nvrtc", "cublas")
    )
