"""The options that `compare`, `selfcheck` and `bisect` share."""

import argparse
import math
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ..terminal import printable

if TYPE_CHECKING:
    from ..project import Project


def add_measuring_options(parser: argparse.ArgumentParser, *, needs_case: bool = False) -> None:
    parser.add_argument(
        "-b",
        "--bench",
        action="append",
        type=_pattern,
        required=needs_case,
        metavar="REGEX",
        help="only the cases whose name(params) matches; may be repeated",
    )
    parser.add_argument(
        "--threshold",
        type=_fraction,
        default=0.02,
        help="the smallest change that counts, as a fraction (default: %(default)s)",
    )
    parser.add_argument(
        "--budget",
        type=_seconds,
        metavar="SECONDS",
        help="time for a comparison, builds aside (default: about 15 s a case, and 13 minutes at most)",
    )
    parser.add_argument("--config", metavar="FILE", help="asv's configuration (default: asv.conf.json)")
    parser.add_argument("-E", "--environment", metavar="SPEC", help="asv's environment (default: the first)")
    parser.add_argument("-m", "--machine", metavar="NAME", help="the name that results are stored under")


def load_project(args: argparse.Namespace) -> "Project":
    from ..project import Project

    return Project.load(args.config, args.environment, args.machine)


def warn_of_uncommitted_edits(project: "Project") -> None:
    if files := project.uncommitted_files():
        names = printable(", ".join(files[:3])) + (", …" if len(files) > 3 else "")
        print(f"Only commits are measured; uncommitted edits are ignored: {names}", file=sys.stderr)


def output_file(text: str) -> Path:
    """Refused now, not after minutes of measuring."""
    path = Path(text).absolute()
    if path.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is a folder")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"the folder of {text} does not exist")
    return path


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def _number_below(text: str, limit: float, expected: str) -> float:
    try:
        if 0 < float(text) < limit:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not {expected}")


def _fraction(text: str) -> float:
    return _number_below(text, 1, "a fraction between 0 and 1, such as 0.02 for 2%")


def _seconds(text: str) -> float:
    return _number_below(text, math.inf, "a positive number of seconds")
