"""Judge whether HEAD, or the working tree, is slower or faster than BASE, by timing both in alternation.

Exits 0 with no confirmed regression, 1 with one, 2 on a usage or set-up error, and 3 when a case failed, was
lost or could not be judged, or nothing was measured.
"""

import argparse

from ._options import (
    add_measuring_options,
    add_side_options,
    count_from_zero,
    options_of,
    output_folder,
    requests_of,
    shard,
)
from ._output import add_output_options, show
from ._project import add_project_options, load_project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_side_options(parser)
    add_project_options(parser)
    add_measuring_options(parser)
    parser.add_argument("--shard", type=shard, metavar="K/N", help="only the Kth of N shares of the cases")
    parser.add_argument("--fresh", action="store_true", help="measure again, replacing stored pairs")
    add_output_options(parser)
    parser.add_argument(
        "--explain", type=count_from_zero, metavar="N", help="profile so many regressions (default: 3)"
    )
    causes = parser.add_mutually_exclusive_group()
    causes.add_argument("--no-explain", action="store_true", help="do not profile the largest regressions")
    causes.add_argument(
        "--flame-graphs", type=output_folder, metavar="FOLDER", help="write one for each that is profiled"
    )


def run(args: argparse.Namespace) -> int:
    from ..jobs.compare import compare
    from ..jobs.pair_store import storing
    from ..report.flame_graph import write_flame_graphs

    project = load_project(args)
    base, head = requests_of(args, project)
    options = options_of(args, project, shard=args.shard, fresh=args.fresh, explains=not args.no_explain)
    comparison = compare(project, base, head, options)
    status = show(comparison, args)
    if args.flame_graphs:
        with storing("flame graphs"):
            write_flame_graphs(args.flame_graphs, comparison.explanations.values())
    return status
