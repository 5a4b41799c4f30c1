"""One round of one case: fresh processes for any number of contenders, from set-up to samples."""

import contextlib
import math
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..model import BASE, Problem
from ..verdict.judgement import incomparable
from . import fingerprints
from .entering import enter_round
from .lane import Lane
from .processes import current_cpu
from .sampling import Plan, Player, Sampling, Settings
from .seat import Batch
from .trial import Company, Trial
from .witness import Observation, Trail
from .worker import NotMeasured

MOST_WATCHING_OVERHEAD = 0.01
# An untouched case is not worth a second call this long.
LONG_CALL_SECONDS = 0.5


class _Again(Exception):
    """The round must start over, with what has been learnt about the trial."""


class Round:
    """`run` takes it, and `record` enters it in the trial."""

    def __init__(self, lane: Lane, batch: Batch, trial: Trial, plan: Plan) -> None:
        self._lane, self._batch, self._trial, self._plan = lane, batch, trial, plan
        self._names = trial.live
        self._players: dict[str, Player] = {}
        self._opened: set[str] = set()
        self.errors: dict[str, NotMeasured] = {}
        self.company = trial.company
        self.is_complete = False  # otherwise it must start over
        self._shares: dict[str, set[str]] = {name: set() for name in self._names}
        self._trails = {name: Trail() for name in self._names}
        self._made_by_cache: dict[str, list[str]] = {}
        self._overheads: dict[str, float] = dict.fromkeys(self._names, 0.0)  # what watching has cost each
        # A long first call may be the only sample, so it too must have the cores that it is likely to use.
        self._class = trial.benchmark.name.rpartition(".")[0]
        may_be_threaded = not trial.costs and self._class in lane.lore.threaded_classes
        self._is_whole = trial.needs_whole_machine or may_be_threaded or lane.cpu is None
        self._has_company = len(lane.seats) > 1 or lane.cpu is not None
        self._is_distorted = False
        self._seconds = self._sampling_seconds = self._uncounted_seconds = 0.0
        self._ballast = [lane.chance.randrange(size) for size in (256, 512, 512, 2048, 8192, 8192)]

    def run(self) -> None:
        trial = self._trial
        self._lane.gate.enter(self._is_whole)
        start = time.monotonic()
        try:
            if trial.company is Company.TOGETHER:
                self._play(self._lane.chance.sample(self._names, len(self._names)), self._plan)
            else:
                share = replace(self._plan, seconds=self._plan.seconds / len(self._names))
                for name in self._lane.chance.sample(self._names, len(self._names)):
                    self._play([name], share)
            self.is_complete = True
        except _Again:
            pass
        finally:
            self._lane.gate.leave(self._is_whole)
        self._seconds = time.monotonic() - start - self._uncounted_seconds

    @property
    def failures(self) -> dict[str, NotMeasured]:
        return {name: error for name, error in self.errors.items() if error.problem.kind == "failed"}

    def has_collided(self, name: str) -> bool:
        """Whether another process was seen to use a file, port or lock that the failing one may need."""
        rivals = (shares for each, shares in self._shares.items() if each != name or not self._is_whole)
        is_met = self.company is Company.TOGETHER and any(shares - {"a process"} for shares in rivals)
        return is_met or self.errors[name].has_collided

    def _play(self, names: Sequence[str], plan: Plan) -> None:
        is_time = self._trial.benchmark.type == "time"
        try:
            self._open(names)
            if is_time:
                self._check(names)
            self._sample(names, plan)
            if not is_time:  # only now, so that the check's memory is not counted
                self._check(names)
            for player in self._able(names):
                self._prove_origin(player)
            self._lane.afterwards(self._trial, self._able(names))
        finally:
            self._close(names)
        self._act_on_sharing()

    def _open(self, names: Sequence[str]) -> None:
        trial, seats = self._trial, self._lane.seats
        is_alone = trial.company is Company.ALONE
        if is_alone:
            self._lane.dismiss()
        began = time.monotonic()
        for name in names:
            with self._noting_errors(name):
                seen = seats[name].fill_cache(self._batch, trial.cases[name].benchmark, again=is_alone)
                self._note(name, seen)
                self._made_by_cache[name] = seen.written
        self._uncounted_seconds += 0 if is_alone else time.monotonic() - began
        if not is_alone and self._has_company and any(self._shares[name] for name in names):
            trial.company = Company.ALONE
            raise _Again
        names = [name for name in names if name not in self.errors]
        began = time.monotonic()
        for name in names:
            seats[name].begin_loading(self._batch, trial.cases[name].benchmark)
        for name in names:
            with self._noting_errors(name):
                worker = seats[name].take(trial.cases[name].benchmark, may_fork=not is_alone)
                self._players[name] = Player(name, trial.cases[name], worker)
                self._trails[name] |= seats[name].imported
        if not is_alone:
            self._lane.loading_seconds += time.monotonic() - began
            self._uncounted_seconds += time.monotonic() - began

        # Until a round has been watched, set-ups may meet, so each is seen before the next begins.
        players = self._able(names)
        for together in [players] if trial.is_watched else [[player] for player in players]:
            for player in together:
                self._begin_opening(player)
            for player in together:
                with self._noting_errors(player.name):
                    player.settings = player.worker.wait(Settings)
                    self._opened.add(player.name)
                self._observe(player)
            self._act_on_sharing(is_setting_up=True)

    def _begin_opening(self, player: Player) -> None:
        seat, benchmark = self._lane.seats[player.name], player.case.benchmark
        timeout = seat.suite.attributes.get("timeout") or benchmark.timeout or seat.suite.timeout
        player.worker.timeout = min(timeout, self._plan.limit)
        case = {
            "target": benchmark.target,
            "params": list(zip(benchmark.param_names, player.case.values, benchmark.params, strict=True)),
            "peer": seat.contender.peer,
            "attributes": dict(seat.suite.attributes),
            "ballast": self._ballast,
            "made_by_cache": self._made_by_cache[player.name],
            "profiler": self._plan.profiler,
        }
        player.worker.send("open", case=case)

    def _check(self, names: Sequence[str]) -> None:
        began = time.monotonic()
        for player in () if self._trial.is_checked else self._able(names):
            benchmark, passed = player.case.benchmark, self._lane.lore.passed_checks
            check = player.name, benchmark.check_key or benchmark.name, player.case.values
            if benchmark.check_key and check in passed:
                continue
            try:
                player.worker.request("check")
                passed.add(check)
            except NotMeasured as error:
                self.errors[player.name] = error.during("check_answer")
            self._observe(player)
        self._uncounted_seconds += time.monotonic() - began

    def _sample(self, names: Sequence[str], plan: Plan) -> None:
        if not (players := self._able(names)):
            return
        before = self._overheads.copy()
        sampling = Sampling(players, plan, self._lane.chance, self._settle)
        sampling.run(
            lambda: self._trusts_first_call(players),
            lambda: self._is_a_look(players),
            lambda: self._nearby(players),
        )
        self._trial.calls_to_reach = sampling.calls_to_reach or self._trial.calls_to_reach
        self._trial.waited_seconds += sampling.waited_seconds
        self._sampling_seconds += sampling.kept_seconds
        for player in players:
            if player.error:
                self.errors[player.name] = player.error
            self._observe(player)
            overhead = self._overheads[player.name] - before[player.name]
            self._is_distorted |= player.case.benchmark.type == "time" and _distorts(overhead, player)
            if player.is_threaded and player.cost >= LONG_CALL_SECONDS:
                self._lane.lore.threaded_classes.add(self._class)
        if sampling.is_spoilt:
            self._trial.is_threaded = True
            raise _Again

    def _settle(self, is_threaded: bool) -> int | None:
        self._trial.is_threaded |= is_threaded or self._trial.benchmark.is_raw
        if self._trial.is_threaded and not self._is_whole:
            began = time.monotonic()
            self._lane.gate.leave(whole=False)
            self._lane.gate.enter(whole=True)
            self._is_whole = True
            self._uncounted_seconds += time.monotonic() - began
        if self._trial.is_threaded or not hasattr(os, "sched_setaffinity"):
            return None
        return current_cpu() if self._lane.cpu is None else self._lane.cpu

    def _trusts_first_call(self, players: Sequence[Player]) -> bool:
        if all(each.began_warm(self._trial.warm_seconds.get(each.name, 0)) for each in players):
            return True
        is_long = min(each.cost for each in players) >= LONG_CALL_SECONDS
        return is_long and self._batch.is_watched and not self._plan.is_recorded and self._is_a_look(players)

    def _is_a_look(self, players: Sequence[Player]) -> bool:
        """Whether the case is untouched so far."""
        if not self._batch.is_watched:
            return self._trial.measurement.basis == "untouched"
        for player in players:
            self._observe(player)
        return self._is_untouched()

    def _observe(self, player: Player) -> None:
        if self._batch.is_watched and player.worker.is_alive:
            with contextlib.suppress(NotMeasured):
                seen = player.worker.request("observe", Observation)
                self._note(player.name, seen)
                self._overheads[player.name] += seen.overhead
                # A tracked value may be anything that a marker changes, such as a count of calls.
                self._is_distorted |= bool(seen.called) and player.case.benchmark.type != "time"

    def _note(self, name: str, seen: Observation) -> None:
        self._shares[name] |= {seen.shares} - {""}
        self._trails[name] |= self._lane.seats[name].witness.trail_of(seen)

    def _act_on_sharing(self, *, is_setting_up: bool = False) -> None:
        if news := self._trail().shared - self._trial.trail.shared:
            self._trial.trail.shared |= news
            for seat in self._lane.seats.values():
                seat.start_over()
            raise _Again
        # asv starts the process of a `timeraw_` benchmark, and has ended it by the end of the turn.
        shared = set().union(*self._shares.values()) - {"a process" * self._trial.benchmark.is_raw}
        if shared and self._has_company and self._trial.company is Company.TOGETHER:
            # A set-up may have filled a cache, which the next only reads.
            if is_setting_up and shared == {"a file"} and not self._trial.has_written:
                self._trial.has_written = True
            else:
                self._trial.company = Company.IN_TURN
            raise _Again

    def _close(self, names: Sequence[str]) -> None:
        for player in filter(None, map(self._players.get, names)):
            worker = player.worker
            if player.name in self._opened and worker.is_alive:
                with self._noting_errors(player.name):
                    worker.request("close")
                self._observe(player)
            self._trial.output = worker.output() or self._trial.output
            self._lane.seats[player.name].give_back(worker, player.case.benchmark)

    def _trail(self) -> Trail:
        whole = Trail()
        for trail in self._trails.values():
            whole |= trail
        return whole

    def _is_untouched(self) -> bool:
        differences, (first, *others) = self._lane.differences, self._trails.values()
        if not differences or differences.reaches_everything or differences.is_identical:
            return False
        return not self._trail().is_touched and all(each.inputs == first.inputs for each in others)

    def _nearby(self, players: Sequence[Player]) -> set[str]:
        """The changed code that has not run, though code that leads to it has."""
        if not (self._batch.is_watched and self._lane.differences):
            return set()
        for player in players:
            self._observe(player)
        called, leads_to = self._trail().coverage.called, self._lane.differences.leads_to
        return {min(ends) for each in called for ends in leads_to.get(each, ()) if called.isdisjoint(ends)}

    def _prove_origin(self, player: Player) -> None:
        """A changed module that is in neither build may help to set a case up, but not be what is timed."""
        trail = self._trails[player.name]
        if trail.borrowed and not trail.foreign:
            with self._noting_errors(player.name):
                for path in trail.borrowed.intersection(player.worker.request("files_in_a_call", list[str])):
                    place = self._lane.seats[player.name].witness.place_of(path)
                    trail.foreign = f"it times {place}: that has changed, and is in neither build"

    def record(self) -> None:
        """A watched round whose times are not the builds' own adds nothing, and is taken again."""
        trial, measurement = self._trial, self._trial.measurement
        for name, error in self.errors.items():
            if not (error.problem.is_blocked and math.isfinite(self._plan.limit)):
                measurement.problems[name] = error.problem
                trial.output = error.output or trial.output
        for name, trail in self._trails.items():
            if trail.foreign:
                measurement.problems[name] = Problem("failed", trail.foreign, is_blocked=True)
        for path in self._trail().shared:  # by some way that cannot be redirected
            why = f"both read one {os.path.basename(path)}, which changed code has written. Give each its own"
            measurement.problems[BASE] = incomparable(why)
        if self._batch.is_watched:
            trial.is_watched = True
            trial.trail |= self._trail()
            trial.trail.coverage = self._lane.lore.one_like(trial.trail.coverage)
            root = next(iter(self._lane.seats.values())).suite.root
            measurement.inputs = fingerprints.digests_of_inputs(sorted(trial.trail.inputs), root)
            if measurement.basis != "identical":
                measurement.basis = "untouched" if self._is_untouched() else "measured"
        if not self._is_distorted:
            trial.is_checked = True
            enter_round(trial, self._able(self._names), is_recorded=self._plan.is_recorded)
        trial.costs.append(self._seconds)
        trial.overhead = self._seconds - self._sampling_seconds
        measurement.seconds += self._seconds

    def _able(self, names: Sequence[str]) -> list[Player]:
        return [self._players[name] for name in names if name in self._players and name not in self.errors]

    @contextlib.contextmanager
    def _noting_errors(self, name: str) -> Iterator[None]:
        try:
            yield
        except NotMeasured as error:
            self.errors.setdefault(name, error)


def _distorts(overhead: float, player: Player) -> bool:
    return overhead > MOST_WATCHING_OVERHEAD * player.seconds and not player.case.benchmark.is_raw
