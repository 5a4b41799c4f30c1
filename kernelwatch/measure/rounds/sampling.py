"""Has the workers that hold a case open take turns, for as long as the round's plan says."""

import contextlib
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

from ...model import Case
from ...verdict.turns import offset_of
from ..schedule.long_rounds import affordable_calls
from ..schedule.state import CaseState, Plan
from .worker import NotMeasured, Worker

# Short enough that most samples run undisturbed, and long beside the clock's own cost.
SAMPLE_SECONDS = 0.0001
# A machine's speed changes within milliseconds, so turns are short: one sample that finds the caches cold,
# and one that does not. Past this many seconds, a sample hardly feels that.
LONE_SAMPLE_SECONDS = 0.015
# Data that only just fits the last cache takes a dozen calls to win it back. Its turns are as long as it
# takes to get this close to their least sample.
TURN_LENGTHS, WARM_WITHIN = (2, 6, 12, 24), 1.04
# The turns of a round that is exact, and lacks only calls. Shorter ones cost as much again as they time.
LONG_TURN_SECONDS = 0.001
WARM_UP_SECONDS = 0.001  # in which Python specialises a short call's code
SECONDS_FOR_A_MEDIAN = 0.12  # three turns outvote a stalled one, which is worth more than the plan's time
FEWEST_TURNS = 6  # that show how exact a round is
SLOW_CALL_SECONDS = 0.1  # past this, the first call is worth keeping as a sample,
FIRST_CALL_WITHIN = 1.15  # if it takes no longer than this, beside the later ones


class SamplingSettings(Struct):
    """The benchmark's own wishes; 0 or None where it has none."""

    number: int = 0
    least_samples: int = 0
    most_samples: int = 0
    most_seconds: float | None = None
    least_calls: int = 0
    sample_seconds: float | None = None
    warm_up_seconds: float | None = None
    has_check: bool = False


class _Turn(Struct):
    values: list[float]
    seconds: float  # with the set-ups between calls, if any
    is_threaded: bool
    overhead: float  # what watching has added to the values' sum
    memory: int | None = None  # that the first call added, if it was weighed


class Pace(NamedTuple):
    number: int  # calls in a sample
    samples: int  # in a turn

    @property
    def calls(self) -> int:
        return self.number * self.samples


ONE_CALL = Pace(1, 1)


@dataclass(eq=False)
class OpenCase:
    """A case, as one contender's worker holds it open."""

    contender: str
    case: Case
    worker: Worker
    settings: SamplingSettings = field(default_factory=SamplingSettings)
    pace: Pace = ONE_CALL
    cost: float = math.inf  # the least wall time of a call so far
    first_value: float = 0.0
    memory: int | None = None
    turns: list[list[float]] = field(default_factory=list)
    overhead: float = 0.0  # of watching, in the sum of those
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
        self.first_value = self.first_value if self.seconds else turn.values[0]
        self.memory = turn.memory
        self.cost = min(self.cost, turn.seconds / self.pace.calls)
        self.seconds += turn.seconds
        self.turns.append(turn.values)
        self.overhead += turn.overhead

    @property
    def warm_seconds(self) -> float | None:
        later = [turn[0] for turn in self.turns if turn[0] != self.first_value]
        return statistics.median(later) if later else None

    def first_seconds(self, typical: float) -> float:
        """The first sample may have had several calls."""
        return max(0.0, typical + (self.first_value - typical) * (self.settings.number or 1))

    @property
    def is_warm(self) -> bool:
        wanted = self.settings.warm_up_seconds
        return self.seconds >= (WARM_UP_SECONDS if wanted is None else wanted)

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
        return Pace(number, 1 if number * cost > LONE_SAMPLE_SECONDS else 2)

    @property
    def samples_to_warm(self) -> int:
        turn = self.turns[-1]
        return next(count for count in TURN_LENGTHS if min(turn[:count]) <= WARM_WITHIN * abs(min(turn)))


