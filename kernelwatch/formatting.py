"""Numbers as tables and pages print them. site/static/numbers.js does the same in the browser."""

import math
from collections.abc import Sequence
from decimal import Decimal

UNIT_STEPS: dict[str, list[tuple[float, str]]] = {
    "seconds": [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
    "bytes": [(2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"), (1, "B")],
    "B/s": [(1e9, "GB/s"), (1e6, "MB/s"), (1e3, "kB/s"), (1, "B/s")],
    "FLOP/s": [(1e9, "GFLOP/s"), (1e6, "MFLOP/s"), (1, "FLOP/s")],
    "items/s": [(1e9, "G items/s"), (1e6, "M items/s"), (1e3, "k items/s"), (1, "items/s")],
}
# Python rounds a tie to even and JavaScript away from zero. After this factor there are no ties.
_PAST_TIES = 1 + 2**-50
_ROUNDS_TO_ONE = 0.9995
_EXACT_DIGITS, _ROUNDED_DIGITS = 12, 6


def number_text(value: float) -> str:
    """Three digits, or the whole part if that has more."""
    if value == 0:
        return "0"
    if 99.95 <= abs(value) < math.inf:
        return f"{math.copysign(math.floor(abs(value) + 0.5), value):,.0f}"
    return f"{value * _PAST_TIES:#.3g}"


def exact_text(value: float) -> str:
    """A tracked value in full. Only one whose digits never end, as a quotient's do, is rounded."""
    if not float(value).is_integer():
        short = float(f"{value:.{_EXACT_DIGITS}g}")
        if math.isclose(value, short, rel_tol=1e-15):
            value = short
        elif abs(value) >= 10 ** (_ROUNDED_DIGITS - 1):
            return number_text(value)
        else:
            value = float(f"{value * _PAST_TIES:.{_ROUNDED_DIGITS}g}")
    if value == 0:
        return "0"
    return format(Decimal(repr(float(value))).normalize(), ",f" if 1e-6 <= abs(value) < 1e18 else "e")


def value_text(value: float, unit: str) -> str:
    if not math.isfinite(value):
        return ""
    if not (steps := UNIT_STEPS.get(unit)):
        return f"{exact_text(value)} {'' if unit == 'unit' else unit}".strip()
    divisor, name = next((step for step in steps if abs(value) >= _ROUNDS_TO_ONE * step[0]), steps[-1])
    return f"{number_text(value / divisor)} {name}"


def ratio_text(ratio: float | None) -> str:
    """Of a head to its base."""
    if ratio is None:
        return ""
    return f"{ratio * _PAST_TIES:.3f}" if 0.1 <= ratio < 10 else number_text(ratio)


def factor_text(ratio: float) -> str:
    return f"{ratio * _PAST_TIES:.2f}×" if 0.1 <= ratio < 10 else f"{number_text(ratio)}×"


def share_text(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "<1%"


def first_few(items: Sequence[str], most: int, rest: str) -> list[str]:
    """`rest` stands for those that are left out, and is formatted with their count."""
    return [*items[:most], rest.format(len(items) - most)] if len(items) > most else list(items)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
