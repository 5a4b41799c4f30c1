"""From both sides' profiles in several rounds to the functions whose own time changed."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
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
Seconds = Mapping[Frames, Sequence[float]]  # of each stack, on the base and on the head


def growths_in(pairs: Sequence[Pair], place_of: Callable[[Frames], Frame | None]) -> dict[Frame, Function]:
    """Of the places that the stacks are put down to: those beyond the noise, from the one that grew most."""
    own = [[_seconds_by_place(side, place_of) for side in pair] for pair in pairs]
    least = _LEAST_OF_THE_WHOLE * statistics.fmean(base.seconds for base, _ in pairs)
    candidates = {}
    for place in {place for pair in own for side in pair for place in side if place}:
        base, head = ([pair[side][place] for pair in own] for side in (0, 1))
        if max(statistics.fmean(base), statistics.fmean(head)) > least:
            candidates[place] = base, head
    quantile = student_quantile(len(pairs) - 1 + _ASSUMED_ROUNDS, ERROR_RATE / 2 / max(1, len(candidates)))
    found = {}
    for place, (base, head) in candidates.items():
        function = Function(place.name, place.file, statistics.fmean(base), statistics.fmean(head))
        margin = quantile * _standard_error(pairs, base, head)
        if abs(function.growth) > max(margin, least, _LEAST_OF_OWN_TIME * function.base_seconds):
            found[place] = function
    largest = max((abs(each.growth) for each in found.values()), default=0)
    ranked = sorted(found.items(), key=lambda item: (-item[1].growth, item[0]))
    return {place: each for place, each in ranked if abs(each.growth) >= _LEAST_OF_THE_LARGEST * largest}


def changes_in(pairs: Sequence[Pair]) -> list[Function]:
    """In the functions' own times."""
    seconds, found = mean_seconds(pairs), growths_in(pairs, lambda stack: stack[-1])
    return [own_time_of(frame, seconds) for frame in found]


def own_time_of(frame: Frame, seconds: Seconds) -> Function:
    """For another library's function, with the one of ours under which it changed most."""
    own = {stack: both for stack, both in seconds.items() if stack[-1] == frame}
    old, new = (math.fsum(both[side] for both in own.values()) for side in (0, 1))
    function = Function(frame.name, frame.file, old, new)
    growths: dict[str, float] = defaultdict(float)
    for stack, (base, head) in own.items():
        ours = [each.name for each in stack if each.owner and not frame.owner]
        growths["".join(ours[-1:])] += (head - base) * function.growth
    function.caller = max(growths, key=growths.__getitem__)
    return function


def _seconds_by_place(
    timing: Timing, place_of: Callable[[Frames], Frame | None]
) -> dict[Frame | None, float]:
    seconds: dict[Frame | None, float] = defaultdict(float)
    tick = timing.tick
    for stack, ticks in timing.profile.ticks.items():
        seconds[place_of(stack)] += ticks * tick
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


def mean_seconds(pairs: Sequence[Pair]) -> Seconds:
    seconds: dict[Frames, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for pair in pairs:
        for side, timing in enumerate(pair):
            tick = timing.tick / len(pairs)
            for stack, ticks in timing.profile.ticks.items():
                seconds[stack][side] += ticks * tick
    return seconds


def stacks_in(pairs: Sequence[Pair]) -> list[Stack]:
    """A bounded number, which still add up to the whole: small ones are joined under a caller."""
    ranked = sorted(mean_seconds(pairs).items(), key=lambda item: -max(item[1]))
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
