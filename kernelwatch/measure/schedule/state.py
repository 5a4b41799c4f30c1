"""A case's progress in a run, what its next round should be, and what came of one."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal

from ...model import Benchmark, Case, Imported, Measurement, Problem, Round
from ..changes.trail import Trail


class Isolation(IntEnum):
    """How far the contenders of a case must be kept apart."""

    TOGETHER = 0  # all are set up at once, and their samples alternate
    IN_TURN = 1  # one sets up, samples and tears down before the next begins
    ALONE = 2  # nor is any other round under way, and each turn has an import of its own


@dataclass(frozen=True)
class Needs:
    """What rounds have shown about how a case must be run."""

    isolation: Isolation = Isolation.TOGETHER
    is_threaded: bool = False
    is_soon_warm: bool = False  # the shortest turns have been found to be long enough
    has_written: bool = False  # a set-up has been seen to write a file that the contenders share
    private_files: frozenset[str] = frozenset()

    @property
    def whole_machine(self) -> bool:
        return self.is_threaded or self.isolation is not Isolation.TOGETHER


@dataclass(frozen=True)
class Plan:
    """What one round should be."""

    seconds: float  # of sampling,
    precision: float = 0.0  # unless its log ratios have this standard error sooner
    calls: int = 1  # it goes on until each contender has made this many,
    seconds_for_calls: float = 0.0  # as far as they fit in this; see `long_rounds.affordable_calls`
    is_watched: bool = False  # for what the case shares and reaches
    is_recorded: bool = False  # its samples go to asv's results, so the benchmark's `repeat` counts
    is_long: bool = False  # each case has one such
    limit: float = math.inf  # a request that takes longer is given up on, and is no failure
    profiler: Mapping[str, object] | None = None  # its settings, if the turns are to be profiled
    weighing: Literal["", "peak", "functions"] = ""  # of the first call's memory


@dataclass(frozen=True)
class Cost:
    """Of a round, in seconds."""

    own: float = 0.0  # without the import
    sampling: float = 0.0  # the part of that which gave samples
    call: float = 0.0  # of one call by every contender, with its set-up if it needs one
    imports: float = 0.0  # of its batch
    share_of_imports: float = 0.0

    @property
    def total(self) -> float:
        return self.own + self.share_of_imports

    @property
    def overhead(self) -> float:
        return self.total - self.sampling


@dataclass(frozen=True)
class Seen:
    """What a watched round has found."""

    trail: Trail = field(default_factory=Trail)  # with that of earlier rounds
    inputs: Mapping[str, str] = field(default_factory=dict)  # their digests
    is_untouched: bool = False
    is_near_a_change: bool = False  # changed code has not run, though code that leads to it has
    rounds: int = 1  # that have been watched


@dataclass(frozen=True)
class Imports:
    """Those that a round has paid for."""

    found: Mapping[str, Mapping[str, Imported]]  # by contender and package
    is_watched: bool


@dataclass(frozen=True)
class Sampled:
    samples: Round  # none if watching has distorted them
    cost: Cost
    needs: Needs = Needs()
    is_long: bool = False
    seen: Seen | None = None
    problems: Mapping[str, Problem] = field(default_factory=dict)
    warm_seconds: Mapping[str, float] = field(default_factory=dict)  # of a call after the first
    output: str = ""  # what a worker printed, the failing one if any
    imports: Imports | None = None


@dataclass(frozen=True)
class Retry:
    """The round has shown that the case must be run in another way."""

    needs: Needs


@dataclass(frozen=True)
class Failed:
    """A contender has failed, perhaps only for the markers, the fork or the other contenders."""

    sampled: Sampled  # with those failures among its problems
    collided: frozenset[str] = frozenset()  # whose file, port or lock another process was seen to use


Outcome = Sampled | Retry | Failed


@dataclass(frozen=True)
class Doubt:
    """A failure that is being tried again: first alone, and then, if that passes, as before."""

    first: Failed
    alone: Sampled | None = None


@dataclass(frozen=True, eq=False)
class CaseState:
    measurement: Measurement
    cases: dict[str, Case]  # by contender; a build may lack the case
    needs: Needs = Needs()
    doubt: Doubt | None = None
    seen: Seen | None = None
    is_answered: bool = False  # by stored rounds, so it is left alone
    stored: Measurement | None = None  # whose rounds count if the first new one bears them out
    reused_rounds: int = 0
    new_rounds: int = 0  # those that this run has added
    has_had_long_round: bool = False
    costs: tuple[Cost, ...] = ()  # of each of this run's rounds, those that gave nothing too
    warm_seconds: Mapping[str, float] = field(default_factory=dict)
    imports: tuple[Imports, ...] = ()
    output: str = ""
    profile: bytes = b""

    @property
    def name(self) -> str:
        return self.measurement.name

    @property
    def last(self) -> str:
        """The contender that in a comparison is the head."""
        return next(reversed(self.cases), "")

    @property
    def case(self) -> Case:
        return self.cases[self.last]

    @property
    def benchmark(self) -> Benchmark:
        return self.case.benchmark

    @property
    def live(self) -> list[str]:
        return [name for name in self.cases if name not in self.measurement.problems]

    @property
    def failure(self) -> str:
        """Why it fails on the last contender."""
        problem = self.measurement.problems.get(self.last)
        return problem.reason if problem and problem.kind == "failed" else ""

    @property
    def trail(self) -> Trail:
        return self.seen.trail if self.seen else Trail()

    @property
    def cost(self) -> Cost:
        """A guess at its next round's: the middle one of the last three."""
        recent = {each.total: each for each in self.costs[-3:]}
        return recent[statistics.median_low(recent)] if recent else Cost()
