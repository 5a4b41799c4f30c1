"""Judge whether HEAD, or the working tree, is slower or faster than BASE, by timing both in alternation.

Exits 0 with no confirmed regression, 1 with one, 2 on a usage or set-up error, and 3 when a case failed, was
lost or could not be judged, or nothing was measured.
"""

import argparse

from ._options import add_measuring_options, add_side_options, load_project, options_of, shard, variants_of
from ._output import add_output_options, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_side_options(parser)
    add_measuring_options(parser)
    parser.add_argument("--shard", type=shard, metavar="K/N", help="only the Kth of N shares of the cases")
    parser.add_argument("--fresh", action="store_true", help="measure again, replacing stored pairs")
    add_output_options(parser)


def run(args: argparse.Namespace) -> int:
    from ..jobs.compare import compare

    project = load_project(args)
    base, head = variants_of(args)
    return show(
        compare(project, base, head, options_of(args, project, shard=args.shard, fresh=args.fresh)), args
    )
