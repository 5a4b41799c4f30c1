"""One round of one case: fresh processes for any number of contenders, from set-up to samples."""

import contextlib
import math
import os
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from . import fingerprints
from .entering import enter_round
from .lane import Lane
from .processes import current_cpu
from .sampling import Plan, Player, Sampling, Settings
from .seat import Batch, Observation
from .trial import Company, Trial
from .worker import NotMeasured

# A process that has been this large may still be, and would crowd the next case.
RETIRE_ABOVE_BYTES = 1 << 30
MOST_WATCHING_OVERHEAD = 0.01
# An untouched case is not worth a second call this long.
LONG_CALL_SECONDS = 0.5
# These come from the code itself, and not from company or a fork.
_OWN_FAULT = re.compile(
    r"(check_answer: )?(Attribute|Import|ModuleNotFound|Name|Type|Value|Key|Assertion)Error"
)


class _Again(Exception):
    """The round must start over, with what has been learnt about the trial."""


def take_round(lane: Lane, batch: Batch, trial: Trial, plan: Plan) -> None:
    """Add a round to the trial, or note on it what went wrong. One contender's trouble spares the others.

    A watched round whose times are not the builds' own adds nothing, and leaves the trial to be taken again.
    """
    if any(case.benchmark.holds for case in trial.cases.values()):
        trial.company = Company.ALONE
    while True:
        with contextlib.suppress(_Again):
            return _Round(lane, batch, trial, plan).run()


