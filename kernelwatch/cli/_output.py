"""How `compare` and `report` give their result."""

import argparse
import contextlib
from typing import TYPE_CHECKING

from ..files import write_output
from ._options import output_file

if TYPE_CHECKING:
    from ..verdict import Comparison


def add_output_options(parser: argparse.ArgumentParser) -> None:
    rows = parser.add_mutually_exclusive_group()
    rows.add_argument("--only-changed", action="store_true", help="list only changes and failures")
    rows.add_argument("--all", action="store_true", help="list every case, however many are unchanged")
    parser.add_argument("--json", type=output_file, metavar="FILE", help="also write the result as JSON")
    parser.add_argument("--markdown", type=output_file, metavar="FILE", help="...or for a pull request")


def show(comparison: "Comparison", args: argparse.Namespace) -> int:
    from ..report import as_json, as_markdown, print_comparison

    with contextlib.suppress(OSError):  # a terminal or a pipe that has gone changes no verdict
        print_comparison(comparison, only_changed=args.only_changed, folds=not args.all)
    if args.json:
        write_output(args.json, as_json(comparison))
    if args.markdown:
        write_output(args.markdown, as_markdown(comparison))
    return comparison.exit_code
