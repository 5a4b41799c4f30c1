"""`kernelwatch explain`: where the change in one case's time went."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..asv_adapter.project import Project
from ..errors import UsageError
from ..formatting import first_few
from ..measure.finding.selection import Selection
from ..measure.profiles.recording import native_library
from ..measure.rounds.processes import Processes
from ..measure.schedule.loop import Budget
from ..measure.schedule.state import CaseState
from ..model import Explanation
from .measuring import find_cases, jobs_for
from .options import Options
from .profiling import Profiling, can_be_profiled, problem_of
from .sides import BuildRequest, build_sides, contenders_of, suite_for

DEFAULT_BUDGET, FEWEST_ROUNDS = 30.0, 6
_MOST_NAMED = 10


def explain(
    project: Project, base: BuildRequest, head: BuildRequest, patterns: Sequence[str], options: Options
) -> Explanation:
    """Of the one case that `patterns` match, or that one of them spells out. Nothing is stored."""
    native_library()
    with project.lock(stores=False):
        old, new = build_sides(project, base, head)
        suite = suite_for(old, new, options.attributes)
        options = replace(options, selection=Selection([*patterns, *map(re.escape, patterns)]))
        jobs_for(options, 1)  # refuses CPUs that cannot be had
        budget = Budget(options.budget or DEFAULT_BUDGET)
        with Processes() as processes:
            states = find_cases(processes, suite, contenders_of(old, new), options)
            state = _the_one(states, patterns)
            return Profiling(processes, suite, old, new, options.cpus).time(state, budget, FEWEST_ROUNDS)


def _the_one(states: Sequence[CaseState], patterns: Sequence[str]) -> CaseState:
    cases = [state for state in states if state.cases]
    cases = [state for state in cases if state.name in patterns] or cases
    timed = list(filter(can_be_profiled, cases))
    if len(timed) > 1:
        names = first_few([state.name for state in timed], _MOST_NAMED, "…")
        raise UsageError("\n  ".join([f"-b must pick one case, and it matches {len(timed)}:", *names]))
    if cases and not timed:
        raise UsageError(f"{cases[0].name} does not time a call in its own process, so it has no profile")
    if not timed:
        broken = [f"; {state.name} {problem_of(state)}" for state in states]
        raise UsageError(f"no case matches {' or '.join(patterns)}{''.join(broken[:1])}")
    return timed[0]
