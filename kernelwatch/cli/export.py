"""Write results as CSV, Google Benchmark JSON or TensorFlow BenchmarkEntries.

They come from the project's stored results, or from a file that `kernelwatch bench --json` wrote.
"""

import argparse
import sys
from pathlib import Path

from ..errors import UsageError
from ._options import output_file

_FORMAT_OF_SUFFIX = {".csv": "csv", ".json": "google-benchmark", ".pb": "benchmark-entries"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "commits",
        nargs="*",
        metavar="COMMIT",
        help="a commit, or for CSV several or OLD..NEW (default: HEAD, or its nearest measured ancestor)",
    )
    parser.add_argument("--all", action="store_true", help="every stored result")
    parser.add_argument("--from-bench", type=Path, metavar="FILE", help="the JSON of `kernelwatch bench`")
    parser.add_argument(
        "-f",
        "--format",
        choices=list(_FORMAT_OF_SUFFIX.values()),
        help="default: google-benchmark for an output ending in .json, benchmark-entries for .pb, else csv",
    )
    parser.add_argument("-o", "--output", type=output_file, metavar="FILE", help="default: standard output")
    parser.add_argument("-b", "--bench", action="append", metavar="REGEX", help="only cases that match")
    parser.add_argument("-m", "--machine", metavar="NAME", help="only this machine's results")
    parser.add_argument("-E", "--environment", metavar="NAME", help="only this environment's results")
    parser.add_argument(
        "--config", type=Path, metavar="FILE", help="asv's configuration (default: the suite that is found)"
    )


def run(args: argparse.Namespace) -> int:
    from ..export.bench_json import read_bench_json
    from ..jobs import export
    from ..jobs.opening import open_history
    from ..projects.settings import Choices

    chosen = args.format or _FORMAT_OF_SUFFIX.get(args.output and args.output.suffix.lower(), "csv")
    if chosen == "benchmark-entries" and not args.output and sys.stdout.isatty():
        raise UsageError("BenchmarkEntries is binary: pass --output, or redirect the output")
    if sum(map(bool, (args.commits, args.all, args.from_bench))) > 1:
        raise UsageError("pass only one of COMMIT, --all and --from-bench")
    if args.from_bench:
        if args.machine or args.environment or args.config:
            raise UsageError("--machine, --environment and --config are for stored results, not --from-bench")
        if args.output and args.output.resolve() == args.from_bench.resolve():
            raise UsageError(f"--output would overwrite the input, {args.from_bench}")
        runs = [read_bench_json(args.from_bench)]
    else:
        project = open_history(Choices(args.config))
        if args.output and args.output.resolve().is_relative_to(project.results_dir.resolve()):
            raise UsageError(
                f"--output is inside {project.results_dir}, where it could be taken for a result"
            )
        stored = export.StoredRuns(project, args.machine, args.environment)
        runs = (
            stored.of(args.commits) if args.commits else stored.everything() if args.all else stored.newest()
        )
    export.export(runs, args.bench or [""], chosen, args.output)
    return 0
