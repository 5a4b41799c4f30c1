"""Time the installed build, beside its peers and this machine's limits.

Needs no git. Exits 3 if a case failed or none was measured.
"""

import argparse
import contextlib
import math
import os
import sys
from pathlib import Path

from ..errors import UsageError
from ._options import output_file


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-b", "--bench", action="append", metavar="REGEX", help="only cases that match")
    parser.add_argument("--peers", action="store_true", help="also time the libraries that cases name")
    parser.add_argument("--json", type=output_file, metavar="FILE", help="write the results there too")
    parser.add_argument("--store", action="store_true", help="keep peers and limits in the project's results")
    parser.add_argument("--machine", help="the name to store under (default: this machine's)")
    parser.add_argument(
        "--suite", type=Path, metavar="FOLDER", help="another asv suite than the built-in one"
    )
    parser.add_argument(
        "--threads",
        type=int,
        default=os.environ.get("KERNELS_NUM_THREADS") or None,
        help="for every contender (default: $KERNELS_NUM_THREADS, or the CPUs that this process may use)",
    )
    parser.add_argument(
        "--seconds", type=float, default=0.5, help="sampling time for each case and contender (default: 0.5)"
    )


def run(args: argparse.Namespace) -> int:
    import msgspec
    from rich.console import Console

    from ..asv_adapter.machine import hardware
    from ..asv_adapter.project import Project
    from ..files import write_output
    from ..jobs.bench import Bench
    from ..jobs.pair_store import storing
    from ..measure.finding.selection import Selection
    from ..quotas import usable_cpus
    from ..report.bench import print_run
    from ..store.bench import save_bench
    from ..verdict import EXIT_NOT_MEASURED

    threads = usable_cpus() if args.threads is None else args.threads
    if not 1 <= threads <= usable_cpus():
        raise UsageError(f"--threads is {threads}, but this process may use from 1 to {usable_cpus()} CPUs")
    if not 0 <= args.seconds < math.inf:
        raise UsageError(f"--seconds is {args.seconds}, but it must be a finite number from 0 up")
    project = Project.load(machine=args.machine) if args.store else None
    bench = Bench(args.suite, project.machine.details if project else hardware(), threads)
    with project.lock() if project else contextlib.nullcontext():
        try:
            interruption = bench.measure(Selection(args.bench), args.seconds, with_peers=args.peers)
        finally:
            if bench.run.cases:
                if project:
                    with storing("run"):
                        save_bench(project.results_dir, project.machine, bench.run)
                print_run(bench.run, bench.missing_peers, Console(width=None if sys.stdout.isatty() else 200))
                if args.json:
                    write_output(args.json, msgspec.json.format(msgspec.json.encode(bench.run), indent=1))
    statuses = {case.status for case in bench.run.cases}
    if interruption:
        return 128 + interruption
    return 0 if "ok" in statuses and "failed" not in statuses else EXIT_NOT_MEASURED
