"""The comparison as JSON for programs, and as Markdown for a pull request."""

import re
import signal
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from ..errors import UsageError
from ..model import Basis, Cause, Unmeasured
from ..terminal import printable
from ..verdict import Comparison, Judgement, Origin, Shard, Verdict
from ..verdict.comparison import OtherCost
from ..verdict.costs import FirstCall, Import, Memory
from ..verdict.groups import Group, Sums
from .wording import (
    CHANGES,
    COST_HEADINGS,
    HEADINGS,
    MOST_COSTS_NAMED,
    cells,
    cost_cells,
    group_lines,
    notes,
    remarks,
    short,
    tally,
    unjudged_text,
    unmeasured_lines,
    without_repeated_failures,
)

JSON_FORMAT = 1
# Three tables of this size, and the notes, stay below the 65,536 characters that GitHub allows a comment.
MOST_TABLE_CHARACTERS = 17_000
# The fields that a `Judgement` and its entry in the document have alike.
_AS_JUDGED = (
    *("name", "verdict", "ratio", "low", "high", "unit", "base_value", "head_value"),
    *("pairs", "basis", "causes", "memory", "first_call"),
)
# The fields that a `Comparison` and its document have alike.
_AS_COMPARED = (
    *("base", "head", "machine", "threshold", "differences", "shard", "origin"),
    *("changed_functions", "unmeasured", "groups", "group_sums", "imports"),
)


class _Case(Struct, kw_only=True):
    name: str
    verdict: Verdict
    ratio: float | None
    low: float | None
    high: float | None
    base_seconds: float | None
    head_seconds: float | None
    unit: str
    base_value: float | None
    head_value: float | None
    pairs: int
    reason: str | None
    basis: Basis = "measured"
    unjudged: bool = False
    causes: list[Cause] = []
    profiled: bool = False
    memory: Memory | None = None
    first_call: FirstCall | None = None
    threshold: float | None = None
    suite: Literal["base"] | None = None


class _Document(Struct, kw_only=True):
    format: int
    base: str
    head: str
    machine: str
    threshold: float
    interrupted: bool
    differences: list[str] = []
    shard: Shard | None = None
    origin: Origin | None = None
    changed_functions: int = 0
    unmeasured: list[Unmeasured] = []
    groups: list[Group] = []
    group_sums: dict[str, Sums] = {}
    imports: list[Import] = []
    cases: list[_Case]


def as_json(comparison: Comparison) -> bytes:
    cases = [
        _Case(
            **{name: getattr(found, name) for name in _AS_JUDGED},
            base_seconds=found.base_value if found.unit == "seconds" else None,
            head_seconds=found.head_value if found.unit == "seconds" else None,
            reason=found.reason or None,
            profiled=found.is_profiled,
            unjudged=found.is_unjudged,
            threshold=found.threshold or comparison.threshold,
            suite="base" if found.is_of_bases_suite else None,
        )
        for found in comparison.judgements
    ]
    document = _Document(
        **{name: getattr(comparison, name) for name in _AS_COMPARED},
        format=JSON_FORMAT,
        interrupted=bool(comparison.interruption),
        cases=cases,
    )
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def read_json(path: Path) -> Comparison:
    try:
        document = msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=_Document)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, ValueError) as error:
        raise UsageError(f"{path} was not written by `kernelwatch compare --json`: {error}") from None
    if document.format != JSON_FORMAT:
        raise UsageError(f"{path} has format {document.format}, and only format {JSON_FORMAT} can be read")
    judgements = [
        Judgement(
            **{name: getattr(case, name) for name in _AS_JUDGED},
            reason=case.reason or "",
            is_profiled=case.profiled,
            is_unjudged=case.unjudged,
            threshold=case.threshold,
            is_of_bases_suite=case.suite == "base",
        )
        for case in document.cases
    ]
    return Comparison(
        **{name: getattr(document, name) for name in _AS_COMPARED},
        judgements=judgements,
        interruption=signal.SIGINT if document.interrupted else 0,
    )


def as_markdown(comparison: Comparison) -> str:
    """Changes, failures and what could not be judged are in view; the other cases are folded away."""
    changed, others = [], []
    for found in comparison.judgements:
        if found.is_unjudged or found.verdict in CHANGES:
            changed.append(found)
        elif found.verdict is not Verdict.SKIPPED:
            others.append(found)
    base, head, machine = map(_literal, (short(comparison.base), short(comparison.head), comparison.machine))
    parts = [f"### Benchmarks: {tally(comparison)}", *group_lines(comparison, _literal)]
    parts.append(f"{base} → {head} on {machine}")
    if comparison.unjudged:
        parts.insert(1, f"**{unjudged_text(comparison)}**")
    if comparison.differences:
        parts.append(f"Differences: {', '.join(map(_literal, comparison.differences))}")
    changed, alike = without_repeated_failures(changed)
    if changed:
        parts.append(_table(changed, comparison.threshold))
    parts += [
        f"{count:,} more failed with {_literal(reason)}"
        for reason, count in [*alike.items()][:MOST_COSTS_NAMED]
    ]
    if costs := comparison.other_costs:
        parts.append(_table_of_costs(costs))
    if others:
        table = _table(others, comparison.threshold)
        parts.append(f"<details><summary>No confirmed change</summary>\n\n{table}\n\n</details>")
    parts += unmeasured_lines(comparison.changed_functions, comparison.unmeasured, _literal)
    return "\n\n".join([*parts, " ".join(notes(comparison, _literal))]) + "\n"


def _table(judgements: list[Judgement], threshold: float) -> str:
    def row(found: Judgement) -> list[str]:
        verdict, ratio, interval, base, head, pairs = cells(found)
        if found.unit not in ("seconds", "bytes"):  # any other is the benchmark's own text
            base, head = _literal(base), _literal(head)
        return [verdict, ratio, interval, base, head, pairs, _lines(found.name, *remarks(found, threshold))]

    return _laid_out(HEADINGS, map(row, judgements), len(judgements))


def _table_of_costs(costs: Sequence[OtherCost]) -> str:
    rows = (
        [*row[:-1], _lines(row[-1], *beneath)] for row, beneath in map(cost_cells, costs[:MOST_COSTS_NAMED])
    )
    return _laid_out(COST_HEADINGS, rows, len(costs))


def _laid_out(headings: Sequence[str], rows: Iterable[list[str]], count: int) -> str:
    lines, length = [], 0
    for row in rows:
        line = "| {} |".format(" | ".join(cell.replace("|", r"\|") for cell in row))
        if (length := length + len(line) + 1) > MOST_TABLE_CHARACTERS:
            break
        lines.append(line)
    more = [f"\n…and {count - len(lines)} more."] * (count > len(lines))
    return "\n".join(
        [f"| {' | '.join(headings)} |", f"|:--{'|--:' * (len(headings) - 2)}|:--|", *lines, *more]
    )


def _lines(*texts: str) -> str:
    return "<br>".join(map(_literal, texts))


def _literal(text: str) -> str:
    """A code span, in which neither markup, HTML nor an @mention takes effect."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if "`" in text else ""
    return text and f"{fence}{padding}{printable(text)}{padding}{fence}"
