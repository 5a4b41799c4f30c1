"""One round of one case: fresh processes for any number of contenders, from set-up to samples."""

import contextlib
import math
import os
import random
import re
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import msgspec

from ...limits import assumed_limits, did_no_work
from ...model import BASE, Coverage, Imported, Problem, Round, Suite
from ...verdict.judgement import incomparable
from ...verdict.turns import KEPT_VALUES, condense
from ..changes import fingerprints
from ..changes.differences import Differences
from ..schedule.state import CaseState, Cost, Failed, Imports, Isolation, Outcome, Plan, Retry, Sampled, Seen
from .gate import Gate
from .launcher import Launcher, SharedImport
from .processes import current_cpu
from .sampling import OpenCase, Sampling, SamplingSettings
from .watching import Watching
from .worker import NotMeasured

# Given each contender's open case once it has been sampled. It may raise `NotMeasured`.
Afterwards = Callable[[CaseState, OpenCase], None]

# These come from the code itself, and not from another contender or a fork.
_OWN_FAULT = re.compile(
    r"setup_cache|(check_answer: )?(Attribute|Import|ModuleNotFound|Name|Type|Value|Key|Assertion)Error"
)
_NO_WORK = Problem("failed", "did no work: its rate is far beyond any hardware")


@dataclass
class Common:
    """To all lanes of a run."""

    suite: Suite
    differences: Differences | None
    afterwards: Afterwards
    gate: Gate = field(default_factory=Gate)
    passed_checks: set[tuple[object, ...]] = field(default_factory=set)
    # Thousands of cases meet the same hundreds of files.
    coverages: dict[tuple[frozenset[str], ...], Coverage] = field(default_factory=dict)


@dataclass
class Lane:
    launchers: Mapping[str, Launcher]
    common: Common
    cpu: int | None  # its own, if there are several lanes
    chance: random.Random
    import_seconds: float = 0.0  # of the latest
    was_threaded: bool = False  # the case before, of the same import

    def dismiss(self) -> None:
        self.was_threaded = False
        for launcher in self.launchers.values():
            launcher.dismiss()


def run_round(lane: Lane, shared: SharedImport, state: CaseState, plan: Plan) -> Outcome:
    """One contender's trouble spares the others."""
    if state.doubt and not state.doubt.alone:
        shared = replace(shared, with_markers=False)
    return _Round(lane, shared, state, plan).run()


