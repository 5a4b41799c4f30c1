"""How `compare` and `report` give their result."""

import argparse
import contextlib
from typing import TYPE_CHECKING

from ..files import write_output
from ._options import output_file

if TYPE_CHECKING:
    from ..verdict import Comparison

_KINDS = ("memory", "import", "first-call")


def add_output_options(parser: argparse.ArgumentParser) -> None:
    rows = parser.add_mutually_exclusive_group()
    rows.add_argument("--only-changed", action="store_true", help="list only changes and failures")
    rows.add_argument("--all", action="store_true", help="list every case, however many are unchanged")
    parser.add_argument(
        "--fail-on",
        action="extend",
        type=_kinds,
        default=[],
        metavar="KIND",
        help=f"a regression of this kind also gives status 1: {', '.join(_KINDS)}; may be repeated",
    )
    parser.add_argument("--json", type=output_file, metavar="FILE", help="also write the result as JSON")
    parser.add_argument("--markdown", type=output_file, metavar="FILE", help="...or for a pull request")


def print_verdicts(comparison: "Comparison", args: argparse.Namespace) -> None:
    from ..report import print_comparison

    with contextlib.suppress(OSError):  # a terminal or a pipe that has gone changes no verdict
        print_comparison(comparison, only_changed=args.only_changed, folds=not args.all)


def write_documents(comparison: "Comparison", args: argparse.Namespace) -> None:
    from ..report import as_json, as_markdown

    if args.json:
        write_output(args.json, as_json(comparison))
    if args.markdown:
        write_output(args.markdown, as_markdown(comparison))


def _kinds(text: str) -> list[str]:
    kinds = [each.strip() for each in text.split(",")]
    if unknown := [each for each in kinds if each not in _KINDS]:
        raise argparse.ArgumentTypeError(f"{unknown[0]!r} is not one of {', '.join(_KINDS)}")
    return kinds
