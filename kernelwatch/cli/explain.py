"""Find the functions that a change in one case's time went to, by profiling both sides in alternation.

Exits 0 with an answer, 2 on a usage or set-up error, and 3 when the case fails or is skipped.
"""

import argparse
import contextlib

from ..files import write_output
from ..terminal import say
from ._options import add_measuring_options, add_side_options, check_case_is_named, output_file, requests_of
from ._project import add_project_options, load_project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_side_options(parser)
    add_project_options(parser)
    add_measuring_options(parser, judges=False)
    parser.add_argument("--json", type=output_file, metavar="FILE", help="also write the functions as JSON")
    parser.add_argument("--html", type=output_file, metavar="FILE", help="also write a flame graph")


def run(args: argparse.Namespace) -> int:
    from ..jobs.explain import explain
    from ..jobs.options import Options
    from ..jobs.profiling import NotExplained
    from ..report.explanation import as_json, print_explanation
    from ..report.flame_graph import flame_graph
    from ..verdict.comparison import EXIT_NOT_MEASURED

    check_case_is_named(args)
    project = load_project(args)
    base, head = requests_of(args, project)
    options = Options(budget=args.budget, attributes=dict(args.attribute), cpus=args.cpu_affinity)
    try:
        explanation = explain(project, base, head, args.bench or [""], options)
    except NotExplained as error:
        say(f"The case is not explained: {error}")
        return EXIT_NOT_MEASURED
    with contextlib.suppress(OSError):
        print_explanation(explanation)
    if args.json:
        write_output(args.json, as_json(explanation))
    if args.html:
        write_output(args.html, flame_graph(explanation))
    return 0