class _Round:
    def __init__(self, lane: Lane, shared: SharedImport, state: CaseState, plan: Plan) -> None:
        self._lane, self._import, self._state, self._plan = lane, shared, state, plan
        self._needs = state.needs  # as they stand after what this round has shown
        if any(case.benchmark.holds for case in state.cases.values()):
            self._needs = replace(self._needs, isolation=Isolation.ALONE)
        self._isolation = self._needs.isolation
        self._watching = Watching(lane.launchers, lane.common.differences, plan.is_watched)
        self._opened: dict[str, OpenCase] = {}
        self._set_up: set[str] = set()
        self._errors: dict[str, NotMeasured] = {}
        self._imported: dict[str, dict[str, Imported]] = {}
        self._must_start_over = False
        # A slow first call may be the only sample, so it too must have the cores that it is likely to use.
        may_be_threaded = lane.was_threaded and not state.costs
        self._is_whole = self._needs.whole_machine or may_be_threaded or lane.cpu is None
        self._sampling_seconds = self._uncounted_seconds = 0.0
        self._output = ""
        self._ballast = [lane.chance.randrange(size) for size in (256, 512, 512, 2048, 8192, 8192)]

    def run(self) -> Outcome:
        names, plan = self._lane.chance.sample(self._state.live, len(self._state.live)), self._plan
        self._lane.common.gate.enter(self._is_whole)
        start = time.monotonic()
        try:
            if self._isolation is Isolation.TOGETHER:
                self._run_together(names, plan)
            else:
                for name in names:
                    if not self._must_start_over:
                        self._run_together([name], replace(plan, seconds=plan.seconds / len(names)))
        finally:
            self._lane.common.gate.leave(self._is_whole)
        self._lane.was_threaded = self._needs.is_threaded
        return self._outcome(time.monotonic() - start - self._uncounted_seconds)

    def _run_together(self, names: Sequence[str], plan: Plan) -> None:
        is_time = self._state.benchmark.type == "time"
        try:
            self._open(names)
            if self._must_start_over:
                return
            if is_time:
                self._check(names)
            self._sample(names, plan)
            if not is_time:  # only now, so that the check's memory is not counted
                self._check(names)
            for each in self._able(names):
                with self._noting_errors(each.contender):
                    self._watching.prove_origin(each)
                    self._lane.common.afterwards(self._state, each)
        finally:
            self._close(names)
        self._act_on_sharing()

    def _open(self, names: Sequence[str]) -> None:
        launchers, cases = self._lane.launchers, self._state.cases
        is_alone = self._isolation is Isolation.ALONE
        if is_alone:
            self._lane.dismiss()
        made_by_cache = {}
        with self._uncounted(unless=is_alone):
            for name in names:
                with self._noting_errors(name):
                    seen = launchers[name].fill_cache(self._import, cases[name].benchmark, again=is_alone)
                    made_by_cache[name] = seen.written if seen else []
                    if seen:
                        self._watching.note(name, seen)
        if not is_alone and self._has_rivals and any(self._watching.shares[name] for name in names):
            return self._start_over(isolation=Isolation.ALONE)

        names = list(made_by_cache)
        self._import_module(names)
        for name in (name for name in names if name not in self._errors):
            with self._noting_errors(name):
                worker = launchers[name].take(cases[name].benchmark, may_fork=not is_alone)
                self._opened[name] = OpenCase(name, cases[name], worker)
                self._watching.trails[name] |= launchers[name].imported

        # Until a round has been watched, set-ups may meet, so each is seen before the next begins.
        able = self._able(names)
        for together in [able] if self._state.seen else [[each] for each in able]:
            for each in together:
                self._begin_set_up(each, made_by_cache[each.contender])
            for each in together:
                with self._noting_errors(each.contender):
                    each.settings = each.worker.wait(SamplingSettings)
                    self._set_up.add(each.contender)
                self._watching.observe(each)
            self._act_on_sharing(is_setting_up=True)
            if self._must_start_over:
                return None

    def _import_module(self, names: Sequence[str]) -> None:
        """In all contenders side by side, unless they have it."""
        launchers, cases, began = self._lane.launchers, self._state.cases, time.monotonic()
        with self._uncounted(unless=self._isolation is Isolation.ALONE):
            names = [
                name for name in names if launchers[name].begin_loading(self._import, cases[name].benchmark)
            ]
            for name in names:
                launchers[name].load(cases[name].benchmark)
            for name in names:
                with self._noting_errors(name):
                    self._imported[name] = launchers[name].finish_loading()
        if names:
            self._lane.import_seconds = time.monotonic() - began

    def _begin_set_up(self, opened: OpenCase, made_by_cache: list[str]) -> None:
        suite, benchmark = self._lane.common.suite, opened.case.benchmark
        timeout = suite.attributes.get("timeout") or benchmark.timeout or suite.timeout
        opened.worker.timeout = min(timeout, self._plan.limit)
        case = {
            "target": benchmark.target,
            "params": list(zip(benchmark.param_names, opened.case.values, benchmark.params, strict=True)),
            "peer": self._lane.launchers[opened.contender].contender.peer,
            "attributes": dict(suite.attributes),
            "ballast": self._ballast,
            "made_by_cache": made_by_cache,
            "profiler": self._plan.profiler,
            "weighing": self._plan.weighing,
        }
        opened.worker.send("open", case=case)

    def _check(self, names: Sequence[str]) -> None:
        passed = self._lane.common.passed_checks
        with self._uncounted():
            for each in self._able(names):
                benchmark = each.case.benchmark
                check = each.contender, benchmark.check_key or benchmark.name, each.case.values
                if each.settings.has_check and check not in passed and not self._state.new_rounds:
                    try:
                        each.worker.request("check")
                        passed.add(check)
                    except NotMeasured as error:
                        self._errors[each.contender] = error.during("check_answer")
                    self._watching.observe(each)

    def _sample(self, names: Sequence[str], plan: Plan) -> None:
        def is_only_round() -> bool:
            for each in able:
                self._watching.observe(each)
            return not self._state.seen and self._watching.is_untouched

        able, cpu = self._able(names), self._one_core()
        sampling = Sampling(able, plan)
        sampling.make_first_calls(cpu)
        if any(each.is_threaded for each in able) or self._state.benchmark.is_raw:
            self._needs, cpu = replace(self._needs, is_threaded=True), None
        if self._state.benchmark.type == "time":
            self._take_the_machine_if_threaded()
            self._sampling_seconds += sampling.go_on(cpu, self._state, is_only_round)
            self._needs = replace(self._needs, is_soon_warm=sampling.is_soon_warm)
        for each in able:
            if each.error:
                self._errors[each.contender] = each.error
            self._watching.observe(each)
        if cpu is not None and any(each.is_threaded for each in able):
            self._start_over(is_threaded=True)

    def _take_the_machine_if_threaded(self) -> None:
        if self._needs.is_threaded and not self._is_whole:
            with self._uncounted():
                self._lane.common.gate.leave(whole=False)
                self._lane.common.gate.enter(whole=True)
            self._is_whole = True

    def _one_core(self) -> int | None:
        is_time = self._state.benchmark.type == "time"
        if self._needs.is_threaded or not is_time or not hasattr(os, "sched_setaffinity"):
            return None
        return current_cpu() if self._lane.cpu is None else self._lane.cpu

    def _act_on_sharing(self, *, is_setting_up: bool = False) -> None:
        shares = set().union(*self._watching.shares.values())
        if self._state.benchmark.is_raw:  # asv starts its process, and has ended it by the end of the turn
            shares.discard("a process")
        files = self._needs.private_files.union(*(each.shared for each in self._watching.trails.values()))
        if files != self._needs.private_files:
            for launcher in self._lane.launchers.values():
                launcher.start_over()
            self._start_over(private_files=files)
        elif shares and self._has_rivals and self._isolation is Isolation.TOGETHER:
            # A set-up may have filled a cache, which the next only reads.
            if is_setting_up and shares == {"a file"} and not self._needs.has_written:
                self._start_over(has_written=True)
            else:
                self._start_over(isolation=Isolation.IN_TURN)

    def _start_over(self, **needs: Any) -> None:
        self._needs, self._must_start_over = replace(self._needs, **needs), True

    def _close(self, names: Sequence[str]) -> None:
        for each in filter(None, map(self._opened.get, names)):
            if each.contender in self._set_up and each.worker.is_alive:
                with self._noting_errors(each.contender):
                    each.worker.request("close")
                self._watching.observe(each)
            self._output = each.worker.output() or self._output
            self._lane.launchers[each.contender].give_back(each.worker, each.case.benchmark)

    def _outcome(self, seconds: float) -> Outcome:
        failures = {name: error for name, error in self._errors.items() if error.problem.kind == "failed"}
        collided = frozenset(filter(self._has_collided, failures))
        if self._must_start_over and collided == failures.keys():
            return Retry(self._needs)
        able = [each for each in self._able(list(self._opened)) if each.turns]  # in the order of their turns
        imports = 0.0 if self._isolation is Isolation.ALONE else self._lane.import_seconds
        call = sum(each.cost for each in able)
        sampled = Sampled(
            {} if self._must_start_over else self._samples(able),
            Cost(seconds, self._sampling_seconds, call, imports, imports / self._import.cases),
            self._needs,
            self._plan.is_long,
            self._seen() if self._plan.is_watched else None,
            self._problems(able),
            {each.contender: warm for each in able if (warm := each.warm_seconds) is not None},
            next((error.output for error in self._errors.values() if error.output), self._output),
            Imports(self._imported, self._plan.is_watched) if self._imported else None,
        )
        return Failed(sampled, collided) if failures and self._may_be_ours(failures) else sampled

    def _samples(self, able: Sequence[OpenCase]) -> Round:
        if any(map(self._watching.has_distorted, able)):
            return {}
        samples = {}
        for each in able:
            kept = (self._plan.is_recorded and each.settings.most_samples) or KEPT_VALUES
            own = samples[each.contender] = condense(each.turns, able[0].turns, each.pace.number, kept)
            own.layout, own.memory = self._import.layout.seed, each.memory
            if self._state.benchmark.type == "time":
                own.first = each.first_seconds(statistics.median(own.values))
            if self._isolation is not Isolation.TOGETHER:
                own.error = None  # the machine may have drifted between the turns
        return samples

    def _seen(self) -> Seen:
        common, trail = self._lane.common, self._state.trail | self._watching.trail
        key = tuple(map(frozenset, msgspec.structs.astuple(trail.coverage)))
        return Seen(
            replace(trail, coverage=common.coverages.setdefault(key, trail.coverage)),
            fingerprints.digests_of_inputs(sorted(trail.inputs), common.suite.root),
            self._watching.is_untouched and not trail.is_touched,
            self._watching.is_near_a_change,
            self._state.seen.rounds + 1 if self._state.seen else 1,
        )

    def _problems(self, able: Sequence[OpenCase]) -> dict[str, Problem]:
        is_limited = math.isfinite(self._plan.limit)
        errors = {name: error.problem for name, error in self._errors.items()}
        problems = {name: each for name, each in errors.items() if not (each.is_blocked and is_limited)}
        problems |= {each.contender: _NO_WORK for each in able if _did_no_work(each)}
        for name, trail in self._watching.trails.items():
            if trail.foreign:
                problems[name] = Problem("failed", trail.foreign, is_blocked=True)
            for path in trail.shared:  # by some way that cannot be redirected
                why = f"both read one {os.path.basename(path)}, which changed code has written"
                problems[BASE] = incomparable(f"{why}. Give each its own")
        return problems

    def _may_be_ours(self, failures: Mapping[str, NotMeasured]) -> bool:
        """Whether they may be due to the markers, the fork or the other contenders."""
        if math.isfinite(self._plan.limit):
            return False
        has_markers = any(each.witness.has_markers for each in self._lane.launchers.values())
        if self._must_start_over or (has_markers and self._plan.is_watched):
            return True
        is_own = (
            e.was_computing or (self._plan.is_watched and _OWN_FAULT.match(str(e))) for e in failures.values()
        )
        return self._isolation is not Isolation.ALONE and not all(is_own)

    def _has_collided(self, name: str) -> bool:
        """Whether another process was seen to use a file, port or lock that the failing one may need."""
        rivals = (
            shares for each, shares in self._watching.shares.items() if each != name or not self._is_whole
        )
        is_met = self._isolation is Isolation.TOGETHER and any(shares - {"a process"} for shares in rivals)
        return is_met or self._errors[name].has_collided

    @property
    def _has_rivals(self) -> bool:
        return len(self._lane.launchers) > 1 or self._lane.cpu is not None

    def _able(self, names: Sequence[str]) -> list[OpenCase]:
        return [self._opened[name] for name in names if name in self._opened and name not in self._errors]

    @contextlib.contextmanager
    def _uncounted(self, *, unless: bool = False) -> Iterator[None]:
        """For time that the case's next round will not take again."""
        began = time.monotonic()
        yield
        self._uncounted_seconds += 0 if unless else time.monotonic() - began

    @contextlib.contextmanager
    def _noting_errors(self, name: str) -> Iterator[None]:
        try:
            yield
        except NotMeasured as error:
            self._errors.setdefault(name, error)


def _did_no_work(opened: OpenCase) -> bool:
    work, typical = opened.case.work, statistics.median(map(min, opened.turns))
    return bool(work and did_no_work(work, typical, assumed_limits(work.device, os.cpu_count() or 1)))