class _Round:
    def __init__(self, lane: Lane, batch: Batch, trial: Trial, plan: Plan) -> None:
        self._lane, self._batch, self._trial, self._plan = lane, batch, trial, plan
        self._names = trial.live
        self._players: dict[str, Player] = {}
        self._opened: set[str] = set()
        self._errors: dict[str, NotMeasured] = {}
        self._seen: list[Observation] = []
        self._overheads: dict[str, float] = dict.fromkeys(self._names, 0.0)  # what watching has cost each
        # A long first call may be the only sample, so it too must have the cores that it is likely to use.
        self._class = trial.benchmark.name.rpartition(".")[0]
        may_be_threaded = not trial.costs and self._class in lane.lore.threaded_classes
        self._is_whole = trial.needs_whole_machine or may_be_threaded
        self._has_company = len(lane.seats) > 1 or lane.cpu is not None
        self._is_distorted = self._is_spoilt = False
        self._sampling_seconds = self._uncounted_seconds = 0.0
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
        finally:
            self._lane.gate.leave(self._is_whole)
        self._retry_failures()
        self._record()
        trial.costs.append(time.monotonic() - start - self._uncounted_seconds)
        trial.overhead = trial.costs[-1] - self._sampling_seconds
        trial.measurement.seconds += trial.costs[-1]

    def _play(self, names: Sequence[str], plan: Plan) -> None:
        is_time = self._trial.benchmark.type == "time"
        try:
            self._open(names)
            if is_time:
                self._check(names)
            self._sample(names, plan)
            if not is_time:  # only now, so that the check's memory is not counted
                self._check(names)
            self._lane.afterwards(self._trial, self._able(names))
        finally:
            self._close(names)
        self._act_on_sharing()

    def _open(self, names: Sequence[str]) -> None:
        trial, seats = self._trial, self._lane.seats
        is_alone = trial.company is Company.ALONE
        if is_alone:
            self._lane.dismiss()
        began, seen_before = time.monotonic(), len(self._seen)
        for name in names:
            with self._noting_errors(name):
                self._seen.append(
                    seats[name].fill_cache(self._batch, trial.cases[name].benchmark, again=is_alone)
                )
        self._uncounted_seconds += 0 if is_alone else time.monotonic() - began
        if not is_alone and self._has_company and any(each.shares for each in self._seen[seen_before:]):
            trial.company = Company.ALONE
            raise _Again
        names = [name for name in names if name not in self._errors]
        began = time.monotonic()
        for name in names:
            seats[name].begin_loading(self._batch, trial.cases[name].benchmark)
        for name in names:
            with self._noting_errors(name):
                worker = seats[name].take(trial.cases[name].benchmark, may_fork=not is_alone)
                self._players[name] = Player(name, trial.cases[name], worker)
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
                self._errors[player.name] = error.during("check_answer")
            self._observe(player)
        self._uncounted_seconds += time.monotonic() - began

    def _sample(self, names: Sequence[str], plan: Plan) -> None:
        if not (players := self._able(names)):
            return
        before = self._overheads.copy()
        sampling = Sampling(players, plan, self._lane.chance, self._settle)
        sampling.run(lambda: self._trusts_first_call(players), lambda: self._is_a_look(players))
        self._sampling_seconds += sampling.kept_seconds
        for player in players:
            if player.error:
                self._errors[player.name] = player.error
            self._observe(player)
            overhead = self._overheads[player.name] - before[player.name]
            self._is_distorted |= player.case.benchmark.type == "time" and _distorts(overhead, player)
            if player.is_threaded and player.cost >= LONG_CALL_SECONDS:
                self._lane.lore.threaded_classes.add(self._class)
        if sampling.is_spoilt:  # its threads may have inherited the one core, so the processes must go too
            self._trial.is_threaded = self._is_spoilt = True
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
                self._seen.append(player.worker.request("observe", Observation))
                self._overheads[player.name] += self._seen[-1].overhead

    def _act_on_sharing(self, *, is_setting_up: bool = False) -> None:
        # asv starts the process of a `timeraw_` benchmark, and has ended it by the end of the turn.
        shared = {each.shares for each in self._seen} - {"", "a process" * self._trial.benchmark.is_raw}
        if shared and self._has_company and self._trial.company is Company.TOGETHER:
            # A set-up may have filled a cache, which the next only reads.
            if is_setting_up and shared == {"a file"} and not self._trial.has_written:
                self._trial.has_written = True
            else:
                self._trial.company = Company.IN_TURN
            raise _Again

    def _close(self, names: Sequence[str]) -> None:
        for player in filter(None, map(self._players.get, names)):
            worker, peak = player.worker, 0
            if player.name in self._opened and worker.is_alive:
                with self._noting_errors(player.name):
                    peak = worker.request("close", int)
                self._observe(player)
            self._trial.output = worker.output() or self._trial.output
            error = self._errors.get(player.name)
            is_sound = not (error and error.problem.kind == "failed") and peak < RETIRE_ABOVE_BYTES
            is_pristine = not self._is_spoilt and not any(
                each.shares or each.is_marked for each in self._seen
            )
            may_stay = is_sound and is_pristine and self._trial.company is Company.TOGETHER
            self._lane.seats[player.name].give_back(worker, player.case.benchmark, may_stay=may_stay)

    def _retry_failures(self) -> None:
        """A failure counts only once it has happened as asv would have run the case."""
        failures = [error for error in self._errors.values() if error.problem.kind == "failed"]
        if not failures or math.isfinite(self._plan.limit):
            return
        if any(each.is_marked for each in self._seen):
            self._is_distorted, self._errors = True, {}
        elif self._trial.company is not Company.ALONE and not all(map(self._is_own_fault, failures)):
            self._trial.company = Company.ALONE
            raise _Again

    def _is_own_fault(self, error: NotMeasured) -> bool:
        if error.was_computing or str(error).startswith("setup_cache"):
            return True
        return self._batch.is_watched and bool(_OWN_FAULT.match(str(error)))

    def _is_untouched(self) -> bool:
        return self._lane.knows_reach and not any(each.reached for each in self._seen)

    def _record(self) -> None:
        trial, measurement = self._trial, self._trial.measurement
        for name, error in self._errors.items():
            if not (error.problem.is_blocked and math.isfinite(self._plan.limit)):
                measurement.problems[name] = error.problem
                trial.output = error.output or trial.output
        if self._batch.is_watched:
            trial.is_watched = True
            inputs = {path for each in self._seen for path in each.inputs}
            root = next(iter(self._lane.seats.values())).suite.root
            measurement.inputs = fingerprints.digests_of_inputs(sorted(inputs), root)
            if measurement.basis != "identical":
                measurement.basis = "untouched" if self._is_untouched() else "measured"
        if self._is_distorted or any(each.is_marked for each in self._seen):
            return
        trial.is_checked = True
        enter_round(trial, self._able(self._names), is_recorded=self._plan.is_recorded)

    def _able(self, names: Sequence[str]) -> list[Player]:
        return [self._players[name] for name in names if name in self._players and name not in self._errors]

    @contextlib.contextmanager
    def _noting_errors(self, name: str) -> Iterator[None]:
        try:
            yield
        except NotMeasured as error:
            self._errors.setdefault(name, error)


def _distorts(overhead: float, player: Player) -> bool:
    return overhead > MOST_WATCHING_OVERHEAD * player.seconds and not player.case.benchmark.is_raw
