"""The `kernelwatch` command. Each public module here is a subcommand, with `add_arguments` and `run`."""

import argparse
import importlib
import pkgutil
import sys
from collections.abc import Sequence

from ..jobs.guard import exit_status


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kernelwatch",
        description="Time benchmarks, and judge whether a change made them slower, and why.",
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(__path__):
        if found.name.startswith("_"):
            continue
        command = importlib.import_module(f"{__name__}.{found.name}")
        description = command.__doc__ or ""
        subparser = subparsers.add_parser(
            found.name, help=description.partition("\n")[0], description=description
        )
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    return parser


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """argparse would take pytest's `-m slow` for an option of ours."""
    words = iter(argv)
    return build_parser().parse_args(
        [f"{each}={next(words, '')}" if each == "--pytest-args" else each for each in words]
    )


def main(argv: Sequence[str] | None = None) -> int:
    args = parse(sys.argv[1:] if argv is None else argv)
    return exit_status(lambda: args.run(args))
