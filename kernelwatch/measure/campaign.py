"""Runs waves of rounds over a run's cases: a first look at all, suspects at once, then where the doubt is."""

import itertools
import math
import os
import queue
import random
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from dataclasses import dataclass

from ..model import Contender, Suite
from .attempts import take_round
from .differences import Differences
from .gate import Gate
from .goals import Goal, Need
from .lane import Afterwards, Lane, Lore
from .processes import Processes
from .schedule import allot
from .seat import Batch, Layout, Seat
from .trial import Trial

MOST_IN_A_BATCH = 250
FEWEST_WORTH_AN_IMPORT = 20
# A suspect waits for company for this many times as long as its module takes to import.
IMPORTS_BEFORE_CONFIRMING = 10
SLOW_IMPORT_SECONDS = 3.0
# Past the budget, suspects get this share of it again, or these seconds.
OVERTIME_SHARE, LEAST_OVERTIME = 0.5, 10.0
_USUAL_ROUNDS = 5
_REPORT_SECONDS = 1.0


@dataclass(frozen=True)
class Status:
    looked_at: int
    settled: int
    cases: int
    seconds_spent: float
    seconds_left: float | None  # a guess, once there is something to go by
    finished: Sequence[Trial] = ()  # by this run, in the order in which they were


@dataclass(frozen=True)
class Resources:
    seconds: float = math.inf
    bounds_suspects: bool = True  # otherwise they get whatever time they need
    jobs: int = 1
    cpus: Sequence[int] | None = None  # that the workers are held to


