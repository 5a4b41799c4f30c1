"""The words and cells that every form of the report shares."""

from collections import Counter
from collections.abc import Callable, Sequence

from ..errors import MISSING_PACKAGE, lacks_a_package
from ..formatting import counted, first_few, ratio_text, value_text
from ..model import MANY, Cause, Function, Gap, Unmeasured
from ..terminal import printable
from ..verdict import Comparison, Judgement, Verdict
from ..verdict.comparison import OtherCost
from ..verdict.costs import Part
from ..verdict.groups import Group
from ..verdict.judgement import IDENTICAL, NOT_RUN, UNTOUCHED

HEADINGS = ("Verdict", "Ratio", "Interval", "Base", "Head", "Pairs", "Case")
COST_HEADINGS = ("Verdict", "Cost", "Base", "Head", "Of")
CHANGES = (Verdict.FAILED, Verdict.LOST, Verdict.SLOWER, Verdict.FASTER)
_BASES = {"identical": IDENTICAL, "not run": IDENTICAL, "untouched": UNTOUCHED}
MOST_UNMEASURED_NAMED = 12  # for each reason
MOST_GROUPS_NAMED = 12
MOST_COSTS_NAMED = 20
MOST_FAILURES_ALIKE = 3  # rows for one reason
NO_CAUSE = "no function stands out in its profile"
_UNACCOUNTED = 0.25  # of a change, from which the rest is mentioned
WIDEST_TELLING_INTERVAL = 4  # its upper end over its lower, if it includes 1


def short(label: str) -> str:
    """A commit's hash, or the words that stand in for one."""
    return label if " " in label else label[:8]


def interval_text(found: Judgement | Group) -> str:
    """Empty where it says nothing."""
    low, high = found.low, found.high
    if low is None or high is None or (low < 1 < high and high > WIDEST_TELLING_INTERVAL * low):
        return ""
    return f"{ratio_text(low)}–{ratio_text(high)}"


def outcome_text(found: Judgement) -> str:
    ratio = ratio_text(found.ratio) + (f" ({interval_text(found)})" if interval_text(found) else "")
    return ", ".join(filter(None, [found.verdict.value, ratio, found.reason]))


def cells(found: Judgement) -> list[str]:
    """The cells under `HEADINGS`, but for the case's name."""
    base, head = (
        "" if v is None else value_text(v, found.unit) for v in (found.base_value, found.head_value)
    )
    interval = interval_text(found) if found.basis == "measured" else _basis_of(found)
    return [found.verdict.value, ratio_text(found.ratio), interval, base, head, str(found.pairs or "")]


def _basis_of(found: Judgement) -> str:
    return "not run" if found.reason == NOT_RUN else found.basis


def remarks(found: Judgement, threshold: float) -> list[str]:
    """The lines under a case's name. A basis has its cell, and is spelt out once, in the notes."""
    lines = [found.reason] if found.reason and found.basis == "measured" else []
    if found.is_of_bases_suite:
        lines.append("measured with the base commit's suite")
    if found.threshold and found.threshold != threshold and found.ratio and found.basis != "identical":
        lines.append(f"its threshold is {100 * found.threshold:g}%")
    return [*lines, *causes_of(found)]


def causes_of(found: Judgement) -> list[str]:
    lines = [f"{growth_text(each.growth, 'seconds')} {cause_text(each)}" for each in found.causes]
    if not found.is_profiled:
        return lines
    if not lines:
        return [NO_CAUSE]
    growth = (found.head_value or 0) - (found.base_value or 0)
    rest = growth - sum(each.growth for each in found.causes)
    if abs(rest) > _UNACCOUNTED * abs(growth):
        lines.append(f"{growth_text(rest, 'seconds')} elsewhere, where no function stands out")
    return lines


def cause_text(cause: Cause) -> str:
    where = located(cause.name, cause.file, cause.line)
    if inner := cause.inner:
        is_beside = inner.file == cause.file and not inner.caller
        return f"under {where}, in {inner.name if is_beside else function_text(inner)}"
    if cause.is_spread and cause.name == MANY:
        return f"spread over {cause.file}"
    if cause.is_spread:
        return f"under {where}, spread over many functions"
    return f"in {function_text(cause) if cause.caller else where}"


def located(name: str, file: str, line: int | None) -> str:
    return f"{name} ({file}{f':{line}' if line else ''})" if file else name


def growth_text(growth: float, unit: str) -> str:
    return ("+" if growth > 0 else "-") + value_text(abs(growth), unit)


def part_lines(parts: Sequence[Part], unit: str) -> list[str]:
    return [
        f"{growth_text(each.growth, unit)} in {located(each.name, each.file, each.line)}" for each in parts
    ]


def cost_cells(cost: OtherCost) -> tuple[list[str], list[str]]:
    """Those under `COST_HEADINGS`, and the lines under its name."""
    values = [value_text(each, cost.unit) for each in (cost.base, cost.head)]
    row = [cost.verdict.value, cost.kind.replace("-", " "), *values, cost.name]
    return row, part_lines(cost.causes, cost.unit)


