"""Takes a round, and finds out whether a failure in it is the case's own."""

import math
import re
from dataclasses import replace

import msgspec

from .lane import Lane
from .round import Round
from .sampling import Plan
from .seat import Batch
from .trial import Company, Trial
from .worker import NotMeasured

# These come from the code itself, and not from company or a fork.
_OWN_FAULT = re.compile(
    r"setup_cache|(check_answer: )?(Attribute|Import|ModuleNotFound|Name|Type|Value|Key|Assertion)Error"
)


def take_round(lane: Lane, batch: Batch, trial: Trial, plan: Plan) -> None:
    """Add a round to the trial, or note on it what went wrong. One contender's trouble spares the others.

    A failure is tried again as asv would have run the case. If it passes then, that proves little: it is
    forgiven only if the sides were seen to collide, or if it comes back with what was taken away.
    """
    if any(case.benchmark.holds for case in trial.cases.values()):
        trial.company = Company.ALONE
    first = _attempt(lane, batch, trial, plan)
    if math.isfinite(plan.limit) or not _may_be_ours(first, lane, batch):
        return first.record()
    company, trial.company = trial.company, Company.ALONE
    alone = _attempt(lane, replace(batch, with_markers=False), trial, plan)
    passed = {name: error for name, error in first.failures.items() if name not in alone.failures}
    if unexplained := {name: error for name, error in passed.items() if not first.has_collided(name)}:
        trial.company = company
        if _attempt(lane, batch, trial, plan).failures:
            trial.company = Company.ALONE
        else:
            alone.errors |= {name: _as_passing(error) for name, error in unexplained.items()}
    alone.record()


def _attempt(lane: Lane, batch: Batch, trial: Trial, plan: Plan) -> Round:
    """A round starts over when it learns what the case needs, unless that would lose a failure."""
    while True:
        attempt = Round(lane, batch, trial, plan)
        attempt.run()
        if attempt.is_complete or not all(map(attempt.has_collided, attempt.failures)):
            return attempt


def _may_be_ours(attempt: Round, lane: Lane, batch: Batch) -> bool:
    """Whether it has failed for what may be the markers, the fork or the company."""
    failures = attempt.failures.values()
    has_markers = batch.is_watched and any(seat.witness.has_markers for seat in lane.seats.values())
    if not attempt.is_complete or (failures and has_markers):
        return True
    is_own = (each.was_computing or (batch.is_watched and _OWN_FAULT.match(str(each))) for each in failures)
    return attempt.company is not Company.ALONE and not all(is_own)


def _as_passing(error: NotMeasured) -> NotMeasured:
    reason = f"{error}; it passed when it was tried again"
    return NotMeasured(msgspec.structs.replace(error.problem, reason=reason, is_blocked=True), error.output)
