"""Has the open workers of one round take turns, until their ratios are clear or the time is up."""

import contextlib
import math
import os
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

from ..model import BASE, HEAD, Case
from ..verdict.evidence import LONG_ROUND_CALLS
from ..verdict.rules import GROSS_CHANGE, leeway_of_a_look
from ..verdict.turns import offset_of
from .worker import NotMeasured, Worker

# Short enough that most samples run undisturbed, and long beside the clock's own cost.
SAMPLE_SECONDS = 0.0002
# A turn finds the caches cold, and its later samples do not. The longer a call, the less that matters.
TURN_SECONDS = 0.006
MOST_SAMPLES_IN_A_TURN = 6
# Data that only just fits the last cache takes a dozen calls to win it back, so a turn grows while its
# second half is this much faster than its first.
STILL_WARMING = 0.96
SAMPLES_IN_A_GROWING_TURN = range(4, 13)
LONE_SAMPLE_SECONDS = 0.015
WARM_UP_SECONDS = 0.001
SLOW_CALL_SECONDS = 0.1  # past this, a warm-up is worth saving
FIRST_CALL_WITHIN = 1.15  # of the later ones, to count as a sample
FEWEST_TURNS = 4
FEWEST_TURNS_FOR_STOPPING = 8
MOST_TURNS = 2000
# A case that the change reaches makes the first many calls, which meet a random cost of one in 500 but for
# one time in 60. Changed code that is one step away is given the second, and more if they are this quick.
CALLS_OF_A_TOUCHED_CASE, MOST_CALLS_TO_REACH, LEAST_SECONDS_TO_REACH = 2048, 4096, 0.25
LONGEST_CALL_OF_A_LONG_ROUND = 0.0025
MOST_TURNS_OF_A_DOUBTFUL_LOOK = 5


class Settings(Struct):
    """The benchmark's own wishes; 0 or None where it has none."""

    number: int = 0
    least_samples: int = 0
    most_samples: int = 0
    most_seconds: float | None = None
    least_calls: int = 0
    sample_seconds: float | None = None
    warm_up_seconds: float | None = None


class _Turn(Struct):
    values: list[float]
    seconds: float  # with the set-ups between calls, if any
    is_threaded: bool


@dataclass(frozen=True)
class Plan:
    """How long one round samples."""

    seconds: float
    precision: float = 0.0  # it may stop once its log ratios have this standard error
    calls: int = 1  # it goes on until each contender has made this many,
    seconds_for_calls: float = 0.0  # but for no longer than this
    is_recorded: bool = False  # its samples go to asv's results, so the benchmark's `repeat` counts
    limit: float = math.inf  # a request that takes longer is given up on, and is no failure
    profiler: dict[str, object] | None = None  # its settings, if the turns are to be profiled
    seconds_to_be_long: float = 0.0  # it makes `LONG_ROUND_CALLS` if they take no longer than this
    seconds_to_reach: float = 0.0  # the longest that it goes on past that, for a case that the change reaches
    seconds_to_wait: float = 0.0  # and further, for changed code nearby


class Pace(NamedTuple):
    number: int  # calls in a sample
    samples: int  # in a turn


ONE_CALL = Pace(1, 1)


@dataclass(eq=False)
class Player:
    """A contender whose worker has the case open."""

    name: str
    case: Case
    worker: Worker
    settings: Settings = field(default_factory=Settings)
    pace: Pace = ONE_CALL
    cost: float = math.inf  # the least wall time of a call so far
    first_value: float | None = None
    turns: list[list[float]] = field(default_factory=list)
    seconds: float = 0.0
    is_threaded: bool = False
    error: NotMeasured | None = None

    def take_turn(self, cpu: int | None) -> None:
        try:
            turn = self.worker.request(
                "turn", _Turn, number=self.pace.number, count=self.pace.samples, cpu=cpu
            )
        except NotMeasured as error:
            self.error = error
            return
        self.is_threaded |= turn.is_threaded
        if self.is_threaded:
            self.worker.suspend()
        self.cost = min(self.cost, turn.seconds / math.prod(self.pace))
        self.seconds += turn.seconds
        self.turns.append(turn.values)
        if self.first_value is None:
            self.first_value = turn.values[0]

    def began_warm(self, warm_seconds: float) -> bool:
        """Whether its first call is as good a sample as a later one that took this long."""
        return (self.first_value or 0) < FIRST_CALL_WITHIN * warm_seconds

    @property
    def has_fixed_calls(self) -> bool:
        """Whether the benchmark says exactly how often a process may call it."""
        return bool(self.settings.number and self.settings.most_samples)

    def suited_pace(self) -> Pace:
        if self.has_fixed_calls:
            return Pace(self.settings.number, 1)
        seconds, cost = self.settings.sample_seconds or SAMPLE_SECONDS, max(self.cost, 1e-9)
        # A power of two, so that work done every 2**n calls falls equally often in each sample.
        number = self.settings.number or 2 ** max(0, round(math.log2(seconds / cost)))
        fewest = 1 if number * cost > LONE_SAMPLE_SECONDS else 2
        return Pace(number, max(fewest, min(MOST_SAMPLES_IN_A_TURN, round(TURN_SECONDS / (number * cost)))))


