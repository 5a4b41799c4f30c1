"""The words and cells that every form of the report shares."""

from collections import Counter

from ..formatting import counted, ratio_text, value_text
from ..model import Function
from ..verdict import Comparison, Judgement, Verdict
from ..verdict.judgement import IDENTICAL, UNTOUCHED

HEADINGS = ("Verdict", "Ratio", "Interval", "Base", "Head", "Pairs", "Case")
CHANGES = (Verdict.FAILED, Verdict.LOST, Verdict.SLOWER, Verdict.FASTER)
_BASES = {"identical": IDENTICAL, "untouched": UNTOUCHED}


def short(label: str) -> str:
    """A commit's hash, or the words that stand in for one."""
    return label if " " in label else label[:8]


def interval_text(found: Judgement) -> str:
    return "" if found.low is None else f"{ratio_text(found.low)}–{ratio_text(found.high)}"


def outcome_text(found: Judgement) -> str:
    ratio = ratio_text(found.ratio) + (f" ({interval_text(found)})" if found.low else "")
    return ", ".join(filter(None, [found.verdict.value, ratio, found.reason]))


def cells(found: Judgement) -> list[str]:
    """The cells under `HEADINGS`, but for the case's name."""
    base, head = (
        "" if v is None else value_text(v, found.unit) for v in (found.base_value, found.head_value)
    )
    interval = interval_text(found) if found.basis == "measured" else found.basis
    return [found.verdict.value, ratio_text(found.ratio), interval, base, head, str(found.pairs or "")]


def remarks(found: Judgement) -> list[str]:
    """The lines under a case's name. A basis has its cell, and is spelt out once, in the notes."""
    return [*([found.reason] if found.reason and found.basis == "measured" else []), *causes_of(found)]


def causes_of(found: Judgement) -> list[str]:
    return list(map(cause_text, found.causes))


def cause_text(function: Function) -> str:
    return f"+{value_text(function.growth, 'seconds')} in {function_text(function)}"


def function_text(function: Function) -> str:
    place = ", ".join(filter(None, [function.file, function.caller and f"from {function.caller}"]))
    return function.name + (f" ({place})" if place else "")


def tally(comparison: Comparison) -> str:
    counts = Counter(found.verdict for found in comparison.judgements)
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict]) or "no cases"


def unjudged_text(comparison: Comparison) -> str:
    """Empty if every case that may be much worse has been judged."""
    count = len(comparison.unjudged)
    return (
        f"Could not judge {counted(count, 'case')}, listed first. A slowdown may hide there." if count else ""
    )


def notes(comparison: Comparison) -> list[str]:
    verdicts = {found.verdict for found in comparison.judgements}
    lines = [f"Ratios are head over base; the threshold is {100 * comparison.threshold:g}%."]
    for basis, count in Counter(found.basis for found in comparison.judgements).items():
        if basis in _BASES:
            lines.append(f"{counted(count, 'case')} {basis}: {_BASES[basis]}.")
    if shard := comparison.shard:
        lines.append(f"This is shard {shard.index}/{shard.count} of {counted(shard.cases, 'case')}.")
    elif verdicts <= {Verdict.SKIPPED}:
        lines.append("Nothing was measured." if verdicts else "Nothing was measured: no case matches.")
    if comparison.interruption:
        lines.append("Interrupted: the same command continues from here.")
    elif Verdict.INCONCLUSIVE in verdicts:
        lines.append("`kernelwatch compare` with a larger --budget goes on with what is inconclusive.")
    if comparison.reused:
        lines.append(f"{counted(comparison.reused, 'case')} came from stored pairs; --fresh measures again.")
    return lines
