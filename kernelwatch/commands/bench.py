"""Time the installed build, beside its peers and this machine's limits.

Needs no git. Exits 3 if a case failed or none was measured.
"""

import argparse
import json
import math
import os
from pathlib import Path

from ..errors import UsageError

EXIT_NOT_MEASURED = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-b", "--bench", action="append", metavar="REGEX", help="only cases that match")
    parser.add_argument("--peers", action="store_true", help="also time NumPy, PyTorch, TensorFlow and CuPy")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the results there too")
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
    from contextlib import nullcontext

    from rich.console import Console

    from ..bench.contest import Contest
    from ..bench.run import installed_target, measure, new_run
    from ..bench.table import print_run
    from ..files import write_atomically
    from ..project import Project
    from ..project.machine import hardware, usable_cpus
    from ..store.bench import save_bench

    threads = usable_cpus() if args.threads is None else args.threads
    if not 1 <= threads <= usable_cpus():
        raise UsageError(f"--threads is {threads}, but this process may use from 1 to {usable_cpus()} CPUs")
    if not 0 <= args.seconds < math.inf:
        raise UsageError(f"--seconds is {args.seconds}, but it must be a finite number from 0 up")
    if args.json and (args.json.is_dir() or not args.json.absolute().parent.is_dir()):
        raise UsageError(f"--json {args.json} is not a file in an existing folder")
    project = Project.load(machine=args.machine) if args.store else None
    results = new_run(project.machine.details if project else hardware(), threads)

    with (
        project.lock() if project else nullcontext(),
        installed_target(args.suite, threads) as target,
        Contest(target, args.seconds, args.peers) as contest,
    ):
        try:
            measure(results, contest, args.bench, Console(stderr=True))
        finally:
            if results.cases:
                if project:
                    save_bench(project.results_dir, project.machine, results)
                if args.json:
                    write_atomically(args.json, json.dumps(results.to_json(), indent=1))
                print_run(results, contest.missing_peers, Console())
    statuses = {case.status for case in results.cases}
    return 0 if "ok" in statuses and "failed" not in statuses else EXIT_NOT_MEASURED
