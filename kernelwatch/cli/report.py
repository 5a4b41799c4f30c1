"""Join the files that `compare --shard K/N --json FILE` wrote into one table and one exit status."""

import argparse
from pathlib import Path

from ._output import add_output_options, print_verdicts, write_documents


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE", help="one for each shard")
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    from ..jobs.join import join

    comparison = join(args.files)
    comparison.fails_on = args.fail_on
    print_verdicts(comparison, args)
    write_documents(comparison, args)
    return comparison.exit_code
