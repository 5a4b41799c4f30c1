"""Verdicts on what a change costs besides the time of a call: memory, imports and first calls."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct, field

from ..model import BASE, HEAD, Imported, Measurement
from .intervals import combine
from .rules import Verdict, margin_of

# For each kind in a whole run. It is looked at after each of up to `MOST_PAIRS`, so this is set well below
# the one harmless commit in 40 that all kinds together may flag.
ERROR_RATE = 0.001
MOST_PAIRS = 16
FAR_MORE = 5  # times a later call, from which a first call is judged
_MOST_NAMED = 3

Pairs = Sequence[tuple[float, float]]


class Scale(NamedTuple):
    """The least change that counts: both a share and an amount."""

    share: float
    amount: float


MEMORY, IMPORT, FIRST_CALL = Scale(0.1, 1 << 20), Scale(0.1, 0.005), Scale(0.25, 0.002)


class Part(Struct):
    """A function or a module, and how many more bytes or seconds it took."""

    name: str
    growth: float
    file: str = ""
    line: int | None = None


class Memory(Struct):
    verdict: Verdict
    base: float = field(name="base_bytes")
    head: float = field(name="head_bytes")
    causes: list[Part] = []


class FirstCall(Struct):
    verdict: Verdict
    base: float = field(name="base_seconds")
    head: float = field(name="head_seconds")


class Import(Struct):
    name: str
    verdict: Verdict
    ratio: float
    base: float = field(name="base_seconds")
    head: float = field(name="head_seconds")
    memory: Memory
    causes: list[Part] = []

    @property
    def rank(self) -> tuple[int, float]:
        """The one that matters most is lowest."""
        return min(self.verdict.rank, self.memory.verdict.rank), -abs(self.head - self.base)

    @property
    def is_in_doubt(self) -> bool:
        return Verdict.INCONCLUSIVE in (self.verdict, self.memory.verdict)


def judge_pairs(pairs: Pairs, scale: Scale, among: int) -> tuple[Verdict, float, float]:
    """With the base's and the head's typical values. `same` says only that those are close."""
    base = statistics.median(old for old, _ in pairs)
    head = max(0, base + statistics.median(new - old for old, new in pairs))
    if abs(head - base) < max(scale.amount, scale.share * min(base, head)):
        return Verdict.SAME, base, head
    # The amount keeps the noise of a value near zero out of the ratio.
    changes = [math.log((new + scale.amount) / (old + scale.amount)) for old, new in pairs]
    found = combine(changes, ERROR_RATE / among)
    if found.change * math.copysign(1, head - base) <= margin_of(found, ERROR_RATE / among):
        return Verdict.INCONCLUSIVE, base, head
    return Verdict.SLOWER if head > base else Verdict.FASTER, base, head


def pairs_of(measurement: Measurement, name: str) -> Pairs:
    """Of that field of `Samples`."""
    rounds = (each for each in measurement.rounds if BASE in each and HEAD in each)
    return [
        both
        for each in rounds
        if None not in (both := (getattr(each[BASE], name), getattr(each[HEAD], name)))
    ]


def judge_memory(measurement: Measurement, cases: int) -> Memory | None:
    if not (pairs := pairs_of(measurement, "memory")):
        return None
    verdict, base, head = judge_pairs(pairs, MEMORY, cases)
    return Memory(verdict, round(base), round(head))


def judge_first_call(measurement: Measurement, cases: int) -> FirstCall | None:
    """None unless it costs far more than the rest, on either side."""
    if not (pairs := pairs_of(measurement, "first")):
        return None
    found = FirstCall(*judge_pairs(pairs, FIRST_CALL, cases))
    for side, first in (BASE, found.base), (HEAD, found.head):
        if first >= FIRST_CALL.amount and first >= FAR_MORE * statistics.median(measurement.values_of(side)):
            return found
    return None


def judge_import(name: str, pairs: Sequence[tuple[Imported, Imported]], among: int) -> Import:
    verdict, base, head = judge_pairs([(old.seconds, new.seconds) for old, new in pairs], IMPORT, among)
    memory = Memory(*judge_pairs([(old.memory, new.memory) for old, new in pairs], MEMORY, among))
    found = Import(name, verdict, head / base, base, head, memory)
    if verdict.is_confirmed_change:
        modules = {module for pair in pairs for each in pair for module in each.modules}
        parts = (
            Part(
                each,
                statistics.median(new.modules.get(each, 0) - old.modules.get(each, 0) for old, new in pairs),
            )
            for each in sorted(modules)
        )
        found.causes = largest_of(list(parts), head - base)
    return found


def largest_of(parts: Sequence[Part], growth: float) -> list[Part]:
    """Those that make up a tenth of `growth` or more."""
    telling = [each for each in parts if each.growth / growth >= 0.1]
    return sorted(telling, key=lambda each: -abs(each.growth))[:_MOST_NAMED]
