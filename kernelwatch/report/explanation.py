"""An explanation on a terminal, and as JSON."""

import msgspec

from ..formatting import value_text
from ..model import Explanation, Function
from ..terminal import tell
from ..verdict import DEFAULT_THRESHOLD
from .wording import cause_text, function_text, growth_text, short

JSON_FORMAT = 1
HEADINGS = ("Change", "Base", "Head", "Function")
NOTHING_CHANGED = "No function's own time changed by more than the noise."


def as_json(explanation: Explanation) -> bytes:
    fields = msgspec.to_builtins(explanation)
    del fields["stacks"]
    return msgspec.json.format(msgspec.json.encode({"format": JSON_FORMAT, **fields})) + b"\n"


def print_explanation(explanation: Explanation) -> None:
    tell(explanation.case)
    tell(summary(explanation))
    for cause in explanation.causes:
        tell(f"{growth_text(cause.growth, 'seconds')} {cause_text(cause)}")
    tell("")
    lines = [HEADINGS, *rows(explanation)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(HEADINGS) - 1)]
    for *numbers, name in lines:
        tell("  ".join([*map(str.rjust, numbers, widths), name]))
    tell("")
    tell(footnote(explanation))


def summary(explanation: Explanation) -> str:
    old, new = explanation.base_seconds, explanation.head_seconds
    times = f"{_seconds(old)} → {_seconds(new)} a call ({new / old - 1:+.1%})"
    differences = f" ({'; '.join(explanation.differences)})" if explanation.differences else ""
    return f"{short(explanation.base)} → {short(explanation.head)}{differences}: {times}"


def footnote(explanation: Explanation) -> str:
    listed = "Times are each function's own, for one call. Changes within the noise are not listed."
    whole = explanation.head_seconds - explanation.base_seconds
    rest = abs(whole - sum(function.growth for function in explanation.functions))
    is_partial = rest > max(abs(whole) / 2, DEFAULT_THRESHOLD * explanation.base_seconds)
    advice = " `kernelwatch explain` with a larger --budget may tell more." * is_partial
    return (listed if explanation.functions else NOTHING_CHANGED) + advice


def rows(explanation: Explanation) -> list[tuple[str, ...]]:
    """The cells under `HEADINGS`: the whole, then each function."""
    whole = Function("(the whole call)", "", explanation.base_seconds, explanation.head_seconds)
    return [
        (
            "+" * (each.growth > 0) + _seconds(each.growth),
            _seconds(each.base_seconds),
            _seconds(each.head_seconds),
            function_text(each),
        )
        for each in [whole, *explanation.functions]
    ]


def _seconds(value: float) -> str:
    return value_text(value, "seconds") if value else "0"
