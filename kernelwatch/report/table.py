"""The comparison on a terminal."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from ..comparison import Comparison
from ..formatting import counted
from ..terminal import printable
from ..verdict import Judgement, Verdict
from .wording import CHANGES, HEADINGS, cells, notes, tally

STYLES = {
    Verdict.FAILED: "bold red",
    Verdict.LOST: "bold red",
    Verdict.SLOWER: "red",
    Verdict.FASTER: "green",
    Verdict.INCONCLUSIVE: "yellow",
}
MOST_OUTPUTS_SHOWN = 3
OUTPUT_LINES_SHOWN = 12


def print_comparison(
    comparison: Comparison, *, only_changed: bool = False, split: bool = False, sort: str = "default"
) -> None:
    """The options are those of `asv compare`; `sort` is "default" (what matters first), "ratio" or "name"."""
    print_failure_outputs(comparison)
    shown = [
        found
        for found in comparison.judgements
        if found.verdict in CHANGES or not (only_changed or found.verdict is Verdict.SKIPPED)
    ]
    if sort == "name":
        shown.sort(key=lambda found: found.name)
    elif sort == "ratio":
        shown.sort(key=lambda found: -(found.ratio or 0))
    groups = [[f for f in shown if f.verdict is verdict] for verdict in Verdict] if split else [shown]

    print(f"{comparison.base[:8]} → {comparison.head[:8]} on {printable(comparison.machine)}\n")
    for group in filter(None, groups):
        print_rows(HEADINGS, [(found, cells(found)) for found in group])
    if not only_changed:
        print_skips(comparison.judgements)
    print(f"{tally(comparison)}.", *notes(comparison), sep="\n")


def print_rows(headings: Sequence[str], rows: Sequence[tuple[Judgement, list[str]]]) -> None:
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
        if found.reason:
            console.print(Text(f"{'':{widths[0]}}  {printable(found.reason)}", "dim"))
    console.print()


def print_skips(judgements: Iterable[Judgement]) -> None:
    reasons = Counter(found.reason for found in judgements if found.verdict is Verdict.SKIPPED)
    for reason, count in reasons.most_common():
        print(f"{counted(count, 'case')} skipped: {printable(reason)}")


def print_failure_outputs(comparison: Comparison) -> None:
    failed = [
        f.name for f in comparison.judgements if f.verdict is Verdict.FAILED and f.name in comparison.outputs
    ]
    console = Console(stderr=True)
    for name in itertools.islice(failed, MOST_OUTPUTS_SHOWN):
        lines = comparison.outputs[name].splitlines()[-OUTPUT_LINES_SHOWN:]
        console.out("\n    ".join(map(printable, [f"{name} printed:", *lines])), "\n", highlight=False)
