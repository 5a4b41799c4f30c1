"""Write results as CSV, Google Benchmark JSON or TensorFlow BenchmarkEntries.

They come from the project's stored results, or from a file that `kernelwatch bench --json` wrote.
"""

import argparse
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..files import replacing
from ..terminal import printable
from ._options import output_file

if TYPE_CHECKING:
    from ..export.model import Run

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
        "--config", type=Path, metavar="FILE", help="asv's configuration (default: asv.conf.json)"
    )


def run(args: argparse.Namespace) -> int:
    chosen = args.format or _FORMAT_OF_SUFFIX.get(args.output and args.output.suffix.lower(), "csv")
    if chosen == "benchmark-entries" and not args.output and sys.stdout.isatty():
        raise UsageError("BenchmarkEntries is binary: pass --output, or redirect the output")
    if args.output and args.from_bench and args.output.resolve() == args.from_bench.resolve():
        raise UsageError(f"--output would overwrite the input, {args.from_bench}")
    _write(_encode(_matching(_read(args), args.bench or [""]), chosen), args.output)
    return 0


def _read(args: argparse.Namespace) -> list["Run"]:
    from ..asv_adapter.project import Project
    from ..export.bench_json import read_bench_json
    from ..export.stored import StoredRuns

    if sum(map(bool, (args.commits, args.all, args.from_bench))) > 1:
        raise UsageError("pass only one of COMMIT, --all and --from-bench")
    if args.from_bench:
        if args.machine or args.environment or args.config:
            raise UsageError("--machine, --environment and --config are for stored results, not --from-bench")
        return [read_bench_json(args.from_bench)]
    project = Project.load(args.config)
    if args.output and args.output.resolve().is_relative_to(project.results_dir.resolve()):
        raise UsageError(f"--output is inside {project.results_dir}, where it could be taken for a result")
    stored = StoredRuns(project, args.machine, args.environment)
    if args.commits:
        return stored.of(args.commits)
    return stored.everything() if args.all else stored.newest()


def _matching(runs: list["Run"], patterns: list[str]) -> list["Run"]:
    try:
        compiled = [re.compile(pattern) for pattern in patterns]
    except re.error as error:
        raise UsageError(f"{error.pattern!r} is not a regular expression: {error}") from None
    for each in runs:
        each.cases = [case for case in each.cases if any(pattern.search(case.name) for pattern in compiled)]
    if not any(each.cases for each in runs):
        raise UsageError("no case matches --bench" if any(patterns) else "these results hold no case")
    return [each for each in runs if each.cases]


def _encode(runs: list["Run"], chosen: str) -> bytes:
    from ..export import benchmark_entries, google_benchmark, spreadsheet
    from ..formatting import counted

    if chosen == "csv":
        return spreadsheet.encode(runs)
    only = _only_run(runs, chosen)
    if chosen == "benchmark-entries":
        return benchmark_entries.encode(only)
    if left_out := sum(not google_benchmark.has_place_for(case) for case in only.cases):
        if left_out == len(only.cases):
            raise UsageError("none of these cases was timed, and this format holds only times; try CSV")
        print(f"Left out {counted(left_out, 'case')} without a time; CSV has every case.", file=sys.stderr)
    return google_benchmark.encode(only)


def _only_run(runs: list["Run"], chosen: str) -> "Run":
    if len({each.commit for each in runs}) > 1:
        raise UsageError(f"a {chosen} file holds one commit; name one, or export CSV")
    for option in "machine", "environment":
        if len(names := sorted({getattr(each, option) for each in runs})) > 1:
            listed = printable(", ".join(names))
            raise UsageError(f"a {chosen} file holds one {option}; choose with --{option} from: {listed}")
    return runs[0]


def _write(content: bytes, path: Path | None) -> None:
    try:
        if path is None:
            with open(sys.stdout.fileno(), "wb", closefd=False) as stdout:
                stdout.write(content)
        elif path.exists() and not path.is_file():  # a pipe or a device is written to, not replaced
            path.write_bytes(content)
        else:
            with replacing(path) as draft:
                draft.write_bytes(content)
    except BrokenPipeError:
        pass  # the reader, such as `head`, has all that it wants
    except OSError as error:
        raise UsageError(f"cannot write {path or 'the output'}: {error.strerror}") from None
