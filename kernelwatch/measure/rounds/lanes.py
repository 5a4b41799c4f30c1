"""The machine's lanes: threads that each run one round at a time, with launchers of their own."""

import os
import queue
import random
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from ...model import Contender, Suite
from ...quotas import allowed_cpus
from ..changes.differences import Differences
from ..schedule.batches import Batch
from ..schedule.state import CaseState, Outcome, Plan
from .launcher import Launcher, SharedImport
from .layout import Layout
from .processes import Processes
from .round import Afterwards, Common, Lane, run_round

_LONGEST_WAIT = 1.0


class RealLanes:
    """`cpus` are those that the workers are held to."""

    now: Callable[[], float] = staticmethod(time.monotonic)

    def __init__(
        self,
        processes: Processes,
        suite: Suite,
        contenders: Sequence[Contender],
        jobs: int = 1,
        cpus: Sequence[int] | None = None,
        differences: Differences | None = None,
        afterwards: Afterwards = lambda state, sampled: None,
    ) -> None:
        def launchers() -> Mapping[str, Launcher]:
            return {each.name: Launcher(processes, suite, each, differences) for each in contenders}

        def hold() -> None:
            if cpus and hasattr(os, "sched_setaffinity"):
                os.sched_setaffinity(0, cpus)  # of this thread, whose workers inherit it

        common = Common(suite, differences, afterwards)
        self._processes = processes
        self._lanes = [Lane(launchers(), common, cpu, random.Random()) for cpu in _cpus_of_lanes(jobs, cpus)]
        self._threads = [ThreadPoolExecutor(1, initializer=hold) for _ in self._lanes]
        self._batches: dict[int, tuple[Batch, SharedImport]] = {}
        self._ended: queue.SimpleQueue[tuple[int, Future[Outcome]]] = queue.SimpleQueue()
        self.count = len(self._lanes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        if kind:
            self._processes.cancel()
        for thread, lane in zip(self._threads, self._lanes, strict=True):
            thread.shutdown()
            lane.dismiss()

    def start(self, lane: int, batch: Batch, state: CaseState, plan: Plan) -> None:
        future = self._threads[lane].submit(self._run, lane, batch, state, plan)
        future.add_done_callback(lambda future: self._ended.put((lane, future)))

    def wait(self) -> tuple[int, Outcome] | None:
        try:
            lane, future = self._ended.get(timeout=_LONGEST_WAIT)
        except queue.Empty:
            return None
        return lane, future.result()

    def _run(self, lane: int, batch: Batch, state: CaseState, plan: Plan) -> Outcome:
        self._processes.raise_if_cancelled()
        if lane not in self._batches or self._batches[lane][0] is not batch:
            self._lanes[lane].dismiss()
            benchmarks = {case.benchmark: None for each in batch for case in each.state.cases.values()}
            shared = SharedImport(tuple(benchmarks), plan.is_watched, Layout.drawn(), len(batch))
            self._batches[lane] = batch, shared
        return run_round(self._lanes[lane], self._batches[lane][1], state, plan)


def _cpus_of_lanes(jobs: int, cpus: Sequence[int] | None) -> Sequence[int | None]:
    if jobs == 1 or not hasattr(os, "sched_getaffinity"):
        return [None]
    return list(cpus or allowed_cpus())[:jobs]
