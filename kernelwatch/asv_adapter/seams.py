"""Every place where asv's behaviour is replaced. All but the commands last for one call."""

import contextlib
import inspect
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from asv import util
from asv.commands import Command, preview
from asv.machine import Machine
from asv.results import Results

from ..errors import UsageError


class Seam(NamedTuple):
    owner: Any
    name: str
    parameters: tuple[str, ...]  # the first few


COMMAND = Seam(Command, "run_from_conf_args", ("conf", "args"))
WRITE_JSON = Seam(util, "write_json", ("path", "data"))
LOAD_RESULTS = Seam(Results, "load", ("path", "machine_name"))
MACHINE_DEFAULTS = Seam(Machine, "get_defaults", ())
PREVIEW_SERVER = Seam(preview, "create_httpd", ("handler_cls", "port"))
ALL = COMMAND, WRITE_JSON, LOAD_RESULTS, MACHINE_DEFAULTS, PREVIEW_SERVER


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


@contextlib.contextmanager
def as_usage_error() -> Iterator[None]:
    """asv's own complaints, as ours."""
    try:
        yield
    except util.UserError as error:
        raise UsageError(str(error)) from None
    except util.ProcessError as error:
        raise UsageError(f"{error}\n{last_lines(error)}") from None


def last_lines(error: util.ProcessError, count: int = 20) -> str:
    return "\n".join([*f"{error.stdout}{error.stderr}".strip().splitlines()[-count:]] or [str(error)])
