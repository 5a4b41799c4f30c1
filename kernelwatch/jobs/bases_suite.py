"""Measures, with the base commit's own suite, the cases that the base cannot run as they are today.

A case is not new just because its module imports something new, or because it has moved or gained a
parameter along with that.
"""

from dataclasses import replace

from ..errors import UsageError
from ..measure.rounds.worker import one_line
from ..measure.schedule.state import CaseState
from ..model import BASE, HEAD, SIDES, Measurement, Problem
from ..terminal import say
from ..verdict import Judgement, Verdict, judge_all
from ..verdict.judgement import incomparable
from .options import Options
from .pairing import Pairing, pair
from .sides import Side
from .suite_history import edited_in_suite, suite_of_commit


def pair_with_bases_suite(today: Pairing, base: Side, head: Side, options: Options) -> Pairing | None:
    """Its cases are those that both sides could run. Today's are marked where a slowdown may still hide."""
    new = {state.name: state for state, found in _judged(today.states) if found.verdict is Verdict.NEW}
    too_new = {} if options.is_recorded else _newer_than_both(today, head)
    if not (new or too_new):
        return None
    if not (suite := suite_of_commit(today.suite, base.build.installation)):
        for state in new.values():
            if BASE not in state.cases and _has_failed(state.measurement):
                _give_up(state.measurement, "its commit has no suite to take instead")
        return None

    say("Looking in the base commit's suite for the cases that it cannot run as they are now")
    cases = today.shard.cases if today.shard else len(today.states)
    try:
        earlier = pair(
            suite,
            base,
            head,
            replace(options, shard=None, is_recorded=False, judges_imports=False, among=cases),
            always_pairs=True,
            is_wanted=lambda state: (
                state.name in new or state.name in too_new or state.name not in today.names
            ),
        )
    except UsageError as error:
        say(f"That suite cannot be run: {one_line(str(error))}")
        for state in new.values():
            if _has_failed(state.measurement):
                _give_up(state.measurement, f"its own suite cannot be run: {one_line(str(error))}")
        return None

    # By the function's name, which outlasts a move to another module or a new parameter.
    troubles = {
        _function_of(state) if state.cases else state.name: found
        for state, found in _judged(earlier.states)
        if state.measurement.problems and found.verdict is not Verdict.NEW
    }
    compared = [state for state in earlier.states if not state.measurement.problems]
    for state in compared:
        state.measurement.is_of_bases_suite = True
        new.pop(state.name, None)
    for state in new.values():
        trouble = troubles.get(_function_of(state)) or troubles.get(state.benchmark.module)
        if trouble and (trouble.verdict is not Verdict.SKIPPED or _has_failed(state.measurement)):
            _give_up(state.measurement, f"with its own suite the case is {trouble.verdict}: {trouble.reason}")
    for state in too_new.values():
        reason = f"neither commit can run it as it is today: {state.measurement.problems[HEAD].reason}"
        state.measurement.problems = dict.fromkeys(SIDES, Problem("skipped", reason))
    # What takes their place is reported even if it fails.
    kept = [
        each for each in earlier.states if not each.measurement.problems or (too_new and each.name not in new)
    ]
    return replace(earlier, states=kept)


def _newer_than_both(today: Pairing, head: Side) -> dict[str, CaseState]:
    """Those that fail on both sides, if the head is an old commit with another suite."""
    failing = {
        state.name: state
        for state in today.states
        if [each.kind for each in state.measurement.problems.values()] == ["failed", "failed"]
    }
    repository = head.project.repository
    if not (failing and repository.has_working_tree) or head.commit == repository.resolve("HEAD"):
        return {}
    return failing if edited_in_suite(today.suite, head.build.installation, head.build.installation) else {}


def _judged(states: list[CaseState]) -> list[tuple[CaseState, Judgement]]:
    return list(zip(states, judge_all([each.measurement for each in states]), strict=True))


def _function_of(state: CaseState) -> str:
    """With its class, but without its module and parameters."""
    return state.benchmark.target.partition("[")[0].split("::", 1)[-1]


def _has_failed(measurement: Measurement) -> bool:
    """A base that skips a case has only said that it lacks something."""
    return measurement.problems[BASE].kind == "failed"


def _give_up(measurement: Measurement, why: str) -> None:
    problem = measurement.problems[BASE]
    measurement.problems[BASE] = incomparable(f"the base {problem.kind} ({problem.reason}), and {why}")
