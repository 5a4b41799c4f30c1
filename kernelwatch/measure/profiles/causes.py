"""Puts a change in time down to a few functions that someone can change, in parts that add up to it."""

import itertools
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from ...model import MANY, Cause, Function
from .changes import Pair, Seconds, growths_in, mean_seconds, own_time_of
from .frames import Frame, Owner
from .shares import WAITING, Frames

_MOST_CAUSES, _LEAST_SHARE = 3, 0.1
ACCOUNTED_FOR = 0.75
_MOST_OF_IT = 0.4  # of a cause, for the one function under it that is named


def owner_of(stack: Frames) -> Frame:
    """The innermost function that changed, or else of the project, or else of the suite."""
    return max(
        reversed(stack[:-1] if stack[-1].name.endswith(WAITING) else stack), key=lambda each: each.owner
    )


def causes_in(pairs: Sequence[Pair]) -> list[Cause]:
    """The largest first. One that goes against the whole change is among them, if it offsets much."""
    growth = statistics.fmean(head.seconds - base.seconds for base, head in pairs)
    seconds = mean_seconds(pairs)
    lines = {frame: line for pair in pairs for side in pair for frame, line in side.profile.lines.items()}
    owners = {stack: owner_of(stack) for stack in seconds}
    found = growths_in(pairs, owners.get)
    while growth and (merged := _net_of_moves(found, owners, seconds, growth)):
        owners |= merged
        found = growths_in(pairs, owners.get)
    ranked = sorted(found, key=lambda frame: -abs(found[frame].growth))
    least = _LEAST_SHARE * abs(growth)
    named = [frame for frame in ranked[:_MOST_CAUSES] if abs(found[frame].growth) >= least]
    parts = {frame: {stack: seconds[stack] for stack in seconds if owners[stack] == frame} for frame in named}
    causes = [_cause(frame, found[frame], part, lines.get(frame)) for frame, part in parts.items()]

    rest = {stack: both for stack, both in seconds.items() if owners[stack] not in named}
    if growth and _growth(rest.values()) / growth > 1 - ACCOUNTED_FOR and (common := _common_to(rest)):
        frame, part = common
        for function in growths_in(pairs, lambda stack: frame if stack in part else None).values():
            causes.append(_cause(frame, function, {}, lines.get(frame)))
    causes.sort(key=lambda each: -each.growth * growth)
    return causes if causes and causes[0].growth * growth > 0 else []


def _net_of_moves(
    found: dict[Frame, Function], owners: dict[Frames, Frame], seconds: Seconds, growth: float
) -> dict[Frames, Frame]:
    """Work that has moved between functions is put down to the changed one that both run under."""
    paths = {}
    for frame in found:
        stack = max((each for each in seconds if owners[each] == frame), key=lambda each: max(seconds[each]))
        upto = stack.index(frame) + 1 if frame in stack else len(stack)
        paths[frame] = [each for each in stack[:upto] if each.owner is Owner.CHANGE]
    ranked = sorted(found, key=lambda frame: -found[frame].growth / growth)
    for loser in (each for each in reversed(ranked) if found[each].growth / growth < -_LEAST_SHARE):
        for winner in (each for each in ranked if found[each].growth / growth > 0):
            if shared := [each for each in paths[winner] if each in paths[loser]]:
                return {stack: shared[-1] for stack, frame in owners.items() if frame in (winner, loser)}
    return {}


def _common_to(seconds: Seconds) -> tuple[Frame, set[Frames]] | None:
    """The innermost function of the project that most of their change runs under, or else their file."""

    def holding_most(places_of: Callable[[Frames], Iterable[Frame]]) -> dict[Frame, set[Frames]]:
        stacks = defaultdict(set)
        for stack in seconds:
            for place in (each for each in places_of(stack) if each.owner >= Owner.PROJECT):
                stacks[place].add(stack)
        return {
            place: under
            for place, under in stacks.items()
            if _growth(map(seconds.__getitem__, under)) / _growth(seconds.values()) >= ACCOUNTED_FOR
        }

    def file_of(stack: Frames) -> list[Frame]:
        owner = owner_of(stack)
        return [Frame(MANY, owner.file, min(owner.owner, Owner.PROJECT))]

    def depth(item: tuple[Frame, set[Frames]]) -> tuple[Owner, int]:
        frame, under = item
        return frame.owner, min(stack.index(frame) if frame in stack else 0 for stack in under)

    return max((holding_most(iter) or holding_most(file_of)).items(), key=depth, default=None)


def _cause(frame: Frame, function: Function, part: Seconds, line: int | None) -> Cause:
    cause = Cause(frame.name, frame.file, function.base_seconds, function.head_seconds, line=line)
    cause.is_changed = frame.owner is Owner.CHANGE
    if inner := _where_it_went(frame, part):
        cut = _added(
            (stack[: stack.index(inner) + 1], both) for stack, both in part.items() if inner in stack
        )
        cause.inner = own_time_of(inner, cut) if inner != frame else None
    cause.is_spread = not inner
    return cause


def _where_it_went(owner: Frame, part: Seconds) -> Frame | None:
    """The function whose own time changed most, or else the innermost that most of the change runs under."""
    own: dict[Frame, float] = defaultdict(float)
    under: dict[Frame, float] = defaultdict(float)
    depths, growth = {}, _growth(part.values())
    for stack, (base, head) in part.items():
        own[stack[-1]] += (head - base) / growth
        for depth, frame in enumerate(dict.fromkeys(itertools.takewhile(owner.__ne__, reversed(stack)))):
            under[frame] += (head - base) / growth
            depths[frame] = len(stack) - depth
    if max(own.values(), default=0) >= _MOST_OF_IT:
        return max(own, key=own.__getitem__)
    return max((each for each in under if under[each] >= ACCOUNTED_FOR), key=depths.__getitem__, default=None)


def _added(stacks: Iterable[tuple[Frames, Sequence[float]]]) -> Seconds:
    sums: dict[Frames, list[float]] = defaultdict(lambda: [0.0, 0.0])
    for stack, (base, head) in stacks:
        sums[stack] = [sums[stack][0] + base, sums[stack][1] + head]
    return sums


def _growth(seconds: Iterable[Sequence[float]]) -> float:
    return sum(head - base for base, head in seconds)
