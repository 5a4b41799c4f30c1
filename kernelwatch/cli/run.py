"""Measure commits, each beside an earlier one, and add them to the project's history.

Exits 0 even after a regression, 2 on a usage or set-up error, and 3 when a case or a build failed.
"""

import argparse
from dataclasses import replace

from ._options import add_measuring_options, count_from_one, count_from_zero, options_of
from ._project import add_project_options, choices_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "range",
        nargs="?",
        metavar="RANGE",
        help="OLD..NEW, COMMIT^! for one, COMMIT with its ancestors, NEW, ALL or TAGS (default: the tip)",
    )
    add_project_options(parser, is_for_history=True)
    add_measuring_options(parser, takes_threshold=False)
    parser.add_argument("--steps", type=count_from_one, metavar="N", help="only so many, evenly spread")
    parser.add_argument("--skip-existing", action="store_true", help="leave out the cases that have results")
    parser.add_argument(
        "--explain", type=count_from_zero, metavar="N", help="profile so many regressions, and gains"
    )


def run(args: argparse.Namespace) -> int:
    from ..asv_adapter.result_files import show_values
    from ..jobs import run as running
    from ..jobs.opening import open_suites
    from ..jobs.options import Request
    from ..terminal import say
    from ..verdict.comparison import EXIT_NOT_MEASURED

    project, *others = open_suites(replace(choices_of(args), pair_budget=args.budget))
    skips = args.skip_existing
    request = Request(args.range, steps=args.steps, skips_successful=skips, skips_failed=skips)
    options = replace(options_of(args, project), budget=None, tries_all=True)
    show_values()
    has_failures = running.run(project, request, options, others)
    say(f"The results are in {project.results_dir}. `kernelwatch publish` makes their site.")
    return EXIT_NOT_MEASURED if has_failures else 0
