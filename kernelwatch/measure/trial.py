"""One case's progress in a run."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum

from ..model import Benchmark, Case, Measurement
from .witness import Trail


class Company(IntEnum):
    """How much of another contender a case can bear."""

    TOGETHER = 0  # all are set up at once, and their samples alternate
    IN_TURN = 1  # one sets up, samples and tears down before the next begins
    ALONE = 2  # nor is any other process alive, and each turn has an import of its own


@dataclass(eq=False)
class Trial:
    measurement: Measurement
    cases: Mapping[str, Case]  # by contender; a build may lack the case
    company: Company = Company.TOGETHER
    is_answered: bool = False  # by stored rounds, so it is left alone
    stored: Measurement | None = None  # whose rounds count if the first new one bears them out
    reused_rounds: int = 0
    is_watched: bool = False  # a round has seen what it shares and reaches
    trail: Trail = field(default_factory=Trail)
    calls_to_reach: int = 0  # if changed code ran only after that many
    waited_seconds: float = 0.0  # for such code, past its own share of the time
    has_written: bool = False  # a set-up has been seen to write a file that the contenders share
    is_checked: bool = False
    is_threaded: bool = False
    warm_seconds: dict[str, float] = field(default_factory=dict)  # of a call after the first, by contender
    call_seconds: float = 0.0  # what one call by every contender costs, set-ups included
    costs: list[float] = field(default_factory=list)  # the seconds of each of this run's rounds
    overhead: float = 0.0  # the part of the last that gave no samples
    new_rounds: int = 0  # those that this run has added
    output: str = ""  # what a worker printed, the failing one if any
    profile: bytes = b""

    @property
    def name(self) -> str:
        return self.measurement.name

    @property
    def case(self) -> Case:
        return next(reversed(list(self.cases.values())))

    @property
    def benchmark(self) -> Benchmark:
        return self.case.benchmark

    @property
    def live(self) -> list[str]:
        return [name for name in self.cases if name not in self.measurement.problems]

    @property
    def needs_whole_machine(self) -> bool:
        return self.is_threaded or self.company is not Company.TOGETHER

    @property
    def cost(self) -> float:
        """A guess at the seconds of its next round, imports aside."""
        costs = self.costs[-3:] or [self.measurement.seconds / max(1, len(self.measurement.rounds))]
        return max(1e-3, min(statistics.median(costs), costs[-1]))

    @property
    def batch_key(self) -> tuple[object, ...]:
        """Equal for the trials that one import can serve."""
        benchmark = self.benchmark
        return benchmark.module, benchmark.cache_key or "", benchmark.unit == "bytes", self.is_watched
