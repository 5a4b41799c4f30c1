"""Find the functions that a change in one case's time went to, by profiling both sides in alternation.

Exits 0 with an answer, 2 on a usage or set-up error, and 3 when the case fails or is skipped.
"""

import argparse
import contextlib

from ..files import write_output
from ..terminal import say
from ._options import add_measuring_options, add_side_options, load_project, output_file, variants_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_side_options(parser)
    add_measuring_options(parser, needs_case=True, judges=False)
    parser.add_argument("--json", type=output_file, metavar="FILE", help="also write the functions as JSON")
    parser.add_argument("--html", type=output_file, metavar="FILE", help="also write a flame graph")


def run(args: argparse.Namespace) -> int:
    from ..jobs.explain import NotExplained, explain
    from ..jobs.options import Options
    from ..report.explanation import as_json, print_explanation
    from ..report.flame_graph import flame_graph
    from ..verdict.comparison import EXIT_NOT_MEASURED

    project = load_project(args)
    base, head = variants_of(args)
    options = Options(budget=args.budget, attributes=dict(args.attribute), cpus=args.cpu_affinity)
    try:
        explanation = explain(project, base, head, args.bench, options)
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
