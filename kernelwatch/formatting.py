"""Numbers as tables and pages print them. site/static/common.js does the same in the browser."""

import math

UNIT_STEPS: dict[str, list[tuple[float, str]]] = {
    "seconds": [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")],
    "bytes": [(2**30, "GiB"), (2**20, "MiB"), (2**10, "KiB"), (1, "B")],
    "B/s": [(1e9, "GB/s"), (1e6, "MB/s"), (1e3, "kB/s"), (1, "B/s")],
    "FLOP/s": [(1e9, "GFLOP/s"), (1e6, "MFLOP/s"), (1, "FLOP/s")],
    "items/s": [(1e9, "G items/s"), (1e6, "M items/s"), (1e3, "k items/s"), (1, "items/s")],
}


def number_text(value: float) -> str:
    if value == 0:
        return "0"
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:#.3g}"


def value_text(value: float, unit: str) -> str:
    if not math.isfinite(value):
        return ""
    steps = UNIT_STEPS.get(unit, [(1, "" if unit == "unit" else unit)])
    divisor, name = next((step for step in steps if abs(value) >= step[0]), steps[-1])
    return f"{number_text(value / divisor)} {name}".strip()


def factor_text(ratio: float) -> str:
    return f"{ratio:.2f}×" if 0.1 <= ratio < 10 else f"{number_text(ratio)}×"


def share_text(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else "<1%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
