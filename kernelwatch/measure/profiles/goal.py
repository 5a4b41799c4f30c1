"""Rounds in which both sides are profiled, until it is clear where the change in time went."""

import math
import random
import statistics

from ...model import SIDES, Explanation, Round, Suite
from ...verdict import DEFAULT_THRESHOLD, Evidence
from ...verdict.evidence import THOROUGH_CALLS
from ...verdict.intervals import combine
from ..changes.differences import Differences
from ..rounds.sampling import OpenCase
from ..rounds.worker import NotMeasured
from ..schedule.goals import Assessment, Census, Urgency
from ..schedule.state import CaseState, Plan
from .causes import ACCOUNTED_FOR, causes_in
from .changes import Pair, Timing, changes_in, stacks_in
from .frames import Namer
from .recording import Recording, native_library
from .shares import Profile, share_out

# A new period in each process keeps the ticks from falling in step with the calls.
PERIOD_NANOSECONDS = 400_000, 600_000
ROUND_SECONDS, LONGEST_ROUND_SECONDS = 0.5, 2.0
MOST_ROUNDS = 40
_UNCHANGED = 0.01  # of the whole, within which there is nothing to explain
_RARE_COST_HINT = 0.05
_DISTURBED_BEYOND = 8  # times the rounds' median distance from their usual ratio


class Profiles:
    """The goal for one case. `collect` is its `afterwards`."""

    def __init__(self, suite: Suite, differences: Differences, fewest_rounds: int) -> None:
        self._suite, self._differences, self._fewest_rounds = suite, differences, fewest_rounds
        self._library = native_library()._name
        self._profiles: dict[int, dict[str, Profile]] = {}  # by round
        self._discounts: list[float] = []  # an unprofiled turn's time over a profiled neighbour's

    def collect(self, state: CaseState, opened: OpenCase) -> None:
        """A round that is thrown away has its profiles replaced by those of the next."""
        try:
            recording = opened.worker.request("recording", Recording, turns=len(opened.turns))
        except NotMeasured as error:
            raise error.during("profiling") from None
        times, plain = list(map(min, opened.turns)), set(recording.plain_turns)
        self._discounts += [
            times[at] / times[at - 1] for at in plain if at and at - 1 not in plain and times[at - 1] > 0
        ]
        namer = Namer(
            recording, self._suite, self._differences.builds[opened.contender], self._differences.changed
        )
        ticks = share_out(recording.samples, [namer.place(*stack) for stack in recording.stacks])
        profile = Profile(ticks, namer.lines)
        self._profiles.setdefault(len(state.measurement.rounds), {})[opened.contender] = profile

    def assess(self, state: CaseState, census: Census) -> Assessment | None:
        if state.measurement.problems or state.new_rounds >= MOST_ROUNDS or self._is_clear(state):
            return None
        seconds = min(max(ROUND_SECONDS, state.cost.overhead), LONGEST_ROUND_SECONDS)
        profiler = {"library": self._library, "period": random.randrange(*PERIOD_NANOSECONDS)}
        plan = Plan(seconds, 0, THOROUGH_CALLS, 2 * seconds, is_watched=not state.seen, profiler=profiler)
        return Assessment(Urgency.OPEN if state.new_rounds else Urgency.OWED, plan, state.cost.total)

    def explanation(self, state: CaseState, base: str, head: str) -> Explanation | None:
        """None if no round has a profile of both sides."""
        if not (pairs := self._pairs(state)):
            return None
        old, new = (statistics.fmean(pair[side].seconds for pair in pairs) for side in (0, 1))
        return Explanation(
            state.name, base, head, old, new, changes_in(pairs), stacks_in(pairs), causes=causes_in(pairs)
        )

    def _pairs(self, state: CaseState) -> list[Pair]:
        """The machine drifts, so each round gives only its ratio and its shares, and all have one level."""
        rounds = [
            (samples, [self._profiles[at][side] for side in SIDES])
            for at, samples in enumerate(state.measurement.rounds)
            if all(side in samples and self._profiles[at][side].ticks for side in SIDES)
        ]
        if not rounds:
            return []
        has_rare_cost = _has_rare_cost(Evidence.of(state.measurement))
        times = [_seconds(samples, has_rare_cost) for samples, _ in rounds]
        changes = [math.log(new / old) for old, new in times]
        usual = statistics.median(changes)
        spread = max(_UNCHANGED, statistics.median(abs(change - usual) for change in changes))
        slower = int(usual > 0)
        level = statistics.median(both[slower] for both in times)
        level *= min(1.0, statistics.median(self._discounts or [1.0]))
        return [
            (Timing(base, level * both[0] / both[slower]), Timing(head, level * both[1] / both[slower]))
            for both, change, (_, (base, head)) in zip(times, changes, rounds, strict=True)
            if abs(change - usual) <= _DISTURBED_BEYOND * spread
        ]

    def _is_clear(self, state: CaseState) -> bool:
        if len(pairs := self._pairs(state)) < self._fewest_rounds:
            return False
        whole = combine([head.seconds / base.seconds - 1 for base, head in pairs], 0.05)
        evidence = Evidence.of(state.measurement)
        if evidence.excess > max(_RARE_COST_HINT, abs(whole.change)) and not _has_rare_cost(evidence):
            return False
        if not (causes := causes_in(pairs)):
            return abs(whole.change) + whole.half_width(0.05) < _UNCHANGED
        # More rounds may yet order several causes otherwise, or single one out of many functions.
        is_single = not causes[0].is_spread and changes_in(pairs)
        counted = causes if len(pairs) >= 2 * self._fewest_rounds else causes[:1] if is_single else []
        growth = whole.change * pairs[0][0].seconds
        return sum(each.growth for each in counted) * growth >= ACCOUNTED_FOR * growth**2


def _has_rare_cost(evidence: Evidence) -> bool:
    excess = combine(evidence.excesses or [0.0], 0.05)
    return abs(excess.change) > max(DEFAULT_THRESHOLD, excess.half_width(0.05))


def _seconds(samples: Round, has_rare_cost: bool) -> tuple[float, float]:
    """Of a call on each side. Typical samples would leave out a cost that few calls pay."""
    base, head = (samples[side] for side in SIDES)
    if has_rare_cost and base.mean and head.mean:
        return base.mean, head.mean
    # A delay distorts the longer call least, so that one keeps its own time and the ratio gives the other's.
    slower = max(base, head, key=lambda side: side.offset)
    typical = max(statistics.median(slower.values), 1e-12)
    return typical * math.exp(base.offset - slower.offset), typical * math.exp(head.offset - slower.offset)
