"""The comparison on a terminal."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ..formatting import counted
from ..terminal import printable
from ..verdict import Comparison, Judgement, Verdict
from .wording import (
    CHANGES,
    HEADINGS,
    cells,
    group_lines,
    notes,
    remarks,
    short,
    tally,
    unjudged_text,
    unmeasured_lines,
)

STYLES = {
    Verdict.FAILED: "bold red",
    Verdict.LOST: "bold red",
    Verdict.SLOWER: "red",
    Verdict.FASTER: "green",
    Verdict.INCONCLUSIVE: "yellow",
}
MOST_UNCHANGED_ROWS = 200  # of one verdict; more are folded into their count
MOST_FAILURES_ALIKE = 3  # rows for one reason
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
    shown, alike = _without_repeated_failures(shown) if folds else (shown, {})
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
    )


def _without_repeated_failures(judgements: list[Judgement]) -> tuple[list[Judgement], dict[str, int]]:
    """Also returns how many are left out for each reason."""
    kept, reasons = [], Counter[str]()
    for found in judgements:
        reasons[found.reason] += found.verdict is Verdict.FAILED
        if found.verdict is not Verdict.FAILED or reasons[found.reason] <= MOST_FAILURES_ALIKE:
            kept.append(found)
    return kept, {each: n - MOST_FAILURES_ALIKE for each, n in reasons.items() if n > MOST_FAILURES_ALIKE}


def print_rows(
    headings: Sequence[str], rows: Sequence[tuple[Judgement, list[str]]], threshold: float
) -> None:
    """One line a case, its name last and never cut or folded, so that it can be searched for and copied."""
    console = Console(soft_wrap=True)
    lines = [headings, *([*map(printable, row), printable(found.name)] for found, row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]

    def aligned(line: Sequence[str]) -> str:
        first, *numbers, name = line
        return "  ".join([first.ljust(widths[0]), *map(str.rjust, numbers, widths[1:]), name])

    console.print(Text(aligned(headings), "bold"))
    for (found, _), line in zip(rows, lines[1:], strict=True):
        console.print(Text(aligned(line), STYLES.get(found.verdict, "")))
        for remark in remarks(found, threshold):
            console.print(Text(f"{'':{widths[0]}}  {printable(remark)}", "dim"))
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