class Sampling:
    """`settle` is told whether the players use threads, and gives a core to hold them on."""

    def __init__(
        self,
        players: Sequence[Player],
        plan: Plan,
        chance: random.Random,
        settle: Callable[[bool], int | None],
    ) -> None:
        self._players, self._plan, self._settle = list(players), plan, settle
        self._order = chance.sample(self._players, len(self._players))
        self._cpu: int | None = None
        self.is_spoilt = False  # a player started threads after it had been given one core
        self.calls_to_reach = 0  # if changed code that was waited for has run
        self.waited_seconds = 0.0
        self.kept_seconds = 0.0  # without the warm-up

    def run(
        self,
        trusts_first_call: Callable[[], bool],
        is_a_look: Callable[[], bool],
        nearby: Callable[[], set[str]] = set,
    ) -> None:
        for player in self._players:
            player.pace = Pace(player.settings.number or 1, 1)
        start = time.monotonic()
        self._pass()
        is_cold = all(each.settings.number and each.settings.warm_up_seconds == 0 for each in self._players)
        is_time = self._players[0].case.benchmark.type == "time"
        self._cpu = self._settle(any(each.is_threaded for each in self._players))
        if not is_time or not self._order:
            return
        with _held_on(self._cpu):
            is_slow = all(_timed_cost(each) > SLOW_CALL_SECONDS for each in self._order)
            if not is_cold and not (is_slow and trusts_first_call()):
                start = self._lengthen_turns(self._warm_up())
                if is_slow and all(each.began_warm(min(each.turns[-1])) for each in self._order):
                    for player in self._order:
                        player.turns.insert(0, [player.first_value or 0.0])
            self._sample(start)
            self._go_on(is_a_look, nearby, start)
            while self._is_doubtful() and is_a_look():
                self._pass()
        self.kept_seconds = time.monotonic() - start
        self.is_spoilt = self._cpu is not None and any(each.is_threaded for each in self._players)

    def _pass(self) -> None:
        """Each turn follows another contender's, so that all find the same caches."""
        for player in self._order:
            player.take_turn(self._cpu)
        self._order = [player for player in self._order if not player.error]

    def _warm_up(self) -> float:
        """Find each player's pace. The last pass is kept as the first samples; returns when it began."""
        while True:
            self._set_paces()
            was_warm = all(each.seconds >= _warm_up_seconds(each) for each in self._order)
            for player in self._order:
                player.turns.clear()
            start = time.monotonic()
            self._pass()
            if was_warm and all(math.prod(p.suited_pace()) <= 2 * math.prod(p.pace) for p in self._order):
                return start
            if was_warm and self._paces() == [player.pace for player in self._order]:
                return start

    def _lengthen_turns(self, start: float) -> float:
        while self._order and self._is_still_warming(time.monotonic() - start):
            for player in self._order:
                player.pace = Pace(player.pace.number, 2 * player.pace.samples)
                player.turns.clear()
            start = time.monotonic()
            self._pass()
        return start

    def _is_still_warming(self, pass_seconds: float) -> bool:
        turns = [player.turns[-1] for player in self._order]
        return pass_seconds * FEWEST_TURNS < self._plan.seconds and all(
            len(turn) in SAMPLES_IN_A_GROWING_TURN
            and min(turn[len(turn) // 2 :]) < STILL_WARMING * min(turn[: len(turn) // 2])
            for turn in turns
        )

    def _paces(self) -> list[Pace]:
        """Equal paces keep a sample's fixed costs out of the ratio, unless the contenders are far apart."""
        suited = [player.suited_pace() for player in self._order]
        slowest = min(suited, key=math.prod, default=ONE_CALL)
        return [pace if math.prod(pace) > 4 * math.prod(slowest) else slowest for pace in suited]

    def _set_paces(self) -> None:
        for player, pace in zip(self._order, self._paces(), strict=True):
            player.pace = pace

    def _sample(self, start: float) -> None:
        next_look = FEWEST_TURNS_FOR_STOPPING
        is_clear = False
        while self._order:
            turns = len(self._order[0].turns)
            if self._plan.precision and turns >= next_look:
                next_look, is_clear = turns + max(2, turns // 4), self._is_clear()
            if self._is_enough(turns, time.monotonic() - start, is_clear):
                return
            self._pass()

    def _is_enough(self, turns: int, seconds: float, is_clear: bool) -> bool:
        plan, player = self._plan, min(self._order, key=lambda each: math.prod(each.pace))
        settings, calls = player.settings, turns * math.prod(player.pace)
        if player.has_fixed_calls and turns >= settings.most_samples:
            return True
        steady = turns * math.ceil(player.pace.samples / 2)
        if plan.is_recorded and (steady < settings.least_samples or calls < settings.least_calls):
            return False
        if turns >= MOST_TURNS or seconds > (settings.most_seconds or math.inf):
            return True
        if calls < LONG_ROUND_CALLS and self._can_be_long(seconds):
            return False
        next_ends = seconds * (turns + 1) / turns
        if calls < plan.calls and next_ends < plan.seconds_for_calls:
            return False
        return is_clear or next_ends > plan.seconds * (1 if turns >= FEWEST_TURNS else 2)

    def _can_be_long(self, seconds: float) -> bool:
        """A rare cost comes on top of the usual calls. It adds nothing to a case that is far slower."""
        usual = LONG_ROUND_CALLS * sum(player.cost for player in self._order)
        is_quick = (
            min(min(each.cost, min(each.turns[-1])) for each in self._order) <= LONGEST_CALL_OF_A_LONG_ROUND
        )
        return (
            is_quick
            and max(usual, seconds / 4) <= self._plan.seconds_to_be_long
            and not self._is_far_slower()
        )

    def _is_far_slower(self) -> bool:
        turns = {player.name: player.turns for player in self._order}
        is_known = len(turns.get(BASE, ())) >= FEWEST_TURNS and HEAD in turns
        return is_known and offset_of(turns[HEAD][:32], turns[BASE][:32])[0] > GROSS_CHANGE

    def _go_on(self, is_untouched: Callable[[], bool], nearby: Callable[[], set[str]], start: float) -> None:
        """For costs that few calls pay. It asks what is nearby again after each tenth more calls."""

        def calls() -> int:
            return min(len(each.turns) * math.prod(each.pace) for each in self._order)

        def may_go_on(most_calls: int, least_seconds: float = 0.0, more_seconds: float = 0.0) -> bool:
            seconds = time.monotonic() - start
            if seconds >= self._plan.seconds_to_reach + more_seconds or len(self._order) < len(self._players):
                return False
            is_free = not any(each.has_fixed_calls for each in self._order) and not self._is_far_slower()
            return is_free and (calls() < most_calls or seconds < least_seconds)

        limits = MOST_CALLS_TO_REACH, LEAST_SECONDS_TO_REACH, self._plan.seconds_to_wait
        awaited = nearby() if may_go_on(*limits) else set()
        while awaited and may_go_on(*limits):
            until = 1.1 * calls()
            while may_go_on(*limits) and calls() <= until:
                self._pass()
            awaited, before = nearby(), awaited
            if self._order and before - awaited:
                self.calls_to_reach = calls()
            self.waited_seconds = max(0.0, time.monotonic() - start - self._plan.seconds_to_reach)
        if may_go_on(CALLS_OF_A_TOUCHED_CASE) and calls() >= LONG_ROUND_CALLS and not is_untouched():
            while may_go_on(CALLS_OF_A_TOUCHED_CASE):
                self._pass()

    def _is_doubtful(self) -> bool:
        """Whether a few turns differ by what may be chance. More of them cost less than another import."""
        if len(self._order) != 2:
            return False
        one, other = self._order
        if len(one.turns) >= MOST_TURNS_OF_A_DOUBTFUL_LOOK or one.has_fixed_calls or other.has_fixed_calls:
            return False
        change, error = offset_of(one.turns, other.turns)
        return leeway_of_a_look(error) < abs(change) < 2 * GROSS_CHANGE

    def _is_clear(self) -> bool:
        reference, *others = self._order
        offsets = [offset_of(other.turns, reference.turns) for other in others]
        return all(
            error is not None and error < max(self._plan.precision, abs(at) / 25) for at, error in offsets
        )


@contextlib.contextmanager
def _held_on(cpu: int | None) -> Iterator[None]:
    """Cores differ in speed from moment to moment, most of all virtual ones, so all turns use one.

    The workers wait for theirs there. This thread goes there too, so that the core never falls idle.
    """
    with contextlib.ExitStack() as stack:
        if cpu is not None and cpu in (before := os.sched_getaffinity(0)):
            stack.callback(os.sched_setaffinity, 0, before)
            os.sched_setaffinity(0, {cpu})
        yield


def _timed_cost(player: Player) -> float:
    return min(player.cost, abs(player.first_value or 0)) * player.pace.number


def _warm_up_seconds(player: Player) -> float:
    wanted = player.settings.warm_up_seconds
    return WARM_UP_SECONDS if wanted is None else wanted
