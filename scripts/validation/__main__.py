"""Compare scratch commits many times, with kernelwatch and with `asv continuous`, and count the verdicts.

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
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from .scratch import Scratch

TOOLS = ("kernelwatch", "asv")
LOADS = ("quiet", "busy")
PATTERNS = {"unchanged": r", 3\)", "slowed": r", [35]\)|bias.*, 10\)"}


class Run(NamedTuple):
    tool: str
    load: str
    head: str
    seconds: float
    verdicts: dict[str, str]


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


def share(outcomes: list[bool]) -> str:
    return f"{sum(outcomes)} of {len(outcomes)}" if outcomes else ""


def case_row(head: str, verdict: str, is_counted: Callable[[str], bool]) -> Callable[[list[Run]], str]:
    def cell(runs: list[Run]) -> str:
        cases = [case for run in runs if run.head == head for case in run.verdicts.items()]
        return share([found == verdict for name, found in cases if is_counted(name)])

    return cell


def found_row(percent: int, is_bias: bool) -> Callable[[list[Run]], str]:
    return case_row(
        "slowed", "slower", lambda name: name.endswith(f" {percent})") and is_bias == ("bias" in name)
    )


def flagged_runs(runs: list[Run]) -> str:
    unchanged = [set(run.verdicts.values()) for run in runs if run.head == "unchanged"]
    return share([bool(verdicts & {"slower", "faster"}) for verdicts in unchanged])


def seconds_per_case(runs: list[Run]) -> str:
    return f"{statistics.fmean(run.seconds / len(run.verdicts) for run in runs):.1f}" if runs else ""


ROWS = {
    "Unchanged: runs that flag anything": flagged_runs,
    "Unchanged: cases called `same`": case_row("unchanged", "same", lambda name: True),
    **{f"{p}% found: one thread, or compute-bound": found_row(p, False) for p in (5, 3)},
    **{f"{p}% found: two-thread bias": found_row(p, True) for p in (10, 5, 3)},
    "Slowdowns called `faster`": case_row("slowed", "faster", lambda name: True),
    "Seconds a case": seconds_per_case,
}


def print_table(runs: list[Run]) -> None:
    columns = list(itertools.product(TOOLS, LOADS))
    print("| |", " | ".join(f"{tool}, {load}" for tool, load in columns), "|")
    print("|---" * (1 + len(columns)) + "|")
    for title, cell in ROWS.items():
        cells = (cell([run for run in runs if (run.tool, run.load) == column]) for column in columns)
        print(f"| {title} |", " | ".join(cells), "|")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.validation", description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".asv/validation"), help="(default: %(default)s)")
    parser.add_argument("--runs", type=int, default=20, help="of each kind; 0 only prints (default: 20)")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no run after this long")
    parser.add_argument("--budget", type=float, help="kernelwatch's, for each run (default: its own)")
    parser.add_argument("--tool", choices=TOOLS, nargs="+", default=TOOLS)
    parser.add_argument("--load", choices=LOADS, nargs="+", default=LOADS)
    parser.add_argument("--head", choices=list(PATTERNS), nargs="+", default=list(PATTERNS))
    args = parser.parse_args()

    scratch = Scratch(args.folder.absolute())
    log = args.folder / "runs.jsonl"
    log.touch()
    runs = [Run(**json.loads(line)) for line in log.read_text().splitlines()]
    stop = time.monotonic() + args.seconds
    for count, tool, load, head in itertools.product(range(args.runs), args.tool, args.load, args.head):
        if sum(run[:3] == (tool, load, head) for run in runs) > count or time.monotonic() > stop:
            continue
        start = time.monotonic()
        with under(load):
            if tool == "asv":
                verdicts = scratch.asv_continuous(head, PATTERNS[head])
            else:
                verdicts = scratch.kernelwatch(head, PATTERNS[head], args.budget)
        runs.append(Run(tool, load, head, time.monotonic() - start, verdicts))
        with log.open("a") as file:
            print(json.dumps(runs[-1]._asdict()), file=file)
    print_table(runs)


if __name__ == "__main__":
    main()
