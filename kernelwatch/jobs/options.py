"""What to measure, and how."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..measure.selection import Selection
from ..verdict import DEFAULT_THRESHOLD


@dataclass(frozen=True)
class Options:
    selection: Selection = field(default_factory=Selection)
    threshold: float = DEFAULT_THRESHOLD
    budget: float | None = None
    jobs: int | None = None
    shard: tuple[int, int] | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict)  # override the benchmarks' own
    cpus: Sequence[int] | None = None
    fresh: bool = False  # stored pairs are ignored
    resumes: bool = True  # stored pairs that were inconclusive get more
    stores: bool = True
    explains: bool = True
    is_recorded: bool = False  # the samples also go to asv's results, so every case gets new ones
    profiles: bool = False  # asv's cProfile data
