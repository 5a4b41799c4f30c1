"""Measures, with the base commit's own suite, the cases that the base cannot run as they are today.

A case is not new just because its module imports something new, or because it has moved or gained a
parameter along with that.
"""

from dataclasses import replace

from ..errors import UsageError
from ..measure.trial import Trial
from ..measure.worker import one_line
from ..model import BASE, Measurement
from ..terminal import say
from ..verdict import Judgement, Verdict, judge_all
from ..verdict.judgement import incomparable
from .options import Options
from .pairing import Pairing, pair
from .sides import Side
from .suite_history import suite_of_commit


def pair_with_bases_suite(today: Pairing, base: Side, head: Side, options: Options) -> Pairing | None:
    """Its trials are those that both sides could run. Today's are marked where a slowdown may still hide."""
    new = {trial.name: trial for trial, found in _judged(today.trials) if found.verdict is Verdict.NEW}
    if not new:
        return None
    if not (suite := suite_of_commit(today.suite, base.build.installation)):
        for trial in new.values():
            if BASE not in trial.cases and _has_failed(trial.measurement):
                _give_up(trial.measurement, "its commit has no suite to take instead")
        return None

    say("Looking in the base commit's suite for the cases that it cannot run as they are now")
    cases = today.shard.cases if today.shard else len(today.trials)
    try:
        earlier = pair(
            suite,
            base,
            head,
            replace(options, shard=None, is_recorded=False, among=cases),
            always_pairs=True,
            is_wanted=lambda trial: trial.name in new or trial.name not in today.names,
        )
    except UsageError as error:
        for trial in new.values():
            if _has_failed(trial.measurement):
                _give_up(trial.measurement, f"its own suite cannot be run: {one_line(str(error))}")
        return None

    # By the function's name, which outlasts a move to another module or a new parameter.
    troubles = {
        _function_of(trial) if trial.cases else trial.name: found
        for trial, found in _judged(earlier.trials)
        if trial.measurement.problems and found.verdict is not Verdict.NEW
    }
    compared = [trial for trial in earlier.trials if not trial.measurement.problems]
    for trial in compared:
        trial.measurement.is_of_bases_suite = True
        new.pop(trial.name, None)
    for trial in new.values():
        trouble = troubles.get(_function_of(trial)) or troubles.get(trial.benchmark.module)
        if trouble and (trouble.verdict is not Verdict.SKIPPED or _has_failed(trial.measurement)):
            _give_up(trial.measurement, f"with its own suite the case is {trouble.verdict}: {trouble.reason}")
    return replace(earlier, trials=compared)


def _judged(trials: list[Trial]) -> list[tuple[Trial, Judgement]]:
    return list(zip(trials, judge_all([each.measurement for each in trials]), strict=True))


def _function_of(trial: Trial) -> str:
    """With its class, but without its module and parameters."""
    return trial.benchmark.target.partition("[")[0].split("::", 1)[-1]


def _has_failed(measurement: Measurement) -> bool:
    """A base that skips a case has only said that it lacks something."""
    return measurement.problems[BASE].kind == "failed"


def _give_up(measurement: Measurement, why: str) -> None:
    problem = measurement.problems[BASE]
    measurement.problems[BASE] = incomparable(f"the base {problem.kind} ({problem.reason}), and {why}")
