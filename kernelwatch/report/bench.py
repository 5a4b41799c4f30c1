"""Prints a `kernelwatch bench` run."""

import itertools
from collections import Counter

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ..formatting import counted, factor_text, number_text, share_text, value_text
from ..store.bench import BenchRun, CaseResult, PeerResult
from ..terminal import printable


def print_run(run: BenchRun, missing_peers: dict[str, str], console: Console) -> None:
    def say(line: str, style: str = "") -> None:
        console.print(Text(printable(line), style), soft_wrap=True)

    measured = [case for case in run.cases if case.status == "ok"]
    for benchmark, cases in itertools.groupby(measured, lambda case: case.name.partition("(")[0]):
        say(benchmark, "bold")
        console.print(_table(run, list(cases)))
        console.print()

    if any(case.peers for case in measured):
        say("A peer's column is its value over ours: above 1×, we are ahead. A 95% interval follows.")
    for device, limits in run.limits.items():
        where = f"{run.machine['cpu']}, {counted(run.threads, 'thread')}" if device == "cpu" else "the GPU"
        say(
            f"Limits of {where}: {_rate_text(limits.flops, 'FLOP/s')}; from memory, "
            f"{_rate_text(limits.read[-1], 'B/s')} reading and {_rate_text(limits.copy[-1], 'B/s')} copying."
        )
    for reason, count in Counter(case.reason for case in run.cases if case.status == "skipped").items():
        say(f"Skipped {counted(count, 'case')}: {reason}", "dim")
    for name, reason in missing_peers.items():
        say(f"The peer {name} is left out ({reason}); the `peers` extra installs it.", "yellow")
    for case in run.cases:
        for name, reason in case.peer_problems.items():
            say(f"The peer {name} failed in {case.name}: {reason}", "yellow")
        if case.status == "failed":
            say(f"Failed: {case.name}: {case.reason}", "red")


def _table(run: BenchRun, cases: list[CaseResult]) -> Table:
    peers = list(dict.fromkeys(name for case in cases for name in case.peers))
    rows = [
        [
            case.name.partition("(")[2][:-1].replace("'", "").replace(", ", " "),
            value_text(case.value or 0.0, case.unit),
            _rate_text(*rate) if (rate := run.rate(case)) else "",
            share_text(share) if (share := run.share(case)) else "",
            *(_peer_text(case.peers[name]) if name in case.peers else "" for name in peers),
        ]
        for case in cases
    ]
    headings = ["case", "time" if cases[0].unit == "seconds" else "value", "rate", "of limit", *peers]
    filled = [column for column in range(len(headings)) if any(row[column] for row in rows)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, collapse_padding=True)
    for column in filled:
        table.add_column(
            Text(printable(headings[column])), justify="right" if column else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(row[column])) for column in filled))
    return table


def _peer_text(peer: PeerResult) -> str:
    if peer.low is None or peer.high is None:
        return factor_text(peer.ratio)
    return f"{factor_text(peer.ratio)} {factor_text(peer.low)[:-1]}–{factor_text(peer.high)[:-1]}"


def _rate_text(rate: float, unit: str) -> str:
    return value_text(rate, unit) if unit == "items/s" else f"{number_text(rate / 1e9)} G{unit}"