class Sampling:
    """Each turn follows another contender's, so that all find the same caches."""

    def __init__(self, opened: Sequence[OpenCase], plan: Plan) -> None:
        self._able, self._plan = list(opened), plan
        self.is_soon_warm = False
        self._cpu: int | None = None
        self._start = 0.0  # of the turns that are kept

    def make_first_calls(self, cpu: int | None) -> None:
        """On the core that the turns are likely to have, or one contender would find it cold."""
        self._cpu = cpu
        for each in self._able:
            each.pace = Pace(each.settings.number or 1, 1)
        self._pass()

    def go_on(self, cpu: int | None, state: CaseState, is_only_round: Callable[[], bool]) -> float:
        """Returns the seconds that gave samples.

        The first round of an untouched case is its only one. It need not be exact, but must be long.
        """
        self._cpu, self._start = cpu, time.monotonic() - sum(each.seconds for each in self._able)
        with _held_on(cpu):
            if not self._keeps_first_calls(state.warm_seconds, is_only_round):
                self._warm_up()
                self.is_soon_warm = state.needs.is_soon_warm or self._lengthen_turns() == TURN_LENGTHS[0]
            calls = self._affordable_calls()
            if not state.seen:
                self._sample(calls=1)
            if state.seen or (calls > self._calls() and is_only_round()):
                self._sample(calls)
        return time.monotonic() - self._start

    def _pass(self) -> None:
        for each in self._able:
            each.take_turn(self._cpu)
        self._able = [each for each in self._able if not each.error]

    def _keeps_first_calls(self, warm: Mapping[str, float], is_only_round: Callable[[], bool]) -> bool:
        if all(each.settings.number and each.settings.warm_up_seconds == 0 for each in self._able):
            return True
        if any(
            min(each.cost, abs(each.first_value)) * each.pace.number <= SLOW_CALL_SECONDS
            for each in self._able
        ):
            return False
        if all(each.first_value < FIRST_CALL_WITHIN * warm.get(each.contender, 0) for each in self._able):
            return True
        return not self._plan.is_recorded and is_only_round()

    def _warm_up(self) -> None:
        """Find each contender's pace. The last pass is kept as the first samples."""
        while True:
            was_warm = all(each.is_warm for each in self._able)
            self._start_anew(self._paces())
            paces = zip(self._able, self._paces(), strict=True)
            if was_warm and all(pace.calls <= 2 * each.pace.calls for each, pace in paces):
                return

    def _lengthen_turns(self) -> int | None:
        """Returns the length that they need, if there is time to find out. Short calls have little data."""
        for probe in TURN_LENGTHS[1:]:
            is_affordable = FEWEST_TURNS * probe * sum(each.cost for each in self._able) < self._plan.seconds
            if not (is_affordable and all(each.pace.number == 1 < each.pace.samples for each in self._able)):
                break
            self._start_anew([Pace(1, probe)] * len(self._able))
            if (needed := min((each.samples_to_warm for each in self._able), default=0)) < probe:
                self._start_anew([Pace(1, needed)] * len(self._able))
                return needed
        return None

    def _start_anew(self, paces: Sequence[Pace]) -> None:
        for each, pace in zip(self._able, paces, strict=True):
            each.pace, each.turns, each.overhead = pace, [], 0.0
        self._start = time.monotonic()
        self._pass()

    def _paces(self) -> list[Pace]:
        """Equal paces keep a sample's fixed costs out of the ratio, unless the contenders are far apart."""
        suited = [each.suited_pace() for each in self._able]
        slowest = min(suited, key=lambda pace: pace.calls, default=ONE_CALL)
        return [pace if pace.calls > 4 * slowest.calls else slowest for pace in suited]

    def _calls(self) -> int:
        return min((sum(map(len, each.turns)) * each.pace.number for each in self._able), default=0)

    def _affordable_calls(self) -> int:
        timed = min((min(each.turns[-1]) for each in self._able), default=0.0)
        call_seconds = sum(each.cost for each in self._able)
        return affordable_calls(self._plan.calls, self._plan.seconds_for_calls, call_seconds, timed)

    def _sample(self, calls: int) -> None:
        """Work between two turns changes the next by a few percent, so most follow each other at once."""
        while self._able and (count := self._turns_wanted(calls)) > 0:
            for _ in range(min(count, max(FEWEST_TURNS - 1, len(self._able[0].turns) // 2))):
                self._pass()
            if self._calls() < calls and self._is_exact_enough():
                self._stretch_turns()

    def _stretch_turns(self) -> None:
        if not any(each.has_fixed_calls for each in self._able):
            times = int(LONG_TURN_SECONDS / max(each.pace.calls * each.cost for each in self._able))
            for each in self._able:
                each.pace = Pace(each.pace.number, each.pace.samples * max(1, times))

    def _turns_wanted(self, calls: int) -> int:
        plan, slowest = self._plan, min(self._able, key=lambda each: each.pace.calls)
        settings, turns, seconds = slowest.settings, len(slowest.turns), time.monotonic() - self._start
        most = settings.most_samples - turns if slowest.has_fixed_calls else sys.maxsize

        def turns_until(end: float) -> int:
            return int((min(end, settings.most_seconds or math.inf) - seconds) * turns / seconds)

        steady = sum(math.ceil(len(turn) / 2) for turn in slowest.turns)
        if plan.is_recorded and (steady < settings.least_samples or self._calls() < settings.least_calls):
            return min(1, most)
        # A rare cost comes on top of the calls that were thought to fit.
        lacking = min(
            math.ceil((calls - self._calls()) / slowest.pace.calls), turns_until(4 * plan.seconds_for_calls)
        )
        for_a_median = min(3 - turns, turns_until(SECONDS_FOR_A_MEDIAN)) if plan.precision else 0
        if lacking <= 0 and self._is_exact_enough():
            return 0
        return min(most, lacking if lacking > 0 else max(for_a_median, turns_until(plan.seconds)))

    def _is_exact_enough(self) -> bool:
        if not (self._plan.precision and self._able and len(self._able[0].turns) >= FEWEST_TURNS):
            return False
        reference, *others = self._able
        offsets = (offset_of(other.turns, reference.turns) for other in others)
        # A large change shows through more noise.
        return all((error or 0) < max(self._plan.precision, abs(at) / 25) for at, error in offsets)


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
