"""A share of the machine, which runs one round at a time."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec

from ..model import Coverage
from .differences import Differences
from .gate import Gate
from .sampling import Player
from .seat import Seat
from .trial import Trial

# Given the open players of a round once they have been sampled.
Afterwards = Callable[[Trial, Sequence[Player]], None]


@dataclass
class Lore:
    """What the rounds of one case have shown about its neighbours."""

    passed_checks: set[tuple[object, ...]] = field(default_factory=set)
    threaded_classes: set[str] = field(default_factory=set)
    coverages: dict[tuple[frozenset[str], ...], Coverage] = field(default_factory=dict)

    def one_like(self, coverage: Coverage) -> Coverage:
        """Thousands of cases meet the same hundreds of files."""
        return self.coverages.setdefault(tuple(map(frozenset, msgspec.structs.astuple(coverage))), coverage)


@dataclass
class Lane:
    seats: Mapping[str, Seat]
    gate: Gate  # this and `lore` are shared with the other lanes
    lore: Lore
    cpu: int | None  # its own, if there are several lanes
    differences: Differences | None
    afterwards: Afterwards
    chance: random.Random = field(default_factory=random.Random)
    loading_seconds: float = 0.0  # spent on imports, which belong to no one case

    def dismiss(self) -> None:
        for seat in self.seats.values():
            seat.dismiss()