def without_repeated_failures(judgements: Sequence[Judgement]) -> tuple[list[Judgement], dict[str, int]]:
    """Also returns how many are left out for each reason."""
    kept, reasons = [], Counter[str]()
    for found in judgements:
        reasons[found.reason] += found.verdict is Verdict.FAILED
        if found.verdict is not Verdict.FAILED or reasons[found.reason] <= MOST_FAILURES_ALIKE:
            kept.append(found)
    return kept, {each: n - MOST_FAILURES_ALIKE for each, n in reasons.items() if n > MOST_FAILURES_ALIKE}


def function_text(function: Function) -> str:
    place = ", ".join(filter(None, [function.file, function.caller and f"from {function.caller}"]))
    return function.name + (f" ({place})" if place else "")


def tally(comparison: Comparison) -> str:
    counts = Counter(found.verdict for found in comparison.judgements)
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in Verdict if counts[verdict]) or "no cases"


def group_lines(comparison: Comparison, quoted: Callable[[str], str] = printable) -> list[str]:
    """The whole suite's, and then one for each module and grid that changed and is not all of it."""

    def line(name: str, group: Group) -> str:
        interval = f" ({interval_text(group)})" if interval_text(group) else ""
        mean = f"the geometric mean of {counted(group.cases, 'case')}"
        return f"{name}: {group.verdict}, {ratio_text(group.ratio)}{interval}, {mean}."

    if not comparison.groups or comparison.groups[0].cases < 2:
        return []
    suite, *others = comparison.groups
    changed = [each for each in others if each.verdict in CHANGES and each.cases < suite.cases]
    lines = [line(quoted(each.name), each) for each in changed]
    lines = first_few(lines, MOST_GROUPS_NAMED, "…and {:,} more groups changed.")
    return [line("The whole suite", suite), *lines]


def unjudged_text(comparison: Comparison) -> str:
    """Empty if every case that may be much worse has been judged."""
    count = len(comparison.unjudged)
    return (
        f"Could not judge {counted(count, 'case')}, listed first. A slowdown may hide there." if count else ""
    )


def unmeasured_lines(
    total: int, unmeasured: Sequence[Unmeasured], quoted: Callable[[str], str] = printable
) -> list[str]:
    """How much of the change the verdicts speak for. `total` counts the changed functions."""
    lines = []
    ran = total - sum(each.function is not None for each in unmeasured)
    if total == ran == 1:
        lines.append("The changed function was run.")
    elif total > 1:
        lines.append(f"{ran:,} of the {total:,} changed functions {'was' if ran == 1 else 'were'} run.")
    for reason in Gap:
        names = [
            quoted(f"{each.function} ({each.file})" if each.function else each.file)
            for each in unmeasured
            if each.reason == reason
        ]
        if names := first_few(names, MOST_UNMEASURED_NAMED, "and {:,} more"):
            lines.append(f"{reason.capitalize()}: {', '.join(names)}.")
    return [" ".join(lines[:2]), *lines[2:]] if total > 1 else lines


def notes(comparison: Comparison, quoted: Callable[[str], str] = printable) -> list[str]:
    verdicts = {found.verdict for found in comparison.judgements}
    own = sum(found.threshold not in (None, comparison.threshold) for found in comparison.judgements)
    exceptions = f", except in {counted(own, 'case')}" if own else ""
    lines = [f"Ratios are head over base; the threshold is {100 * comparison.threshold:g}%{exceptions}."]
    for basis, count in Counter(map(_basis_of, comparison.judgements)).items():
        if basis in _BASES:
            lines.append(f"{counted(count, 'case')} {basis}: {_BASES[basis]}.")
    if comparison.why_all_are_touched:
        lines.append(f"The change reaches every case: {quoted(comparison.why_all_are_touched)}.")
    risen = {each.kind for each in comparison.other_costs if each.head > each.base}
    if kinds := risen.difference(comparison.fails_on):
        lines.append(f"Only with --fail-on do these count for the exit status: {', '.join(sorted(kinds))}.")
    if shard := comparison.shard:
        lines.append(f"This is shard {shard.index}/{shard.count} of {counted(shard.cases, 'case')}.")
    elif comparison.is_empty and Verdict.NEW in verdicts:
        lines.append("Nothing was compared: the base can run none of the cases.")
    elif comparison.is_empty:
        lines.append("Nothing was measured." if verdicts else "Nothing was measured: no case matches.")
    if any(f.verdict is Verdict.FAILED and lacks_a_package(f.reason) for f in comparison.judgements):
        lines.append(MISSING_PACKAGE)
    if comparison.interruption:
        lines.append("Interrupted: the same command continues from here.")
    elif any(found.verdict is Verdict.INCONCLUSIVE and found.ratio for found in comparison.judgements):
        lines.append("`kernelwatch compare` with a larger --budget goes on with what is inconclusive.")
    if comparison.reused:
        lines.append(
            f"{counted(comparison.reused, 'case')} drew evidence from stored pairs; "
            "`compare --fresh` ignores them."
        )
    return lines
