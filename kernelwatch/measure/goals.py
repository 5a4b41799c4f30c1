"""What a run is after, which decides how many rounds each case gets and how long they are."""

import math
import statistics
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Protocol

from ..verdict import Evidence, Rule, Verdict, is_comparable
from ..verdict.evidence import LONG_ROUND_CALLS, THOROUGH_CALLS
from ..verdict.intervals import combine, enough_rounds
from ..verdict.judgement import Judgement, is_borne_out, judge, rule_for
from ..verdict.rules import GROSS_CHANGE, SAME_ERROR_RATE
from .sampling import Plan
from .schedule import Demand
from .trial import Trial

MOST_ROUNDS = 100
# With no budget asked for, a case is given up on after this long, or its part of this much in a large run.
# One that is near its verdict may have as much again.
PATIENCE = 15.0
PATIENCE_OF_A_RUN = 1500.0
LEAST_PATIENCE = 0.7
PATIENCE_WITH_A_LIKELY_CHANGE = 4
# A round samples for a tenth of the case's share of the time, within these limits.
ROUND_SECONDS = 0.02, 0.4
LONGEST_ROUND_SECONDS = 2.0
LONGEST_THOROUGH_SECONDS = 20.0
# The parts of the budget for one long round of each case: in all, and where it is longer than it must be.
SHARE_FOR_LONG_ROUNDS, SHARE_FOR_REACHING = 0.7, 0.05
LONGEST_LONG_ROUND, USUAL_LONG_ROUND = 10.0, 2.0
# Few cases come near changed code that has not run, so they draw on one part of it, first come first served.
SHARE_FOR_WAITING = 0.1


class Need(IntEnum):
    NOTHING = 0
    MORE = 1  # as far as the budget goes
    SOON = 2  # before those, once every case has had a look
    SUSPECT = 3  # before any other case, and a little past the budget
    OWED = 4  # whatever the budget


class Goal(Protocol):
    def survey(self, trials: Sequence[Trial]) -> None:
        """Told of the whole run before each wave of rounds."""

    def need(self, trial: Trial) -> Need: ...

    def demand(self, trial: Trial, cost: float) -> Demand: ...

    def plan(self, trial: Trial, share: float) -> Plan:
        """`share` is the seconds that the case would have, if all that are in doubt had the same."""


@dataclass
class Values:
    """A few rounds of each case, for its value and its ratios to peers."""

    rounds: int
    seconds: float  # of sampling, for each case and contender
    is_recorded: bool = False
    optional: Collection[Trial] = ()  # these are left out once the budget is spent
    limit: float = math.inf  # for them

    def survey(self, trials: Sequence[Trial]) -> None:
        pass

    def need(self, trial: Trial) -> Need:
        if not trial.live or not self._has_subject(trial):
            return Need.NOTHING
        if trial in self.optional:
            # A first round gives nothing if watching it cost too much, or if it met the limit.
            is_spent = len(trial.costs) > 1 or sum(trial.costs) > self.limit
            return Need.NOTHING if trial.new_rounds or is_spent else Need.MORE
        return Need.OWED if trial.new_rounds < self._rounds(trial) else Need.NOTHING

    def demand(self, trial: Trial, cost: float) -> Demand:
        return Demand(cost, 0, 1, 1)

    def plan(self, trial: Trial, share: float) -> Plan:
        seconds = self.seconds * len(trial.live) / self.rounds
        return Plan(
            seconds, is_recorded=self.is_recorded, limit=self.limit if trial in self.optional else math.inf
        )

    def _rounds(self, trial: Trial) -> int:
        is_time = trial.benchmark.type == "time"
        if not self.is_recorded:
            return self.rounds if is_time else 1
        return trial.benchmark.rounds or (self.rounds if is_time and trial.call_seconds < 1 else 1)

    def _has_subject(self, trial: Trial) -> bool:
        """Peers are measured only beside the contender that they are peers of."""
        return next(iter(trial.cases)) in trial.live


