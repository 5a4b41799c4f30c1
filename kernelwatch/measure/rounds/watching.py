"""Gathers what the workers of one watched round report: what they share, and what they meet of the change."""

import contextlib
import functools
import operator
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from ..changes.differences import Differences
from ..changes.trail import Trail
from .launcher import Launcher
from .sampling import OpenCase
from .witness import Observation
from .worker import NotMeasured

MOST_OVERHEAD = 0.01


class Watching:
    """In a round that is not watched, it hears only of `setup_cache`."""

    def __init__(
        self, launchers: Mapping[str, Launcher], differences: Differences | None, is_on: bool
    ) -> None:
        self._launchers, self._differences, self._is_on = launchers, differences, is_on
        self.shares: dict[str, set[str]] = defaultdict(set)  # "a port", "a file" and so on, by contender
        self.trails: dict[str, Trail] = defaultdict(Trail)
        self._has_marked_a_value = False

    def note(self, contender: str, seen: Observation) -> None:
        self.shares[contender] |= {seen.shares} - {""}
        self.trails[contender] |= self._launchers[contender].witness.trail_of(seen)

    def observe(self, opened: OpenCase) -> None:
        if self._is_on and opened.worker.is_alive:
            with contextlib.suppress(NotMeasured):
                seen = opened.worker.request("observe", Observation)
                self.note(opened.contender, seen)
                # A tracked value may be anything that a marker changes, such as a count of calls.
                self._has_marked_a_value |= bool(seen.called) and opened.case.benchmark.type != "time"

    def prove_origin(self, opened: OpenCase) -> None:
        """A changed module that is in neither build may help to set a case up, but not be what is timed."""
        trail, witness = self.trails[opened.contender], self._launchers[opened.contender].witness
        if self._is_on and trail.borrowed and not trail.foreign:
            for path in trail.borrowed.intersection(opened.worker.request("files_in_a_call", list[str])):
                why = f"it times {witness.place_of(path)}: that has changed, and is in neither build"
                self.trails[opened.contender] = replace(trail, foreign=why)

    def has_distorted(self, opened: OpenCase) -> bool:
        return self._has_marked_a_value or opened.overhead > MOST_OVERHEAD * abs(sum(map(sum, opened.turns)))

    @property
    def trail(self) -> Trail:
        return functools.reduce(operator.or_, self.trails.values(), Trail())

    @property
    def is_untouched(self) -> bool:
        differences = self._differences
        if not differences or differences.reaches_everything or differences.is_identical:
            return False
        inputs = {each.inputs for each in self.trails.values()}
        return len(inputs) <= 1 and not any(each.is_touched for each in self.trails.values())

    @property
    def is_near_a_change(self) -> bool:
        called, leads_to = self.trail.coverage.called, self._differences.leads_to if self._differences else {}
        return any(called.isdisjoint(ends) for each in called for ends in leads_to.get(each, ()))
