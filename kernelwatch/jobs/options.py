"""What to measure, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..measure.finding.selection import Selection
from ..verdict import DEFAULT_THRESHOLD


@dataclass(frozen=True)
class Options:
    selection: Selection = field(default_factory=Selection)
    threshold: float = DEFAULT_THRESHOLD
    budget: float | None = None
    jobs: int | None = None
    shard: tuple[int, int] | None = None
    among: int | None = None  # the cases that share the false-alarm rate, if not just these
    attributes: Mapping[str, Any] = field(default_factory=dict)  # override the benchmarks' own
    cpus: Sequence[int] | None = None
    fresh: bool = False  # stored pairs are ignored
    trusts_stored: bool = False  # a case with stored pairs gets no new ones, as in `asv compare`
    tries_all: bool = True  # or a module is given up while nothing works
    stores: bool = True
    explains: bool = True
    judges_imports: bool = True
    is_recorded: bool = False  # the samples also go to asv's results, so every case gets new ones
    profiles: bool = False  # asv's cProfile data
    fails_on: Sequence[str] = ()  # the kinds of other costs that count for the exit status


@dataclass(frozen=True)
class Request:
    """`asv run`'s flags, beyond the `Options` that all measuring has."""

    range: str | None = None
    date_period: float | None = None
    steps: int | None = None
    set_commit_hash: str | None = None
    quick: bool = False
    dry_run: bool = False
    skips_successful: bool = False
    skips_failed: bool = False
    skips_measured_commits: bool = False
    records_samples: bool = False
    appends_samples: bool = False
    shows_output: bool = False
    durations: float = 0

    @property
    def saves(self) -> bool:
        return not (self.quick or self.dry_run)
