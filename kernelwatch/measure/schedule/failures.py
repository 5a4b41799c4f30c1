"""Spares a run in which nothing works from trying every case."""

from collections import Counter

from ...model import Problem
from .state import CaseState

ENOUGH_ALIKE = 10


class Failures:
    """A case that is spared is `failed` too, so nothing passes on the strength of its neighbours."""

    def __init__(self) -> None:
        self._alike: Counter[tuple[str, str]] = Counter()  # by module and reason
        self._hopeless: dict[str, str] = {}  # the reason, by module
        self._has_any_worked = False

    def note(self, state: CaseState) -> None:
        """After its first round."""
        self._has_any_worked |= state.last in state.live
        if reason := state.failure:
            module = state.benchmark.module
            self._alike[module, reason] += 1
            if self._alike[module, reason] == ENOUGH_ALIKE:
                why = f"not tried, after {ENOUGH_ALIKE} cases of its module failed with: {reason}"
                self._hopeless[module] = why

    def foreseen(self, state: CaseState) -> dict[str, Problem]:
        """By contender; nothing for a case that is to be tried."""
        why = not (self._has_any_worked or state.costs) and self._hopeless.get(state.benchmark.module)
        if not why:
            return {}
        return {name: Problem("failed" if name == state.last else "skipped", why) for name in state.live}
