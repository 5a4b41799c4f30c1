"""Find the commit between GOOD and BAD that made a case slower, faster or fail.

Commits that do not build are skipped. Exits 0 when the change is confirmed at the commit found, 1 when
there is no such change, and 2 on a usage or set-up error.
"""

import argparse

from ..terminal import tell
from ._options import add_measuring_options, check_case_is_named, options_of
from ._project import add_project_options, load_project

EXIT_NOT_FOUND = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("good", metavar="GOOD", help="a commit from before the change")
    parser.add_argument("bad", metavar="BAD", help="a later commit that shows it")
    add_project_options(parser)
    add_measuring_options(parser)


def run(args: argparse.Namespace) -> int:
    from ..jobs.bisect import Search

    check_case_is_named(args)
    project = load_project(args)
    return 0 if Search(project, options_of(args, project), tell).run(args.good, args.bad) else EXIT_NOT_FOUND
