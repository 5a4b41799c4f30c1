"""Judge whether HEAD, or the working tree, is slower or faster than BASE, by timing both in alternation.

Exits 0 with no confirmed regression, 1 with one, 2 on a usage or set-up error, and 3 when a case failed, was
lost or could not be judged, or nothing was measured.
"""

import argparse
import functools
from typing import TYPE_CHECKING

from ..errors import CannotRun, lacks_a_package
from ..terminal import say
from ._options import (
    add_measuring_options,
    add_side_options,
    count_from_zero,
    options_of,
    output_folder,
    requests_of,
    shard,
)
from ._output import add_output_options, print_verdicts, write_documents
from ._project import add_project_options, load_project

if TYPE_CHECKING:
    from ..verdict import Comparison


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_side_options(parser)
    add_project_options(parser)
    add_measuring_options(parser)
    parser.add_argument("--shard", type=shard, metavar="K/N", help="only the Kth of N shares of the cases")
    parser.add_argument("--fresh", action="store_true", help="measure again, replacing stored pairs")
    add_output_options(parser)
    parser.add_argument(
        "--explain",
        type=count_from_zero,
        metavar="N",
        help="profile so many regressions, and gains (default: 3)",
    )
    causes = parser.add_mutually_exclusive_group()
    causes.add_argument("--no-explain", action="store_true", help="do not profile the largest changes")
    causes.add_argument(
        "--flame-graphs", type=output_folder, metavar="FOLDER", help="write one for each that is profiled"
    )


def run(args: argparse.Namespace) -> int:
    from ..jobs.pair_store import storing
    from ..report.flame_graph import write_flame_graphs

    comparison = _compare_with_second_try(args)
    write_documents(comparison, args)
    if args.flame_graphs:
        with storing("flame graphs"):
            write_flame_graphs(args.flame_graphs, comparison.explanations.values())
    return comparison.exit_code


def _compare_with_second_try(args: argparse.Namespace) -> "Comparison":
    """An old checkout whose base cannot run its suite gets a second try, with the packages of its day."""
    from ..building.build import BuildFailed
    from ..jobs.compare import Display, compare
    from ..jobs.opening import day_of_old_checkout
    from ..report.table import print_causes

    project = load_project(args)
    base, head = requests_of(args, project)
    options = options_of(
        args, project, shard=args.shard, fresh=args.fresh, explains=not args.no_explain, fails_on=args.fail_on
    )
    display = Display(functools.partial(print_verdicts, args=args), print_causes)
    day = None if args.as_of or args.statement or args.command else day_of_old_checkout(project)
    try:
        comparison = compare(project, base, head, options, display)
        is_for_a_package = any(lacks_a_package(each.reason) for each in comparison.judgements)
        if not day or is_for_a_package or not comparison.has_only_failures:
            return comparison
    except CannotRun as error:
        is_of_the_head = isinstance(error, BuildFailed) and error.source.label != project.repository.resolve(
            base.revision or "HEAD"
        )
        if not day or is_of_the_head or lacks_a_package(str(error)):
            raise
        say(str(error))
    say(f"\nNothing runs with today's packages. Trying those of the checkout's day (--as-of {day}).")
    args.as_of = day
    return _compare_with_second_try(args)
