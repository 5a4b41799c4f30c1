"""Samples a case in two live processes, one for each build, in random alternation."""

import contextlib
import random
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Self

from ..verdict import Measurement, Pair, Problem, is_comparable, pair_change
from .cases import Case, NotMeasured, Skipped
from .placement import last_cpu
from .worker import Calibration, Target, Worker

SIDES = ("base", "head")
# Sampling lasts as long as setting up did, within these limits: the bias of a process, which only a
# fresh pair averages away, soon outweighs what further samples would gain.
SHORTEST_SAMPLING_SECONDS = 0.12
LONGEST_SAMPLING_SECONDS = 0.75
FEWEST_BLOCKS = 4
MOST_BLOCKS = 24
# A call this long hardly gains from a warm-up, so its first timing is its sample.
SLOW_CALL_SECONDS = 0.5
# A process that has been this large may still be, and would crowd the next case.
RETIRE_ABOVE_BYTES = 1 << 30


@dataclass(eq=False)
class Job:
    """One case's progress in a run."""

    measurement: Measurement
    cases: dict[str, Case]  # by side; a build may lack the case, or list it at another index
    changes: list[float] = field(init=False)  # each pair's log ratio
    costs: list[float] = field(default_factory=list)  # the seconds of each of this run's pairs, checks aside
    output: str = ""  # what a failing worker printed

    def __post_init__(self) -> None:
        self.changes = [pair_change(pair) for pair in self.measurement.pairs if pair.base and pair.head]

    @property
    def case(self) -> Case:
        return self.cases.get("head") or self.cases["base"]

    @property
    def live_sides(self) -> list[str]:
        return [side for side in self.cases if not getattr(self.measurement, f"{side}_problem")]

    @property
    def process_group(self) -> str:
        """A module's `setup_once` timings follow each other in a process. Others get their own, as in asv."""
        may_share = self.case.setup_once and self.case.type == "time"
        return self.case.benchmark.rsplit(".", 2)[0] if may_share else self.case.name


class ProcessPair:
    def __init__(self, targets: Mapping[str, Target], chance: random.Random) -> None:
        self._targets = targets
        self._chance = chance
        self._workers: dict[str, Worker] = {}
        self._starting_seconds = 0.0
        self._measured: list[Job] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
        for job in self._measured:  # or whichever came first would seem too costly for another pair
            job.costs[-1] += self._starting_seconds / len(self._measured)

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].close()

    def measure(self, job: Job) -> None:
        """Add one pair to the job, or note on it what went wrong. One side's trouble spares the other."""
        start = time.monotonic()
        self._load(job)
        loaded = time.monotonic()
        self._prepare(job)
        prepared = time.monotonic()
        ready = job.live_sides
        if not job.costs:
            self._on_each_side(job, Worker.check_answer)
        checked = time.monotonic()
        seconds = min(max(SHORTEST_SAMPLING_SECONDS, prepared - start), LONGEST_SAMPLING_SECONDS)
        samples = self._sample(job, seconds)
        pair = Pair(*(samples[side] if side in job.live_sides else [] for side in SIDES))
        if pair.base or pair.head:
            job.measurement.pairs.append(pair)
        if is_comparable(job.measurement):
            job.changes.append(pair_change(pair))
        peaks = self._on_each_side(job, Worker.release)
        if job.live_sides != ready or max(peaks.values(), default=0) > RETIRE_ABOVE_BYTES:
            self.close()
        job.costs.append(prepared - loaded + time.monotonic() - checked)
        self._starting_seconds += loaded - start
        self._measured.append(job)

    def _load(self, job: Job) -> None:
        for side in self._shuffled_sides(job):
            with self._noting_problems(job, side):
                self._targets[side].cache_folder(job.cases[side])
                if side not in self._workers:
                    self._workers[side] = Worker(self._targets[side])
                self._workers[side].start_loading(job.cases[side])
        self._on_each_side(job, Worker.wait)

    def _prepare(self, job: Job) -> None:
        # A set-up that has not been declared reusable may use a fixed file or the like, so takes turns.
        together = job.case.setup_once
        for side in self._shuffled_sides(job):
            with self._noting_problems(job, side):
                worker = self._workers[side]
                (worker.start_preparing if together else worker.prepare)(job.cases[side])
        if together:
            self._on_each_side(job, Worker.wait)

    def _sample(self, job: Job, seconds: float) -> dict[str, list[float]]:
        start = time.monotonic()
        calibrations: dict[str, Calibration] = self._on_each_side(job, Worker.calibrate)
        is_slow = any(found.number * found.value > SLOW_CALL_SECONDS for found in calibrations.values())
        if job.case.type != "time" or is_slow or not calibrations:
            return {side: [found.value] for side, found in calibrations.items()}

        # Equal counts keep a sample's fixed costs out of the ratio, unless the builds are far apart.
        fewest = min(found.number for found in calibrations.values())
        numbers = {
            s: found.number if found.number > 4 * fewest else fewest for s, found in calibrations.items()
        }
        samples: dict[str, list[float]] = {side: [] for side in calibrations}
        for blocks in range(1, MOST_BLOCKS + 1):
            if not (order := self._shuffled_sides(job)):
                break
            # Cores differ in speed from moment to moment, most of all virtual ones, so a block stays on one.
            cpu = last_cpu(self._workers[order[0]].process.pid)
            for side in order + order[::-1]:  # ABBA or BAAB, which cancels steady drift
                if side in job.live_sides:
                    with self._noting_problems(job, side):
                        samples[side].append(self._workers[side].sample(numbers[side], cpu))
            if time.monotonic() - start >= (seconds if blocks >= FEWEST_BLOCKS else LONGEST_SAMPLING_SECONDS):
                break
        return samples

    def _shuffled_sides(self, job: Job) -> list[str]:
        sides = job.live_sides
        self._chance.shuffle(sides)
        return sides

    def _on_each_side(self, job: Job, request: Callable[[Worker], object]) -> dict:
        replies = {}
        for side in self._shuffled_sides(job):
            with self._noting_problems(job, side):
                replies[side] = request(self._workers[side])
        return replies

    @contextlib.contextmanager
    def _noting_problems(self, job: Job, side: str) -> Iterator[None]:
        try:
            yield
        except Skipped as error:
            setattr(job.measurement, f"{side}_problem", Problem("skipped", str(error)))
        except NotMeasured as error:
            setattr(job.measurement, f"{side}_problem", Problem("failed", str(error)))
            job.output = error.output
            if side in self._workers:
                self._workers.pop(side).close()
