"""Folds the outcome of a round into its case's state."""

import math
from dataclasses import replace

import msgspec

from ...verdict.agreement import bears_out
from .state import CaseState, Doubt, Failed, Isolation, Outcome, Retry, Sampled


def advance(state: CaseState, outcome: Outcome) -> CaseState:
    """A failure is tried again as asv would have run the case.

    If it passes then, that proves little. It is forgiven only if the contenders were seen to collide, or if
    it comes back with what was taken away.
    """
    if isinstance(outcome, Retry):
        return replace(state, needs=outcome.needs)
    if state.doubt is None:
        if isinstance(outcome, Sampled):
            return _with_round(state, outcome)
        alone = replace(outcome.sampled.needs, isolation=Isolation.ALONE)
        return replace(state, doubt=Doubt(outcome), needs=alone)

    first, sampled = state.doubt.first, outcome.sampled if isinstance(outcome, Failed) else outcome
    retried = state.doubt.alone or sampled
    unexplained = _failing(first.sampled) - _failing(retried) - first.collided
    if unexplained and not state.doubt.alone:
        return replace(state, doubt=Doubt(first, retried), needs=first.sampled.needs)
    if not unexplained or _failing(sampled):
        return _with_round(state, retried)
    problems = {
        name: msgspec.structs.replace(
            p, reason=f"{p.reason}; it passed when it was tried again", is_blocked=True
        )
        for name, p in first.sampled.problems.items()
        if name in unexplained
    }
    return _with_round(
        state, replace(retried, problems={**retried.problems, **problems}, output=first.sampled.output)
    )


def _failing(sampled: Sampled) -> set[str]:
    return {name for name, problem in sampled.problems.items() if problem.kind == "failed"}


def _with_round(state: CaseState, sampled: Sampled) -> CaseState:
    old = state.measurement
    new = msgspec.structs.replace(
        old, problems={**old.problems, **sampled.problems}, seconds=old.seconds + sampled.cost.total
    )
    if sampled.seen:
        new.inputs = dict(sampled.seen.inputs)
        new.basis = "untouched" if sampled.seen.is_untouched else "measured"
    reused = state.reused_rounds
    if samples := {name: each for name, each in sampled.samples.items() if name not in new.problems}:
        new.rounds = [*old.rounds, samples]
        if not state.new_rounds and state.stored and bears_out(new, state.stored):
            new.rounds, new.among = state.stored.rounds + new.rounds, state.stored.among
            reused = len(state.stored.rounds)
    warm = {name: min(s, state.warm_seconds.get(name, math.inf)) for name, s in sampled.warm_seconds.items()}
    return replace(
        state,
        measurement=new,
        needs=sampled.needs,
        doubt=None,
        seen=sampled.seen or state.seen,
        reused_rounds=reused,
        new_rounds=state.new_rounds + bool(samples),
        has_had_long_round=state.has_had_long_round or (sampled.is_long and bool(samples)),
        costs=(*state.costs, sampled.cost),
        warm_seconds={**state.warm_seconds, **warm},
        imports=(*state.imports, sampled.imports) if sampled.imports else state.imports,
        output=sampled.output or state.output,
    )
