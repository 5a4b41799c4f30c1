"""Compare scratch commits many times, with kernelwatch or with `asv continuous`, and count the verdicts.

Each finished run is appended to FOLDER/runs.jsonl, so the command can be stopped and started again.
"""

import argparse
import contextlib
import itertools
import json
import multiprocessing
import random
import statistics
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from .commits import commit, open_scratch
from .scratch import Scratch

TOOLS = ("kernelwatch", "asv")
LOADS = ("quiet", "busy")


class Experiment(NamedTuple):
    percent: int  # more work
    pattern: str
    threshold: float = 0.02
    budget: float | None = None


EXPERIMENTS = {
    "harmless": Experiment(0, "time_call"),
    "1%": Experiment(1, "short_call|one_thread", threshold=0.005, budget=3 * 4),
    "3%": Experiment(3, "bias_two_threads"),
}


class Run(NamedTuple):
    experiment: str
    tool: str
    load: str
    seconds: float
    verdicts: dict[str, str]
    groups: Sequence[str] = ()  # their verdicts
    other_costs: Sequence[str] = ()  # those that changed


def come_and_go() -> None:
    """Keep one core busy for up to two seconds, rest for as long, and so on."""
    parent = multiprocessing.parent_process()
    while parent and parent.is_alive():
        until = time.monotonic() + random.uniform(0.2, 2)
        while time.monotonic() < until:
            pass
        time.sleep(random.uniform(0.2, 2))


@contextlib.contextmanager
def under(load: str) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if load == "busy":
            process = multiprocessing.Process(target=come_and_go)
            process.start()
            stack.callback(process.kill)
        yield


def take_run(scratch: Scratch, number: int, name: str, tool: str, load: str) -> Run:
    percent, pattern, threshold, budget = EXPERIMENTS[name]
    base, head = commit(scratch, number), commit(scratch, number + 1, percent)
    if tool == "kernelwatch":
        scratch.build(base, head)
    start = time.monotonic()
    with under(load):
        if tool == "asv":
            verdicts = scratch.asv_continuous(base, head, pattern, threshold)
        else:
            options = "-b", pattern, f"--threshold={threshold}", *([f"--budget={budget}"] if budget else [])
            verdicts = {case["name"]: case["verdict"] for case in scratch.kernelwatch(base, head, *options)}
    run = Run(name, tool, load, time.monotonic() - start, verdicts)
    if tool == "asv":
        return run
    return run._replace(
        groups=[group["verdict"] for group in scratch.groups()], other_costs=scratch.other_costs()
    )


def print_table(runs: list[Run]) -> None:
    print(
        "| Commits | Tool | Machine | Runs that flag anything | Cases | Seconds a run |",
        "|---" * 6 + "|",
        sep="\n",
    )
    for key in itertools.product(EXPERIMENTS, TOOLS, LOADS):
        if alike := [run for run in runs if run[:3] == key]:
            flagged = sum(
                bool({"slower", "faster"} & {*run.verdicts.values(), *run.groups} or run.other_costs)
                for run in alike
            )
            counts = Counter(verdict for run in alike for verdict in run.verdicts.values())
            cases = ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())
            seconds = statistics.fmean(run.seconds for run in alike)
            print(f"| {' | '.join(key)} | {flagged} of {len(alike)} | {cases} | {seconds:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.validation", description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".asv/validation"), help="(default: %(default)s)")
    parser.add_argument("--runs", type=int, default=20, help="of each kind; 0 only prints (default: 20)")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no run after this long")
    parser.add_argument("--experiment", choices=list(EXPERIMENTS), nargs="+", default=list(EXPERIMENTS))
    parser.add_argument("--tool", choices=TOOLS, nargs="+", default=TOOLS[:1])
    parser.add_argument("--load", choices=LOADS, nargs="+", default=LOADS)
    args = parser.parse_args()

    scratch = open_scratch(args.folder.absolute())
    log = args.folder / "runs.jsonl"
    log.touch()
    runs = [Run(**json.loads(line)) for line in log.read_text().splitlines()]
    stop = time.monotonic() + args.seconds
    for count, name, tool, load in itertools.product(range(args.runs), args.experiment, args.tool, args.load):
        if sum(run[:3] == (name, tool, load) for run in runs) <= count and time.monotonic() < stop:
            runs.append(take_run(scratch, len(LOADS) * count + LOADS.index(load), name, tool, load))
            with log.open("a") as file:
                print(json.dumps(runs[-1]._asdict()), file=file)
    print_table(runs)


if __name__ == "__main__":
    main()