class Campaign:
    """The trials hold what has been measured so far at every moment, so an interruption loses nothing.

    Without `watches`, the contenders are trusted to share nothing.
    """

    def __init__(
        self,
        processes: Processes,
        suite: Suite,
        contenders: Sequence[Contender],
        goal: Goal,
        resources: Resources,
        differences: Differences | None = None,
        afterwards: Afterwards = lambda trial, players: None,
        *,
        watches: bool = True,
    ) -> None:
        self._watches = watches
        self._processes, self._goal, self._resources = processes, goal, resources
        self._chance = random.Random()
        self._lock = threading.Lock()
        self._lanes: queue.SimpleQueue[Lane] = queue.SimpleQueue()
        gate, lore = Gate(), Lore()
        for cpu in _cpus_of_lanes(resources):
            seats = {each.name: Seat(processes, suite, each, differences) for each in contenders}
            self._lanes.put(Lane(seats, gate, lore, cpu, differences, afterwards))
        self._jobs = self._lanes.qsize()

    def run(self, trials: Sequence[Trial], report: Callable[[Status], None] = lambda status: None) -> None:
        self._trials, self._start, self._overtime = trials, time.monotonic(), 0.0
        for trial in trials:
            trial.is_watched |= not self._watches
        self._goal.survey(trials)
        self._needs = {
            trial: need for trial in trials if not trial.is_answered and (need := self._goal.need(trial))
        }
        self._unseen = set(self._needs)
        self._finished: list[Trial] = []
        self._import_shares: dict[Trial, float] = defaultdict(float)
        self._import_seconds: dict[str, float] = {}  # by module
        self._rounds, self._rounds_seconds = 0, 0.0
        with futures.ThreadPoolExecutor(self._jobs) as pool:
            try:
                self._keep_lanes_busy(pool, report)
            except BaseException:
                self._processes.cancel()
                pool.shutdown(cancel_futures=True)
                raise
            finally:
                for trial in trials:
                    trial.measurement.is_finished = trial not in self._needs
        for trial in trials:
            trial.measurement.is_finished = True

    def _keep_lanes_busy(self, pool: futures.Executor, report: Callable[[Status], None]) -> None:
        """A lane that finds a wave used up begins the next, with the trials that no other lane holds."""
        waiting: deque[list[Trial]] = deque()
        running: dict[futures.Future, list[Trial]] = {}
        while True:
            if not waiting:
                waiting += self._batches(self._next_wave(held=set().union(*running.values())))
            if waiting:
                batch = waiting.popleft()
                running[pool.submit(self._run_in_lane, batch)] = batch
                if len(running) < self._jobs:
                    continue
            if not running:
                return
            while not (ended := futures.wait(running, _REPORT_SECONDS, futures.FIRST_COMPLETED).done):
                report(self._status())
            for each in ended:
                del running[each]
                each.result()
            report(self._status())

    def _seconds_left(self) -> float:
        return self._resources.seconds - (time.monotonic() - self._start)

    def _cost(self, trial: Trial) -> float:
        return trial.cost + self._import_shares[trial]

    def _may_go_first(self, trial: Trial) -> bool:
        need = self._needs.get(trial, Need.NOTHING)
        if need is Need.SUSPECT and self._seconds_left() <= 0:
            most = max(LEAST_OVERTIME, OVERTIME_SHARE * self._resources.seconds)
            return not self._resources.bounds_suspects or self._overtime < most
        return need is Need.OWED or (need is Need.SUSPECT and self._seconds_left() > 0)

    def _may_go(self, trial: Trial) -> bool:
        return self._may_go_first(trial) or self._cost(trial) <= self._seconds_left()

    def _lanes_taken(self, trial: Trial) -> int:
        return self._jobs if trial.needs_whole_machine else 1

    def _next_wave(self, held: set[Trial]) -> list[Trial]:
        self._goal.survey(self._trials)
        with self._lock:
            pending = list(self._needs)
        self._share = max(0, self._seconds_left()) * self._jobs / max(1, len(pending))
        free = [trial for trial in pending if trial not in held and self._may_go(trial)]
        if first := list(filter(self._may_go_first, free)):
            return first
        soon = [trial for trial in free if self._needs[trial] is Need.SOON]
        return self._within_budget(soon, held, Need.SOON) or self._within_budget(free, held, Need.MORE)

    def _within_budget(self, trials: list[Trial], held: set[Trial], least: Need) -> list[Trial]:
        """Held trials claim their time too, or a free lane would spend it on whatever was left over."""
        rivals = [each for each in held if each.new_rounds and least <= self._needs.get(each, 0) <= Need.SOON]
        demands = [
            self._goal.demand(each, self._cost(each)).times(self._lanes_taken(each))
            for each in trials + rivals
        ]
        counts = allot(demands, self._seconds_left() * self._jobs)
        return [trial for trial, count in zip(trials, counts, strict=False) if count]

    def _batches(self, trials: Sequence[Trial]) -> Iterator[list[Trial]]:
        """A new order each time keeps one case from always following another."""
        groups = defaultdict(list)
        for trial in self._chance.sample(trials, len(trials)):
            groups[trial.batch_key].append(trial)
        size = min(MOST_IN_A_BATCH, max(FEWEST_WORTH_AN_IMPORT, math.ceil(len(trials) / self._jobs)))
        for group in sorted(groups.values(), key=len, reverse=True):  # so that the lanes end together
            count = math.ceil(len(group) / size)
            if group[0].is_watched and (seconds := self._import_seconds.get(group[0].benchmark.module)):
                count = min(count, math.ceil(sum(trial.cost for trial in group) / (4 * seconds)))
            yield from (group[first::count] for first in range(count))

    def _run_in_lane(self, trials: list[Trial]) -> None:
        lane = self._lanes.get()
        try:
            if self._resources.cpus and hasattr(os, "sched_setaffinity"):
                os.sched_setaffinity(0, self._resources.cpus)  # of this thread, whose workers inherit it
            waiting = deque(trials)
            while waiting:
                done = self._run_batch(lane, waiting, may_break_off=True)
                while suspects := list(filter(self._is_pressing, done)):
                    for batch in self._batches([*suspects, *self._passengers(done)]):
                        self._run_batch(lane, deque(batch), may_break_off=False)
        finally:
            self._lanes.put(lane)

    def _passengers(self, trials: Sequence[Trial]) -> list[Trial]:
        """Cases in doubt that share a suspect's slow import, as many as cost less than that import."""
        if (seconds := self._import_seconds[trials[0].benchmark.module]) < SLOW_IMPORT_SECONDS:
            return []
        in_doubt = [trial for trial in trials if self._needs.get(trial) in (Need.MORE, Need.SOON)]
        in_doubt.sort(key=lambda trial: trial.cost)
        totals = itertools.accumulate(trial.cost for trial in in_doubt)
        return [trial for trial, total in zip(in_doubt, totals, strict=True) if total <= seconds]

    def _is_pressing(self, trial: Trial) -> bool:
        """A look that had to be thrown away is taken again at once: the change reaches that case."""
        is_owed = self._needs.get(trial) is Need.OWED
        return self._may_go_first(trial) and not (is_owed and trial.new_rounds)

    def _run_batch(self, lane: Lane, waiting: deque[Trial], *, may_break_off: bool) -> list[Trial]:
        """One round of each trial, from one import. Returns those that had one."""
        benchmarks = {case.benchmark: None for trial in waiting for case in trial.cases.values()}
        layout = Layout(self._chance.randrange(10**8, 10**9), self._chance.randrange(4096))
        batch = Batch(tuple(benchmarks), not waiting[0].is_watched, layout)
        start, lane.loading_seconds, done, has_suspect = time.monotonic(), 0.0, [], False
        try:
            while waiting:
                self._processes.raise_if_cancelled()
                trial = waiting.popleft()
                if self._may_go(trial):
                    self._take_round(lane, batch, trial)
                    done.append(trial)
                    has_suspect |= self._needs.get(trial) is Need.SUSPECT and trial.benchmark.type == "time"
                worthwhile = max(2.0, IMPORTS_BEFORE_CONFIRMING * lane.loading_seconds)
                if may_break_off and has_suspect and time.monotonic() - start > worthwhile:
                    break
        finally:
            lane.dismiss()
        for trial in done:
            self._import_seconds[trial.benchmark.module] = lane.loading_seconds
            self._import_shares[trial] = lane.loading_seconds / len(done)
            trial.overhead += self._import_shares[trial]
            trial.measurement.seconds += self._import_shares[trial]
        return done

    def _take_round(self, lane: Lane, batch: Batch, trial: Trial) -> None:
        start, is_late = time.monotonic(), self._needs[trial] is Need.SUSPECT and self._seconds_left() <= 0
        take_round(lane, batch, trial, self._goal.plan(trial, self._share / self._lanes_taken(trial)))
        need, seconds = self._goal.need(trial), time.monotonic() - start
        with self._lock:
            self._unseen.discard(trial)
            self._rounds, self._rounds_seconds = self._rounds + 1, self._rounds_seconds + seconds
            self._overtime += is_late * seconds / self._jobs
            if need:
                self._needs[trial] = need
            else:
                del self._needs[trial]
                self._finished.append(trial)

    def _status(self) -> Status:
        cases, unseen, pending = len(self._trials), len(self._unseen), len(self._needs)
        left = None
        if self._rounds:
            each = self._rounds_seconds / self._rounds / self._jobs
            in_doubt = (pending - unseen) * cases / max(1, cases - unseen)
            later = in_doubt * (_USUAL_ROUNDS - 1 if unseen else 2) * each
            left = max(unseen * each, min(unseen * each + later, self._seconds_left()))
        return Status(
            cases - unseen, cases - pending, cases, time.monotonic() - self._start, left, self._finished
        )


def _cpus_of_lanes(resources: Resources) -> Sequence[int | None]:
    if resources.jobs == 1 or not hasattr(os, "sched_getaffinity"):
        return [None]
    return list(resources.cpus or sorted(os.sched_getaffinity(0)))[: resources.jobs]
