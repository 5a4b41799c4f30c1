"""Compare a build with itself, and say how small a change this machine can resolve in each case.

Exit codes are those of `compare`; nothing is stored.
"""

import argparse

from ._options import add_measuring_options, options_of
from ._project import add_project_options, load_project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("commit", nargs="?", default="HEAD", metavar="COMMIT", help="(default: HEAD)")
    add_project_options(parser)
    add_measuring_options(parser)


def run(args: argparse.Namespace) -> int:
    from ..jobs.selfcheck import selfcheck
    from ..report.selfcheck import print_selfcheck

    project = load_project(args)
    paired = selfcheck(project, args.commit, options_of(args, project))
    print_selfcheck(paired.comparison, [state.measurement for state in paired.states])
    return paired.comparison.exit_code
