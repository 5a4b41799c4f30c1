"""Judge whether HEAD is slower or faster than BASE, by timing both in alternation.

Exits 0 with no confirmed regression, 1 with one, 2 on a usage or set-up error, and 3 when a case failed or
was lost, or nothing was measured.
"""

import argparse
from pathlib import Path

from ..errors import UsageError
from ..files import write_atomically
from ._paired import add_measuring_options, load_project, output_file, warn_of_uncommitted_edits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", metavar="BASE", help="the commit to compare against")
    parser.add_argument("head", metavar="HEAD", help="the commit to judge")
    add_measuring_options(parser)
    parser.add_argument("--fresh", action="store_true", help="measure again, replacing stored pairs")
    parser.add_argument("--only-changed", action="store_true", help="list only changes and failures")
    parser.add_argument("--json", type=output_file, metavar="FILE", help="also write the result as JSON")
    parser.add_argument("--markdown", type=output_file, metavar="FILE", help="...or for a pull request")


def run(args: argparse.Namespace) -> int:
    from ..comparison import compare_commits
    from ..report import as_json, as_markdown, print_comparison

    project = load_project(args)
    warn_of_uncommitted_edits(project)
    comparison = compare_commits(
        project, args.base, args.head, args.bench, args.threshold, args.budget, args.fresh
    )
    print_comparison(comparison, only_changed=args.only_changed)
    if args.json:
        _write(args.json, as_json(comparison))
    if args.markdown:
        _write(args.markdown, as_markdown(comparison))
    return comparison.exit_code


def _write(path: Path, text: str) -> None:
    try:
        if path.exists() and not path.is_file():  # a pipe or a device is written to, not replaced
            path.write_text(text, encoding="utf-8")
        else:
            write_atomically(path, text)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror}. The pairs are stored.") from None
