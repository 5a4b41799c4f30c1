"""One round that shows in which functions the first call's memory rose on each side."""

from collections import Counter

from ...model import BASE, HEAD, Suite
from ...verdict.costs import Part
from ..changes.differences import Differences
from ..rounds.sampling import OpenCase
from ..schedule.goals import Assessment, Census, Urgency
from ..schedule.state import CaseState, Plan
from .causes import owner_of
from .frames import Frame, Namer
from .recording import Recording


class Allocations:
    """The goal for one case. `collect` is its `afterwards`."""

    def __init__(self, suite: Suite, differences: Differences) -> None:
        self._suite, self._differences = suite, differences
        self._rises: dict[str, Counter[Frame]] = {}
        self._lines: dict[Frame, int] = {}

    def assess(self, state: CaseState, census: Census) -> Assessment | None:
        return None if state.costs else Assessment(Urgency.OWED, Plan(0, weighing="functions"))

    def collect(self, state: CaseState, opened: OpenCase) -> None:
        recording, side = opened.worker.request("recording", Recording, turns=1), opened.contender
        namer = Namer(recording, self._suite, self._differences.builds[side], self._differences.changed)
        rises = self._rises[side] = Counter[Frame]()
        for stack, rise in zip(recording.stacks, recording.rises, strict=True):
            if frames := namer.place(*stack).python:
                rises[owner_of(frames)] += rise
        self._lines = namer.lines if side == HEAD else self._lines

    def parts(self) -> list[Part]:
        base, head = self._rises.get(BASE), self._rises.get(HEAD)
        if base is None or head is None:
            return []
        return [Part(each.name, head[each] - base[each], each.file, self._lines.get(each)) for each in head]
