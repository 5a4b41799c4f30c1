"""From both sides' profiles in several rounds to the functions whose own time changed."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ...model import Function, Stack
from ...verdict.intervals import student_quantile
from .frames import Frame
from .shares import Frames, Profile

ERROR_RATE = 0.02  # of listing any function that has not changed
# Few rounds say little about their own scatter, so this much from process to process is assumed beforehand,
# with the weight of so many rounds.
_ASSUMED_SCATTER, _ASSUMED_ROUNDS = 0.03, 3
# Code that has merely moved in memory changes by this much in every round alike.
_LEAST_OF_OWN_TIME, _LEAST_OF_THE_WHOLE, _LEAST_OF_THE_LARGEST = 0.02, 0.01, 0.05
MOST_STACKS, MOST_DEPTH = 400, 48
_LEFT_OUT = Frame("(more frames)")
_SMALL = Frame("(small parts)")


@dataclass(frozen=True)
class Timing:
    """One side of one round."""

    profile: Profile
    seconds: float  # of a call

    @property
    def tick(self) -> float:
        """What one tick adds to each call."""
        return self.seconds / self.profile.total


Pair = tuple[Timing, Timing]


@dataclass(frozen=True)
class Change:
    function: Function
    margin: float  # of its growth


def changes_in(pairs: Sequence[Pair]) -> list[Change]:
    """Those beyond the noise; the one that grew most is first."""
    own = [[_own_seconds(side) for side in pair] for pair in pairs]
    least = _LEAST_OF_THE_WHOLE * statistics.fmean(base.seconds for base, _ in pairs)
    candidates = {}
    for place in {place for pair in own for side in pair for place in side}:
        base, head = ([pair[side][place] for pair in own] for side in (0, 1))
        if max(statistics.fmean(base), statistics.fmean(head)) > least:
            candidates[place] = base, head
    quantile = student_quantile(len(pairs) - 1 + _ASSUMED_ROUNDS, ERROR_RATE / 2 / max(1, len(candidates)))
    changes = []
    for (name, file), (base, head) in candidates.items():
        function = Function(name, file, statistics.fmean(base), statistics.fmean(head))
        margin = quantile * _standard_error(pairs, base, head)
        if abs(function.growth) > max(margin, least, _LEAST_OF_OWN_TIME * function.base_seconds):
            function.caller = _caller(function, pairs)
            changes.append(Change(function, margin))
    largest = max((abs(each.function.growth) for each in changes), default=0)
    changes = [each for each in changes if abs(each.function.growth) >= _LEAST_OF_THE_LARGEST * largest]
    return sorted(changes, key=lambda each: (-each.function.growth, each.function.name))


def _own_seconds(timing: Timing) -> dict[tuple[str, str], float]:
    seconds: dict[tuple[str, str], float] = defaultdict(float)
    tick = timing.tick
    for stack, ticks in timing.profile.ticks.items():
        seconds[stack[-1].name, stack[-1].file] += ticks * tick
    return seconds


def _standard_error(pairs: Sequence[Pair], base: Sequence[float], head: Sequence[float]) -> float:
    """The rounds' scatter, which can be no less than that of counting ticks."""
    counting = statistics.fmean(
        sum(side.tick * (own + side.tick) * (1 - own / (side.seconds + side.tick)) for side, own in both)
        for both in (zip(pair, owns, strict=True) for pair, *owns in zip(pairs, base, head, strict=True))
    )
    growths = [new - old for old, new in zip(base, head, strict=True)]
    squares = len(growths) * statistics.pvariance(growths)
    assumed = counting + (_ASSUMED_SCATTER * statistics.fmean([*base, *head])) ** 2
    variance = (squares + _ASSUMED_ROUNDS * assumed) / (len(growths) - 1 + _ASSUMED_ROUNDS)
    return math.sqrt(max(variance, counting) / len(growths))


def _caller(function: Function, pairs: Sequence[Pair]) -> str:
    """The function of ours under which another library's changed most."""
    growths: dict[str, float] = defaultdict(float)
    for stack, (base, head) in _mean_seconds(pairs).items():
        if stack[-1][:2] == (function.name, function.file):
            ours = [frame.name for frame in stack if frame.is_ours]
            caller = ours[-1] if ours and not stack[-1].is_ours else ""
            growths[caller] += (head - base) / function.growth
    return max(growths, key=growths.__getitem__)


def _mean_seconds(pairs: Sequence[Pair]) -> dict[Frames, list[float]]:
    seconds: dict[Frames, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for pair in pairs:
        for side, timing in enumerate(pair):
            tick = timing.tick / len(pairs)
            for stack, ticks in timing.profile.ticks.items():
                seconds[stack][side] += ticks * tick
    return seconds


def stacks_in(pairs: Sequence[Pair]) -> list[Stack]:
    """A bounded number, which still add up to the whole: small ones are joined under a caller."""
    ranked = sorted(_mean_seconds(pairs).items(), key=lambda item: -max(item[1]))
    ranked = [(_shallow(stack), seconds) for stack, seconds in ranked]
    callers = {stack[:depth] for stack, _ in ranked[: MOST_STACKS // 2] for depth in range(len(stack) + 1)}
    joined: dict[tuple[str, ...], list[float]] = {}
    for stack, (base, head) in ranked:
        if stack not in callers:
            depth = max(depth for depth in range(len(stack)) if stack[:depth] in callers)
            stack = (*stack[:depth], _SMALL)
        labels = tuple(f"{frame.name} ({frame.file})" if frame.file else frame.name for frame in stack)
        if labels not in joined and len(joined) >= MOST_STACKS - 1:
            labels = (_SMALL.name,)
        old, new = joined.get(labels, (0.0, 0.0))
        joined[labels] = [old + base, new + head]
    return [
        Stack(list(labels), *(float(f"{s:.5g}") for s in both)) for labels, both in sorted(joined.items())
    ]


def _shallow(stack: Frames) -> Frames:
    half = MOST_DEPTH // 2
    return stack if len(stack) <= MOST_DEPTH else (*stack[: half - 1], _LEFT_OUT, *stack[-half:])
