"""The goal of a comparison: rounds of a base and a head, until each case's verdict is settled."""

import math
import statistics
from dataclasses import dataclass, replace

from ...verdict import Evidence, Rule, Verdict
from ...verdict.evidence import LONG_ROUND_CALLS, THOROUGH_CALLS
from ...verdict.judgement import Judgement, is_borne_out, judge, rule_for
from ...verdict.rules import ROUNDS_FOR_SAME
from .goals import Assessment, Census, Urgency
from .long_rounds import (
    CALLS_NEAR_A_CHANGE,
    CALLS_OF_A_TOUCHED_CASE,
    SECONDS_NEAR_A_CHANGE,
    affordable_calls,
    seconds_for_a_long_round,
)
from .state import CaseState, Plan

MOST_ROUNDS = 100
SHORTEST_ROUND, LONGEST_ROUND = 0.03, 2.0  # the seconds that one may sample for
# Rounds whose error is this share of the threshold give a verdict in the fewest that can.
PRECISION = 0.6
# With no budget asked for, a case is given up on after this long, or its part of this much in a large run.
PATIENCE, PATIENCE_OF_A_RUN = 15.0, 1500.0
# A case that leans towards a change is worth this many that do not.
WEIGHT_OF_A_LEANING = 4


@dataclass(frozen=True)
class Verdicts:
    threshold: float
    is_patient: bool  # only the budget limits a case's time
    cases: int | None = None  # that share the false-alarm rate, if not just these
    is_recorded: bool = False

    def assess(self, state: CaseState, census: Census) -> Assessment | None:
        measurement = state.measurement
        rule = rule_for(measurement, self.threshold, self.cases or census.cases)
        evidence = Evidence.of(measurement)
        plan = self._plan(state, evidence, rule, census)
        owed = Assessment(Urgency.OWED, plan, _cost(state, plan), price=len(state.costs))
        if measurement.problems:
            return owed if state.live and not any(map(measurement.values_of, state.live)) else None
        if not state.new_rounds or (self.is_recorded and state.new_rounds < state.benchmark.rounds):
            return owed
        if state.new_rounds >= MOST_ROUNDS:
            return None
        verdict = rule.decide(evidence).verdict
        if verdict in (Verdict.SAME, Verdict.INCONCLUSIVE) and is_borne_out(measurement, evidence, rule):
            return None
        if verdict is Verdict.INCONCLUSIVE and rule.may_be_grossly_worse(evidence):
            return owed if rule.lacks_only_rounds(evidence) else owed._replace(urgency=Urgency.SUSPECT)

        usual = self._open(state, evidence, rule, plan, census)
        long = None if verdict is Verdict.SLOWER else _long_round(state, evidence, plan, census)
        # A noisy case must not put off its long round until the time is up.
        return long if long and not (usual and usual.price < long.price) else usual

    def judge(self, state: CaseState, cases: int) -> Judgement:
        return judge(state.measurement, rule_for(state.measurement, self.threshold, self.cases or cases))

    def _open(
        self, state: CaseState, evidence: Evidence, rule: Rule, plan: Plan, census: Census
    ) -> Assessment | None:
        if rule.is_settled(evidence):
            return None
        rounds, leans = len(evidence.changes), rule.leans(evidence)
        weight, fewest = (WEIGHT_OF_A_LEANING, rule.enough_rounds) if leans else (1, ROUNDS_FOR_SAME)
        patience = weight * min(PATIENCE, PATIENCE_OF_A_RUN / census.reached)
        if not self.is_patient and rounds >= fewest and state.measurement.seconds > patience:
            return None
        # One that has not settled in some rounds is likely to take as many again.
        cost = _cost(state, plan)
        return Assessment(Urgency.OPEN, plan, cost, cost * max(fewest - rounds, rounds) / weight)

    def _plan(self, state: CaseState, evidence: Evidence, rule: Rule, census: Census) -> Plan:
        """Sampling for as long as the rest of the round takes is never far from best, whatever the noise."""
        seconds = min(max(SHORTEST_ROUND, state.cost.overhead), LONGEST_ROUND)
        precision = PRECISION * math.log1p(rule.threshold)
        plan = Plan(seconds, precision, is_watched=not state.seen, is_recorded=self.is_recorded)
        if not state.seen or (state.seen.is_untouched and not state.new_rounds):
            # For an untouched case, this round is the only one.
            for_calls = seconds_for_a_long_round(census.cases) * LONG_ROUND_CALLS / CALLS_OF_A_TOUCHED_CASE
            return replace(plan, calls=LONG_ROUND_CALLS, seconds_for_calls=for_calls)
        if evidence.needs_long_rounds:  # each should meet the cost twice, or go as far as one that has
            calls = max(2 * LONG_ROUND_CALLS, evidence.calls)
        else:
            calls = THOROUGH_CALLS if rule.has_rare_cost(evidence) else 1
        return replace(plan, calls=calls, seconds_for_calls=PATIENCE)


def _long_round(state: CaseState, evidence: Evidence, plan: Plan, census: Census) -> Assessment | None:
    """The one round in which a case that the change reaches makes all the calls that it can afford."""
    if state.benchmark.type != "time" or not state.seen:
        return None
    call, seconds = state.cost.call, seconds_for_a_long_round(census.reached)
    wanted = CALLS_OF_A_TOUCHED_CASE
    if state.seen.is_near_a_change:
        wanted = max(CALLS_NEAR_A_CHANGE, int(SECONDS_NEAR_A_CHANGE / max(call, 1e-9)))
    timed = min(statistics.median(each.values) for each in state.measurement.rounds[-1].values())
    calls = affordable_calls(wanted, seconds, call, timed)
    if calls <= evidence.calls or state.planned_calls > THOROUGH_CALLS or calls <= state.planned_calls:
        return None
    # Watched, it tells whether that changed code runs.
    is_watched = state.seen.is_near_a_change and state.seen.is_first
    plan = replace(plan, calls=calls, seconds_for_calls=2 * seconds, is_watched=is_watched)
    return Assessment(Urgency.OPEN, plan, _cost(state, plan), _cost(state, plan))


def _cost(state: CaseState, plan: Plan) -> float:
    cost = state.cost
    return max(cost.total, cost.overhead + min(plan.calls * cost.call, plan.seconds_for_calls))
