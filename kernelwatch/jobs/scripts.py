"""A command may name a script of the working tree, which is then the same on both sides."""

import shlex
from collections.abc import Iterable

from ..measure.changes.differences import Differences
from ..measure.changes.sources import changed_sources
from ..measure.schedule.state import CaseState
from ..model import Problem, Suite

_INTERPRETERS = ("sh", "bash", "dash", "zsh", "perl", "node", "ruby")


def fail_changed_scripts(states: Iterable[CaseState], suite: Suite, differences: Differences) -> None:
    """The workers see a Python script for themselves."""
    if suite.kind != "statement" or not suite.tree:
        return
    changed = {suite.tree / name: name for name in changed_sources(*differences.builds.values())}
    for state in (each for each in states if each.cases and each.benchmark.command):
        words = shlex.split(state.benchmark.command)
        scripts = words if words[0].rpartition("/")[2] in _INTERPRETERS else words[:1]
        for name in filter(None, (changed.get((suite.root / each).resolve()) for each in scripts)):
            why = f"it runs {name} from the checkout on both sides, and that has changed"
            state.measurement.problems |= dict.fromkeys(state.cases, Problem("failed", why))
