"""The environment that each build of a project without an asv configuration gets a copy of."""

import contextlib
import json
import shutil
import tempfile

from asv.environment import Environment

from ..building.bytecode import compile_pytest_plugins
from ..building.installer import InstallerFailed
from ..building.uv import Uv
from ..errors import UsageError
from ..files import write_atomically
from ..projects.imports import foreign_imports
from ..projects.own import OwnProject
from ..terminal import say, saying_while
from .environment import STAMP, environ_of, environment_lock, prepare, run_python
from .seams import folder_of

_PRINT_MISSING = (
    "import importlib.util, site, sys; site.addsitedir(sys.argv[1]); "
    "print(*(name for name in sys.argv[2:] if not importlib.util.find_spec(name)))"
)


def prepare_own(env: Environment, own: OwnProject) -> Environment:
    """It is made anew when a requirement has gone, so that no run depends on the one before."""
    if not env.can_install_project():  # uv would not see the packages of the user's own Python
        return prepare(env, own.requirements, is_for_asv_suite=False)
    home, wanted = folder_of(env), {"asked": own.requirements, "declared": own.declared}
    with environment_lock(env):
        is_whole = (home / STAMP).exists() and (home / "bin" / "python").exists()
        before = json.loads((home / STAMP).read_text()) if is_whole else None
        if before == wanted:
            return env
        (home / STAMP).unlink(missing_ok=True)
        try:
            with saying_while(f"Installing the packages of {env.name}"):
                uv = Uv(home, environ_of(env))
                if not (isinstance(before, dict) and all({*before[key]} <= {*wanted[key]} for key in wanted)):
                    for name in "bin", "lib":
                        shutil.rmtree(home / name, ignore_errors=True)
                    uv.create(env._executable)
                _install(uv, own)
        except InstallerFailed as error:
            raise UsageError(f"cannot set up the environment {env.name}:\n{error}") from None
        if own.suite.kind == "pytest":
            compile_pytest_plugins(home, environ_of(env))
            _name_what_is_missing(env, uv, own)
        write_atomically(home / STAMP, json.dumps(wanted))
    return env


def _install(uv: Uv, own: OwnProject) -> None:
    """Benchmarks seldom need all that tests do, so a declared package that cannot be had is left out."""
    try:
        if own.requirements:
            uv.install("--compile-bytecode", *own.requirements, *own.declared)
    except InstallerFailed:
        uv.install(*(taken := list(own.requirements)))
        for line in own.declared:
            try:
                uv.install(*taken, line)
                taken.append(line)
            except InstallerFailed:
                say(f"Leaving out {line}, which cannot be installed. `--with` shows why.")
        uv.install("--compile-bytecode", *taken)


def _name_what_is_missing(env: Environment, uv: Uv, own: OwnProject) -> None:
    """Before the builds. They go on all the same, since they are kept, and other tests may run."""
    if own.dependencies is None:
        return
    names = sorted(foreign_imports(own.suite, own.repository))
    with tempfile.TemporaryDirectory(dir=own.home) as folder, contextlib.suppress(InstallerFailed):
        missing = run_python(env, "-I", "-c", _PRINT_MISSING, folder, *names).split()
        if missing and own.dependencies:
            uv.install("--target", folder, *own.dependencies)
            missing = run_python(env, "-I", "-c", _PRINT_MISSING, folder, *missing).split()
        if missing:
            say(
                f"The tests import {', '.join(missing)}, which nothing installs. Name each package in --with."
            )
