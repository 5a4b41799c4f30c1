"""The options that say which cases are meant, and how their project is set up."""

import argparse
import shlex
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import UsageError
from ._options import requirement, version

if TYPE_CHECKING:
    from ..asv_adapter.project import Project
    from ..projects.settings import Choices


def add_suite_options(parser: argparse.ArgumentParser, *, is_for_history: bool = True) -> None:
    """A history's cases are in files, and not on the command line."""
    add = parser.add_argument_group("the cases (default: the suite that the repository has)").add_argument
    add("--config", type=Path, metavar="FILE", help="an asv configuration")
    add("--pytest", type=Path, metavar="PATH", help="the tests there with the `benchmark` fixture or mark")
    add("--listed", action="store_true", help="the statements and commands in [tool.kernelwatch]")
    if not is_for_history:
        add("-c", "--statement", action="append", default=[], help="time it as timeit does; may be repeated")
        add(
            "-s", "--setup", action="append", default=[], help="run it before the statements; may be repeated"
        )
        add("--command", action="append", default=[], help="time 'PROGRAM ARGS'; may be repeated")
    add("--repo", type=_folder, metavar="PATH", help="the project's checkout, if the suite lies elsewhere")


def add_project_options(parser: argparse.ArgumentParser, *, is_for_history: bool = False) -> None:
    add_suite_options(parser, is_for_history=is_for_history)
    add = parser.add_argument_group("every build (default: as the project declares)").add_argument
    add("--python", type=version, metavar="X.Y", help="the interpreter")

    def setting(name: str, help: str, **options: Any) -> None:
        """A history takes it only to say in which file it belongs."""
        add(name, help=argparse.SUPPRESS if is_for_history else help, **options)

    setting("--with", "install this too", action="append", type=requirement, default=[], metavar="REQ")
    setting("--group", "install this dependency group", action="append", default=[])
    setting("--extra", "install this extra of the project", action="append", default=[])
    setting("--as-of", "install no package that was released later", type=_date, metavar="DATE")
    setting("--pytest-args", "for pytest, such as '-m slow'", type=_words, default=[], metavar="ARGS")
    add("--env-dir", type=Path, metavar="FOLDER", help="where environments and builds are kept")
    add("-E", "--environment", metavar="SPEC", help="asv's environment (default: the first that works)")
    add("-m", "--machine", metavar="NAME", help="the name that results are stored under")


def load_project(args: argparse.Namespace) -> "Project":
    from ..jobs.opening import open_project

    return open_project(choices_of(args))


def suite_chosen(args: argparse.Namespace) -> "Choices":
    from ..projects.settings import Choices

    statements, setup, commands = (
        tuple(vars(args).get(each, ())) for each in ("statement", "setup", "command")
    )
    if sum(map(bool, [args.config, args.pytest, args.listed, statements or commands])) > 1:
        raise UsageError(
            "the cases come from --config, --pytest, --listed, or -c and --command: give one of these"
        )
    if setup and not statements:
        raise UsageError("-s sets a statement up, and none is given with -c")
    return Choices(args.config, args.pytest, statements, setup, commands, args.repo, is_listed=args.listed)


def choices_of(args: argparse.Namespace) -> "Choices":
    if args.python and args.environment:
        raise UsageError("-E names the interpreter too, so --python does not go with it")
    return replace(
        suite_chosen(args),
        environment=args.environment,
        machine=args.machine,
        python=args.python,
        requirements=tuple(vars(args)["with"]),
        groups=tuple(args.group),
        extras=tuple(args.extra),
        pytest_args=tuple(args.pytest_args),
        env_dir=args.env_dir and args.env_dir.absolute(),
        explain=vars(args).get("explain"),
        as_of=args.as_of,
    )


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} cannot be split into words: {error}") from None


def _date(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date, such as 2025-06-30") from None


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text).resolve()
