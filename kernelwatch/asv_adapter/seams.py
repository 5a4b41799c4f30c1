"""Every place where asv's behaviour is replaced. All but the commands last for one call."""

import contextlib
import copy
import inspect
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from asv import util
from asv.build_cache import BuildCache
from asv.commands import Command, preview
from asv.config import Config
from asv.environment import Environment
from asv.machine import Machine
from asv.results import Results

from ..building.installer import LINES_SHOWN
from ..errors import UsageError
from ..model import CHECKOUT, WHEELS


class Seam(NamedTuple):
    owner: Any
    name: str
    parameters: tuple[str, ...]  # the first few


COMMAND = Seam(Command, "run_from_conf_args", ("conf", "args"))
WRITE_JSON = Seam(util, "write_json", ("path", "data"))
LOAD_RESULTS = Seam(Results, "load", ("path", "machine_name"))
MACHINE_DEFAULTS = Seam(Machine, "get_defaults", ())
PREVIEW_SERVER = Seam(preview, "create_httpd", ("handler_cls", "port"))
FILE_NAME = Seam(util, "sanitize_filename", ("filename",))
ALL = COMMAND, WRITE_JSON, FILE_NAME, LOAD_RESULTS, MACHINE_DEFAULTS, PREVIEW_SERVER


def check_seams() -> None:
    for owner, name, parameters in ALL:
        found = getattr(owner, name, None)
        if not found or tuple(inspect.signature(found).parameters)[: len(parameters)] != parameters:
            raise UsageError(
                f"asv's {owner.__name__}.{name} is not as expected. Has another plugin replaced it?"
            )


def replace(seam: Seam, wrapper: Callable[..., Any]) -> None:
    """From now on a call goes to `wrapper(original, ...)`."""
    original = getattr(seam.owner, seam.name)

    def replacement(*arguments: Any, **options: Any) -> Any:
        return wrapper(original, *arguments, **options)

    setattr(seam.owner, seam.name, staticmethod(replacement) if inspect.isclass(seam.owner) else replacement)


@contextlib.contextmanager
def replaced(seam: Seam, wrapper: Callable[..., Any]) -> Iterator[None]:
    original = inspect.getattr_static(seam.owner, seam.name)
    replace(seam, wrapper)
    try:
        yield
    finally:
        setattr(seam.owner, seam.name, original)


def folder_of(env: Environment) -> Path:
    return Path(env._path)


def variables_of(env: Environment) -> dict[str, str]:
    """The matrix's, and asv's own."""
    return {**env.env_vars, **env._global_env_vars}


def moved(
    env: Environment, conf: Config, home: Path, commit: str, variables: Mapping[str, str]
) -> Environment:
    """`env` as asv would see it if it lay in `home`, with these variables in its matrix."""
    given = {
        "ASV_ENV_DIR": str(home),
        "ASV_COMMIT": commit,
        "ASV_BUILD_DIR": str(home / CHECKOUT / conf.repo_subdir),
        "ASV_BUILD_CACHE_DIR": str(home / WHEELS / commit),
    }
    tagged = {key: value for key, value in env._tagged_env_vars.items() if key[1] not in variables}
    fields = {
        "_path": str(home),
        "_build_root": str(home / CHECKOUT),
        "_cache": BuildCache(conf, str(home)),
        "_build_command": conf.build_command,
        "_install_command": conf.install_command,
        "_global_env_vars": env._global_env_vars | given,
        "_tagged_env_vars": tagged | {("build", name): value for name, value in variables.items()},
    }
    if missing := fields.keys() - vars(env).keys():
        raise UsageError(f"asv's environment has no {min(missing)}. Has another plugin replaced it?")
    result = copy.copy(env)
    vars(result).update(fields)
    return result


@contextlib.contextmanager
def as_usage_error() -> Iterator[None]:
    """asv's own complaints, as ours."""
    try:
        yield
    except util.UserError as error:
        raise UsageError(str(error)) from None
    except util.ProcessError as error:
        raise UsageError(f"{error}\n{last_lines(error)}") from None


def last_lines(error: util.ProcessError) -> str:
    return "\n".join(f"{error.stdout}{error.stderr}".strip().splitlines()[-LINES_SHOWN:] or [str(error)])
