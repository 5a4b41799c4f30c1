"""Write the site of the project's history."""

import argparse

from ._options import output_folder
from ._project import add_suite_options, suite_chosen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("range", nargs="?", metavar="RANGE", help="only these commits, as OLD..NEW")
    parser.add_argument(
        "-o",
        "--output",
        type=output_folder,
        metavar="FOLDER",
        help="empty, or an earlier site (default: asv's html_dir, or else benchmark-site)",
    )
    add_suite_options(parser)


def run(args: argparse.Namespace) -> int:
    from ..jobs.opening import open_history
    from ..jobs.publish import publish
    from ..terminal import tell

    project = open_history(suite_chosen(args))
    folder = args.output or project.html_dir
    publish(project, folder, args.range, "kernelwatch")
    tell(f"Open {folder / 'index.html'}")
    return 0
