"""The words and cells that every form of the report shares."""

from collections import Counter

from ..comparison import Comparison
from ..formatting import counted, number_text, value_text
from ..verdict import Judgement, Verdict

HEADINGS = ("Verdict", "Ratio", "Interval", "Base", "Head", "Pairs", "Case")
CHANGES = (Verdict.FAILED, Verdict.LOST, Verdict.SLOWER, Verdict.FASTER)


def ratio_text(ratio: float | None) -> str:
    if ratio is None:
        return ""
    return f"{ratio:.3f}" if 0.1 <= ratio < 10 else number_text(ratio)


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
    pairs = str(found.pairs) if found.base_value is not None and found.head_value is not None else ""
    return [found.verdict.value, ratio_text(found.ratio), interval_text(found), base, head, pairs]


def tally(comparison: Comparison) -> str:
    counts = Counter(found.verdict for found in comparison.judgements)
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.items()) or "no cases"


def notes(comparison: Comparison) -> list[str]:
    verdicts = {found.verdict for found in comparison.judgements}
    lines = [f"Ratios are head over base; the threshold is {100 * comparison.threshold:g}%."]
    if verdicts <= {Verdict.SKIPPED}:
        lines.append("Nothing was measured." if verdicts else "Nothing was measured: no case matches.")
    if comparison.interrupted:
        lines.append("Interrupted: the same command continues from here.")
    elif Verdict.INCONCLUSIVE in verdicts:
        lines.append("To narrow an inconclusive case, pick it with -b and give it --fresh --budget SECONDS.")
    if comparison.reused:
        lines.append(f"{counted(comparison.reused, 'case')} came from stored pairs; --fresh measures again.")
    return lines
