"""The comparison as JSON for programs, and as Markdown for a pull request."""

import json
import re

from ..comparison import Comparison
from ..terminal import printable
from ..verdict import Judgement, Verdict
from .wording import CHANGES, HEADINGS, cells, notes, tally

JSON_FORMAT = 1
# Two tables of this size stay below the 65,536 characters that GitHub allows a comment.
MOST_TABLE_CHARACTERS = 30_000


def as_json(comparison: Comparison) -> str:
    document = {
        "format": JSON_FORMAT,
        "base": comparison.base,
        "head": comparison.head,
        "machine": comparison.machine,
        "threshold": comparison.threshold,
        "interrupted": comparison.interrupted,
        "cases": [_case_fields(found) for found in comparison.judgements],
    }
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def _case_fields(found: Judgement) -> dict[str, object]:
    is_time = found.unit == "seconds"
    return {
        "name": found.name,
        "verdict": found.verdict.value,
        "ratio": found.ratio,
        "low": found.low,
        "high": found.high,
        "base_seconds": found.base_value if is_time else None,
        "head_seconds": found.head_value if is_time else None,
        "unit": found.unit,
        "base_value": found.base_value,
        "head_value": found.head_value,
        "pairs": found.pairs,
        "reason": found.reason or None,
    }


def as_markdown(comparison: Comparison) -> str:
    """Changes and failures are in view; the other cases are folded away."""
    changed = [found for found in comparison.judgements if found.verdict in CHANGES]
    others = [found for found in comparison.judgements if found.verdict not in (*CHANGES, Verdict.SKIPPED)]
    parts = [
        f"### Benchmarks: {tally(comparison)}",
        f"`{comparison.base[:8]}` → `{comparison.head[:8]}` on {_literal(comparison.machine)}",
    ]
    if changed:
        parts.append(_table(changed))
    if others:
        parts.append(f"<details><summary>No confirmed change</summary>\n\n{_table(others)}\n\n</details>")
    return "\n\n".join([*parts, " ".join(notes(comparison))]) + "\n"


def _table(judgements: list[Judgement]) -> str:
    lines = [f"| {' | '.join(HEADINGS)} |", "|:--|--:|--:|--:|--:|--:|:--|"]
    length = 0
    for shown, found in enumerate(judgements):
        verdict, ratio, interval, base, head, pairs = cells(found)
        if found.unit not in ("seconds", "bytes"):  # any other is the benchmark's own text
            base, head = _literal(base), _literal(head)
        case = "<br>".join(map(_literal, filter(None, (found.name, found.reason))))
        line = f"| {' | '.join([verdict, ratio, interval, base, head, pairs, case])} |"
        length += len(line) + 1
        if length > MOST_TABLE_CHARACTERS:
            lines.append(f"\n…and {len(judgements) - shown} more.")
            break
        lines.append(line)
    return "\n".join(lines)


def _literal(text: str) -> str:
    """A code span, in which neither markup, HTML nor an @mention takes effect."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    escaped = printable(text).replace("|", r"\|")
    padding = " " if "`" in text else ""
    return text and f"{fence}{padding}{escaped}{padding}{fence}"
