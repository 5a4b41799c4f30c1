"""Compare a build with itself, and say how small a change this machine can resolve in each case.

Exit codes are those of `compare`; nothing is stored.
"""

import argparse

from ._paired import add_measuring_options, load_project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("commit", nargs="?", default="HEAD", metavar="COMMIT", help="(default: HEAD)")
    add_measuring_options(parser)


def run(args: argparse.Namespace) -> int:
    from ..comparison import compare_commits
    from ..report import print_selfcheck

    project = load_project(args)
    comparison = compare_commits(project, args.commit, args.commit, args.bench, args.threshold, args.budget)
    print_selfcheck(comparison)
    return comparison.exit_code
