"""The options that several commands share."""

import argparse
import contextlib
import math
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import UsageError
from ..files import with_whole_path
from ..model import PYTHON_VERSION, SIDES

if TYPE_CHECKING:
    from ..asv_adapter.project import Project
    from ..jobs.options import Options
    from ..jobs.sides import BuildRequest

_ATTRIBUTES: dict[str, Callable[[str], Any]] = {
    **dict.fromkeys(["timeout", "warmup_time", "sample_time"], float),
    **dict.fromkeys(["number", "repeat", "rounds", "min_run_count"], int),
}


def add_measuring_options(
    parser: argparse.ArgumentParser, *, judges: bool = True, takes_threshold: bool = True
) -> None:
    parser.add_argument(
        "-b",
        "--bench",
        action="append",
        type=_pattern,
        metavar="REGEX",
        help="only the cases whose name(params) matches; may be repeated",
    )
    usual = "570 s or 0.2 s a case, and more to confirm a slowdown" if judges else "30 s at most"
    parser.add_argument(
        "--budget",
        type=_seconds,
        metavar="SECONDS",
        help=f"time for measuring, builds and discovery aside (default: {usual})",
    )
    if judges and takes_threshold:
        parser.add_argument(
            "--threshold",
            type=_fraction,
            help="the smallest change that counts, as a fraction (default: 0.02)",
        )
    if judges:
        parser.add_argument(
            "--jobs",
            type=count_from_one,
            metavar="N",
            help="cores that take single-threaded cases side by side (default: up to 8 for a large suite)",
        )
    parser.add_argument(
        "-a",
        "--attribute",
        action="append",
        type=_attribute,
        default=[],
        metavar="NAME=VALUE",
        help=f"override the benchmarks' own {', '.join(_ATTRIBUTES)}",
    )
    parser.add_argument("--cpu-affinity", type=_cpus, metavar="CPUS", help="hold benchmarks to 0, 0,2 or 0-3")


def add_side_options(parser: argparse.ArgumentParser) -> None:
    """BASE, HEAD, and what else each side is given."""
    parser.add_argument(
        "base", nargs="?", metavar="BASE", help="(default: where HEAD left the default branch)"
    )
    parser.add_argument(
        "head", nargs="?", metavar="HEAD", help="the one to judge (default: the working tree)"
    )
    for side in SIDES:
        parser.add_argument(
            f"--{side}-with",
            action="append",
            type=requirement,
            default=[],
            metavar="REQ",
            help=f"give the {side} this requirement, as pip takes it; may be repeated",
        )
        parser.add_argument(
            f"--{side}-env",
            action="append",
            type=_variable,
            default=[],
            metavar="NAME=VALUE",
            help=f"build and run the {side} with this variable; may be repeated",
        )
        parser.add_argument(f"--{side}-python", type=version, metavar="X.Y", help=f"the {side}'s interpreter")


def options_of(args: argparse.Namespace, project: "Project", **more: Any) -> "Options":
    from ..jobs.options import Options
    from ..measure.finding.selection import Selection
    from ..verdict import DEFAULT_THRESHOLD

    settings = project.own and project.own.settings
    return Options(
        Selection(args.bench),
        vars(args).get("threshold") or (settings and settings.threshold) or DEFAULT_THRESHOLD,
        args.budget or (settings.budget if settings else None),
        jobs=args.jobs,
        attributes=dict(args.attribute),
        cpus=args.cpu_affinity,
        tries_all=False,
        **more,
    )


def check_case_is_named(args: argparse.Namespace) -> None:
    if not (args.bench or args.statement or args.command):
        raise UsageError("name the case with -b, or give one with -c or --command")


def requests_of(args: argparse.Namespace, project: "Project") -> list["BuildRequest"]:
    from ..jobs.opening import default_base
    from ..jobs.sides import BuildRequest

    given, is_empty = vars(args), project.own and project.own.is_empty
    if is_empty and args.base:
        raise UsageError("there are no commits to compare: this is not in a git project that pip can install")
    given = given | (
        dict.fromkeys(SIDES, "HEAD") if is_empty else {"base": args.base or default_base(project)}
    )
    requests = [
        BuildRequest(
            given[side], tuple(given[f"{side}_with"]), dict(given[f"{side}_env"]), given[f"{side}_python"]
        )
        for side in SIDES
    ]
    if is_empty and requests[0] == requests[1]:
        raise UsageError(
            "outside a project, give the sides a difference: --head-with, --head-python or --head-env"
        )
    return requests


def output_file(text: str) -> Path:
    """Refused now, not after minutes of measuring."""
    path = Path(text).absolute()
    if path.is_dir():
        raise argparse.ArgumentTypeError(f"{text} is a folder")
    if not path.parent.is_dir():
        raise argparse.ArgumentTypeError(f"the folder of {text} does not exist")
    return path


def output_folder(text: str) -> Path:
    path = Path(text).absolute()
    if not (nearest := next(each for each in [path, *path.parents] if each.exists())).is_dir():
        raise argparse.ArgumentTypeError(f"{nearest} is not a folder")
    return path


def shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise argparse.ArgumentTypeError(f"{text!r} is not K/N with K from 1 to N, such as 2/4")
    return int(found[1]), int(found[2])


def _pattern(text: str) -> str:
    try:
        return re.compile(text).pattern
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{text!r} is not a regular expression: {error}") from None


def _number_below(text: str, limit: float, expected: str, kind: Callable[[str], Any] = float) -> Any:
    with contextlib.suppress(ValueError):
        if 0 < kind(text) < limit:
            return kind(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not {expected}")


def _fraction(text: str) -> float:
    return _number_below(text, 1, "a fraction between 0 and 1, such as 0.02 for 2%")


def _seconds(text: str) -> float:
    return _number_below(text, math.inf, "a positive number of seconds")


def count_from_zero(text: str) -> int:
    return 0 if text.strip() == "0" else _number_below(text, math.inf, "a whole number from 0 up", int)


def count_from_one(text: str) -> int:
    return _number_below(text, math.inf, "a whole number from 1 up", int)


def _attribute(text: str) -> tuple[str, Any]:
    name, _, value = map(str.strip, text.partition("="))
    with contextlib.suppress(KeyError, ValueError):
        if 0 <= _ATTRIBUTES[name](value) < math.inf:
            return name, _ATTRIBUTES[name](value)
    raise argparse.ArgumentTypeError(f"{text!r} is not NAME=NUMBER with one of {', '.join(_ATTRIBUTES)}")


def _cpus(text: str) -> list[int]:
    spans = [re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", part.strip()) for part in text.split(",")]
    cpus = [cpu for span in filter(None, spans) for cpu in range(int(span[1]), int(span[2] or span[1]) + 1)]
    if not all(spans) or not cpus:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of CPUs, such as 0, 0,2 or 0-3")
    return cpus


def requirement(text: str) -> str:
    """pip runs in another folder, so a path is made absolute."""
    if not text.strip() or text.startswith("-"):
        raise argparse.ArgumentTypeError(f"{text!r} is not a requirement")
    return with_whole_path(text, Path.cwd())


def _variable(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name.isidentifier():
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return name, value


def version(text: str) -> str:
    if not re.fullmatch(PYTHON_VERSION, text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a version of Python, such as 3.12")
    return text
