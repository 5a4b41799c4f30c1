"""The options that say which cases are meant, and how their project is set up."""

import argparse
import shlex
from datetime import date
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import UsageError
from ._options import requirement, version

if TYPE_CHECKING:
    from ..asv_adapter.project import Project


def add_project_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the cases (default: the suite that the repository has)").add_argument
    add("--config", type=Path, metavar="FILE", help="an asv configuration")
    add("--pytest", type=Path, metavar="PATH", help="the tests there with the `benchmark` fixture or mark")
    add("-c", "--statement", action="append", default=[], help="time it as timeit does; may be repeated")
    add("-s", "--setup", action="append", default=[], help="run it before the statements; may be repeated")
    add("--command", action="append", type=_command, default=[], help="time 'PROGRAM ARGS'; may be repeated")

    add = parser.add_argument_group("both sides (default: as the project declares)").add_argument
    add("--python", type=version, metavar="X.Y", help="the interpreter")
    add("--with", action="append", type=requirement, default=[], metavar="REQ", help="install this too")
    add("--group", action="append", default=[], help="install this dependency group")
    add("--extra", action="append", default=[], help="install this extra of the project")
    add("--as-of", type=_date, metavar="DATE", help="install no package that was released later")
    add("--pytest-args", type=_words, default=[], metavar="ARGS", help="for pytest, such as '-m slow'")
    add("--repo", type=_folder, metavar="PATH", help="the project's checkout, if the suite lies elsewhere")
    add("--env-dir", type=Path, metavar="FOLDER", help="where environments and builds are kept")
    add("-E", "--environment", metavar="SPEC", help="asv's environment (default: the first that works)")
    add("-m", "--machine", metavar="NAME", help="the name that results are stored under")


def load_project(args: argparse.Namespace) -> "Project":
    from ..jobs.opening import open_project
    from ..projects.settings import Choices

    if sum(map(bool, [args.config, args.pytest, args.statement or args.command])) > 1:
        raise UsageError(
            "the cases come from --config, from --pytest, or from -c and --command: give one of these"
        )
    if args.setup and not args.statement:
        raise UsageError("-s sets a statement up, and none is given with -c")
    if args.python and args.environment:
        raise UsageError("-E names the interpreter too, so --python does not go with it")
    return open_project(
        Choices(
            config=args.config,
            pytest=args.pytest,
            statements=tuple(args.statement),
            setup=tuple(args.setup),
            commands=tuple(args.command),
            repo=args.repo,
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
    )


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(f"{text!r} cannot be split into words: {error}") from None


def _command(text: str) -> str:
    if not (words := _words(text)):
        raise argparse.ArgumentTypeError("a command must name a program")
    if {"|", "||", "&&", ";", "<", ">", ">>"} & set(text.split()) & set(words):
        raise argparse.ArgumentTypeError(f"no shell runs {text!r}; for one, begin with `sh -c`")
    return text


def _date(text: str) -> date:
    try:
        return date.fromisoformat(text.strip())
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a date, such as 2025-06-30") from None


def _folder(text: str) -> Path:
    if not Path(text).is_dir():
        raise argparse.ArgumentTypeError(f"{text} is not a folder")
    return Path(text).resolve()
