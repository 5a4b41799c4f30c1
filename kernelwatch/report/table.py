"""The comparison on a terminal."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ..formatting import counted
from ..terminal import printable
from ..verdict import Comparison, Judgement, Verdict
from ..verdict.comparison import OtherCost
from .wording import (
    CHANGES,
    COST_HEADINGS,
    HEADINGS,
    MOST_COSTS_NAMED,
    NO_CAUSE,
    causes_of,
    cells,
    cost_cells,
    group_lines,
    notes,
    part_lines,
    remarks,
    short,
    tally,
    unjudged_text,
    unmeasured_lines,
    without_repeated_failures,
)

STYLES = {
    Verdict.FAILED: "bold red",
    Verdict.LOST: "bold red",
    Verdict.SLOWER: "red",
    Verdict.FASTER: "green",
    Verdict.INCONCLUSIVE: "yellow",
}
MOST_UNCHANGED_ROWS = 200  # of one verdict; more are folded into their count
MOST_OUTPUTS_SHOWN = 3
OUTPUT_LINES_SHOWN = 12


def print_comparison(
    comparison: Comparison,
    *,
    only_changed: bool = False,
    split: bool = False,
    folds: bool = True,
    sort: str = "default",
) -> None:
    """The options are those of `asv compare`; `sort` is "default" (what matters first), "ratio" or "name"."""
    print_failure_outputs(comparison)
    counts = Counter(found.verdict for found in comparison.judgements if not found.is_unjudged)
    others = [
        verdict for verdict in counts if verdict not in (*CHANGES, Verdict.SKIPPED) and not only_changed
    ]
    folded = [verdict for verdict in others if folds and counts[verdict] > MOST_UNCHANGED_ROWS]
    listed = {*CHANGES, *others} - {*folded}
    shown = [found for found in comparison.judgements if found.verdict in listed and not found.is_unjudged]
    shown, alike = without_repeated_failures(shown) if folds else (shown, {})
    if sort == "name":
        shown.sort(key=lambda found: found.name)
    elif sort == "ratio":
        shown.sort(key=lambda found: -(found.ratio or 0))
    groups = [[f for f in shown if f.verdict is verdict] for verdict in Verdict] if split else [shown]

    title = f"{short(comparison.base)} → {short(comparison.head)} on {comparison.machine}"
    differences = comparison.differences and f"Differences: {'; '.join(comparison.differences)}"
    print(
        *(printable(line) for line in (title, differences, unjudged_text(comparison)) if line), "", sep="\n"
    )
    for group in filter(None, [comparison.unjudged, *groups]):
        print_rows(HEADINGS, [(found, cells(found)) for found in group], comparison.threshold)
    _print_other_costs(comparison.other_costs, MOST_COSTS_NAMED if folds else None)
    for reason, count in alike.items():
        print(f"{counted(count, 'more case')} failed, not listed: {printable(reason)}")
    for verdict in folded:
        print(f"{counted(counts[verdict], 'case')} {verdict}, not listed.")
    if not only_changed:
        print_skips(comparison.judgements)
    print(
        *group_lines(comparison),
        f"{tally(comparison)}.",
        *unmeasured_lines(comparison.changed_functions, comparison.unmeasured),
        *notes(comparison),
        sep="\n",
        flush=True,
    )


def print_rows(
    headings: Sequence[str], rows: Sequence[tuple[Judgement, list[str]]], threshold: float
) -> None:
    _print_table(
        headings, [(found.verdict, [*row, found.name], remarks(found, threshold)) for found, row in rows]
    )


def print_causes(found: Judgement, what: str) -> None:
    """As they come, after the table."""
    if what == "memory" and (memory := found.memory):
        verdict, lines = memory.verdict, part_lines(memory.causes, "bytes") or [NO_CAUSE]
    else:
        verdict, lines = found.verdict, causes_of(found)
    with contextlib.suppress(OSError):
        _print_table(None, [(verdict, [verdict.value, what, found.name], lines)])


def _print_other_costs(costs: Sequence[OtherCost], most: int | None) -> None:
    if costs:
        _print_table(COST_HEADINGS, [(each.verdict, *cost_cells(each)) for each in costs[:most]])
    if most and len(costs) > most:
        print(f"{len(costs) - most:,} more such changes, not listed.")


def _print_table(
    headings: Sequence[str] | None, rows: Sequence[tuple[Verdict, list[str], list[str]]]
) -> None:
    """One line a row and its remarks. A name comes last and is never cut, so that it can be searched for."""
    console, lines = Console(soft_wrap=True), [list(map(printable, row)) for _, row, _ in rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, *filter(None, [headings]), strict=True)]

    def aligned(line: Sequence[str]) -> str:
        first, *numbers, name = line
        return "  ".join([first.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), name])

    if headings:
        console.print(Text(aligned(headings), "bold"))
    for (verdict, _, beneath), line in zip(rows, lines, strict=True):
        console.print(Text(aligned(line), STYLES.get(verdict, "")))
        for remark in beneath:
            console.print(Text(f"{'':{widths[0]}}  {printable(remark)}", "dim"))
    if headings:
        console.print()


def print_skips(judgements: Iterable[Judgement]) -> None:
    reasons = Counter(found.reason for found in judgements if found.verdict is Verdict.SKIPPED)
    for reason, count in reasons.most_common():
        print(f"{counted(count, 'case')} skipped: {printable(reason)}")


def print_failure_outputs(comparison: Comparison) -> None:
    failed: dict[str, str] = {}  # the first case for each reason
    for found in comparison.judgements:
        if found.verdict is Verdict.FAILED and found.name in comparison.outputs:
            failed.setdefault(found.reason, found.name)
    console = Console(stderr=True)
    for name in itertools.islice(failed.values(), MOST_OUTPUTS_SHOWN):
        lines = comparison.outputs[name].splitlines()[-OUTPUT_LINES_SHOWN:]
        console.out("\n    ".join(map(printable, [f"{name} printed:", *lines])), "\n", highlight=False)