@dataclass
class Verdicts:
    """Rounds of a base and a head, until each case's verdict is settled."""

    threshold: float
    is_patient: bool  # only the budget limits a case's time
    cases: int | None = None  # that share the false-alarm rate, if not just these
    is_recorded: bool = False
    budget: float = 0.0
    _comparable: int = 1
    _waited: dict[Trial, float] = field(default_factory=dict)

    def survey(self, trials: Sequence[Trial]) -> None:
        self._comparable = max(1, sum(is_comparable(trial.measurement) for trial in trials))

    def need(self, trial: Trial) -> Need:
        measurement = trial.measurement
        if trial.waited_seconds:
            self._waited[trial] = trial.waited_seconds
        if measurement.problems:
            return (
                Need.OWED if trial.live and not any(map(measurement.values_of, trial.live)) else Need.NOTHING
            )
        is_short = self.is_recorded and trial.new_rounds < max(1, trial.benchmark.rounds)
        if is_short or not measurement.rounds:
            return Need.OWED
        evidence, rule = Evidence.of(measurement), self._rule(trial)
        if trial.new_rounds >= MOST_ROUNDS:
            return Need.NOTHING
        verdict = rule.decide(evidence).verdict
        if verdict not in (Verdict.SLOWER, Verdict.FASTER) and is_borne_out(measurement, evidence, rule):
            return Need.NOTHING
        if rule.is_settled(evidence):
            return Need.NOTHING
        if rule.lacks_only_rounds(evidence):
            return Need.OWED
        if rule.may_be_grossly_worse(evidence):
            return Need.SUSPECT if verdict is Verdict.INCONCLUSIVE else Need.SOON
        return Need.SOON if rule.may_be_grossly_better(evidence) else Need.MORE

    def demand(self, trial: Trial, cost: float) -> Demand:
        measurement, rule = trial.measurement, self._rule(trial)
        evidence = Evidence.of(measurement)
        found = combine(evidence.changes, rule.error_rate)
        leans = abs(found.change) > max(math.log1p(rule.threshold), found.half_width(0.2))
        is_open = rule.decide(evidence).verdict is Verdict.INCONCLUSIVE
        enough = rule.enough_rounds if leans else enough_rounds(SAME_ERROR_RATE)
        owed, wanted = max(0, enough - found.rounds), MOST_ROUNDS - trial.new_rounds
        is_gross = rule.may_be_grossly_worse(evidence) or rule.may_be_grossly_better(evidence)
        if not leans:
            needed = is_open * max(1, rule.rounds_for_same(evidence) - found.rounds)
        elif is_gross:  # it shows in few rounds, and one that has shown must not starve the others
            needed = is_open * max(1, owed // 2)
        else:
            needed = max(is_open, owed)
        if not self.is_patient and not is_gross:
            patience = self._patience * (PATIENCE_WITH_A_LIKELY_CHANGE if leans else 1)
            most = MOST_ROUNDS if trial.benchmark.type == "time" else 3 * rule.enough_rounds
            left = patience - measurement.seconds
            is_near = needed * cost <= left + self._patience
            wanted = min(most - found.rounds, max(int(left / cost), needed * is_near))
        return Demand(cost, measurement.seconds, needed, max(owed, wanted))

    def plan(self, trial: Trial, share: float) -> Plan:
        share = share if self.is_patient else min(share, self._patience)
        evidence, rule = Evidence.of(trial.measurement), self._rule(trial)
        shortest, longest = ROUND_SECONDS
        seconds = min(max(shortest, share / 10), longest)
        if not evidence.changes:
            seconds, for_calls = max(shortest, seconds / 4), min(share / 4, 1.0)
        elif all(abs(change) > GROSS_CHANGE for change in evidence.changes):
            # Only more rounds can confirm it, and none need be exact.
            seconds, for_calls = shortest, self._time_for_calls(trial, evidence, share)
        else:
            # Once set-ups and imports cost more than the samples, longer rounds come almost free.
            seconds = max(
                seconds * min(1 + len(evidence.changes) / 8, 2), min(trial.overhead, LONGEST_ROUND_SECONDS)
            )
            for_calls = self._time_for_calls(trial, evidence, share) or seconds
        precision = math.log1p(rule.threshold) / 5
        if len(evidence.changes) > 2:
            # Finer than the processes' own biases would gain nothing.
            precision = max(precision / 2, statistics.stdev(evidence.changes) / 2.5)
        plan = Plan(seconds, precision, THOROUGH_CALLS, for_calls, self.is_recorded)
        if rule.has_rare_cost(evidence) or evidence.needs_long_rounds:
            return self._for_rare_cost(plan, trial, evidence, share)
        if trial.new_rounds or trial.measurement.problems:
            return plan
        each = self.budget / self._comparable
        to_be_long = min(LONGEST_LONG_ROUND, SHARE_FOR_LONG_ROUNDS * each)
        to_reach = min(to_be_long, max(min(USUAL_LONG_ROUND, each / 3), SHARE_FOR_REACHING * each))
        if trial.calls_to_reach:  # the round that reached it was thrown away
            plan = replace(plan, calls=2 * trial.calls_to_reach, seconds_for_calls=LONGEST_THOROUGH_SECONDS)
        to_wait = min(
            LONGEST_LONG_ROUND - to_reach, SHARE_FOR_WAITING * self.budget - sum(list(self._waited.values()))
        )
        return replace(
            plan, seconds_to_be_long=to_be_long, seconds_to_reach=to_reach, seconds_to_wait=max(0, to_wait)
        )

    def judge(self, trial: Trial) -> Judgement:
        return judge(trial.measurement, self._rule(trial))

    def _for_rare_cost(self, plan: Plan, trial: Trial, evidence: Evidence, share: float) -> Plan:
        """Once there may be one, each round is long enough to meet it twice."""
        longest = LONG_ROUND_CALLS if evidence.needs_long_rounds else THOROUGH_CALLS // 2
        calls = 2 * max(longest, trial.calls_to_reach)
        seconds = min(4 * calls * trial.call_seconds, LONGEST_THOROUGH_SECONDS, 2 * share)
        return replace(plan, calls=calls, seconds_for_calls=seconds)

    def _time_for_calls(self, trial: Trial, evidence: Evidence, share: float) -> float:
        """For calls that are too slow for a long round: one is still long enough to meet some rare costs."""
        wanted = 2 * THOROUGH_CALLS * trial.call_seconds  # twice, since the cost itself comes on top
        is_affordable = wanted / 2 <= min(share * 0.75, LONGEST_THOROUGH_SECONDS)
        return wanted if evidence.calls < THOROUGH_CALLS and is_affordable and trial.new_rounds < 3 else 0.0

    @property
    def _patience(self) -> float:
        return min(PATIENCE, max(LEAST_PATIENCE, PATIENCE_OF_A_RUN / self._comparable))

    def _rule(self, trial: Trial) -> Rule:
        return rule_for(trial.measurement, self.threshold, self.cases or self._comparable)
