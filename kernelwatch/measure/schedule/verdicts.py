"""The goal of a comparison: rounds of a base and a head, until each case's verdict is settled."""

import math
import statistics
from dataclasses import dataclass, replace

from ...verdict import Evidence, Rule, Verdict
from ...verdict.costs import MOST_PAIRS, judge_first_call, judge_memory, pairs_of
from ...verdict.evidence import THOROUGH_CALLS
from ...verdict.judgement import Judgement, is_borne_out, judge, rule_for
from ...verdict.rules import ROUNDS_FOR_SAME
from .goals import Assessment, Census, Urgency
from .long_rounds import (
    CALLS_NEAR_A_CHANGE,
    CALLS_OF_A_TOUCHED_CASE,
    CALLS_OF_AN_UNTOUCHED_CASE,
    SECONDS_NEAR_A_CHANGE,
    affordable_calls,
    seconds_for_calls,
)
from .state import CaseState, Plan

MOST_ROUNDS = 100
SHORTEST_ROUND, LONGEST_ROUND = 0.015, 2.0  # the seconds that one may sample for
# Rounds whose error is this share of the threshold give a verdict in the fewest that can.
PRECISION = 0.6
# With no budget asked for, a case is given up on after this long, or its part of this much in a large run.
# Below the least, cheap cases would stop just short of their verdicts.
PATIENCE, PATIENCE_OF_A_RUN, LEAST_PATIENCE = 15.0, 1500.0, 1.0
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
        return self._for_time(state, evidence, rule, plan, census) or self._for_other_costs(state, rule, plan)

    def judge(self, state: CaseState, cases: int) -> Judgement:
        return judge(state.measurement, rule_for(state.measurement, self.threshold, self.cases or cases))

    def _for_time(
        self, state: CaseState, evidence: Evidence, rule: Rule, plan: Plan, census: Census
    ) -> Assessment | None:
        measurement = state.measurement
        owed = Assessment(Urgency.OWED, plan, state.cost.total, price=len(state.costs))
        if measurement.problems:
            return owed if state.live and not any(map(measurement.values_of, state.live)) else None
        if not state.new_rounds or (self.is_recorded and state.new_rounds < state.benchmark.rounds):
            return owed
        verdict = rule.decide(evidence).verdict
        if verdict in (Verdict.SAME, Verdict.INCONCLUSIVE) and is_borne_out(measurement, evidence, rule):
            return None
        is_suspect = verdict is Verdict.INCONCLUSIVE and rule.may_be_grossly_worse(evidence)
        if is_suspect and state.new_rounds < MOST_ROUNDS:
            return owed if rule.lacks_only_rounds(evidence) else owed._replace(urgency=Urgency.SUSPECT)

        usual = self._usual_round(state, evidence, rule, plan, census)
        long = None if verdict is Verdict.SLOWER else _long_round(state, evidence, plan, census)
        if (
            long
            and not self.is_patient
            and len(evidence.changes) + 1 >= ROUNDS_FOR_SAME
            and not rule.leans(evidence)
        ):
            return long  # it counts as a round too, and may be the last that is needed
        # A noisy case must not put off its long round until the time is up.
        return long if long and not (usual and usual.price < long.price) else usual

    def _for_other_costs(self, state: CaseState, rule: Rule, plan: Plan) -> Assessment | None:
        """Only where they seem to have changed. Memory hardly varies, so its hints are seldom false."""
        measurement, cost = state.measurement, state.cost.total
        if measurement.problems or state.new_rounds >= MOST_ROUNDS:
            return None
        has_time = self.is_patient or measurement.seconds < WEIGHT_OF_A_LEANING * PATIENCE
        for name, judging in ("memory", judge_memory), ("first", judge_first_call):
            if (found := judging(measurement, rule.cases)) and found.verdict is Verdict.INCONCLUSIVE:
                pairs = len(pairs_of(measurement, name))
                if name == "memory" and pairs < ROUNDS_FOR_SAME:
                    return Assessment(Urgency.OWED, plan, cost, price=len(state.costs))
                if has_time and pairs < MOST_PAIRS:
                    return Assessment(Urgency.OPEN, plan, cost, price=cost * pairs)
        return None

    def _usual_round(
        self, state: CaseState, evidence: Evidence, rule: Rule, plan: Plan, census: Census
    ) -> Assessment | None:
        if state.new_rounds >= MOST_ROUNDS or rule.is_settled(evidence):
            return None
        rounds = len(evidence.totals if evidence.needs_long_rounds else evidence.changes)
        weight, fewest = (
            (WEIGHT_OF_A_LEANING, rule.enough_rounds) if rule.leans(evidence) else (1, ROUNDS_FOR_SAME)
        )
        patience = weight * min(PATIENCE, max(LEAST_PATIENCE, PATIENCE_OF_A_RUN / census.reached))
        if not self.is_patient and rounds >= fewest and state.measurement.seconds > patience:
            return None
        # One that has not settled in some rounds is likely to take as many again.
        seconds = _seconds(state, plan) * max(fewest - rounds, rounds)
        # Long rounds that confirm a hint must not take the time of other cases' first.
        price = seconds if evidence.needs_long_rounds else seconds / weight
        return Assessment(Urgency.OPEN, plan, state.cost.total, price, seconds)

    def _plan(self, state: CaseState, evidence: Evidence, rule: Rule, census: Census) -> Plan:
        """Sampling for as long as the rest of the round takes is never far from best, whatever the noise."""
        if not state.seen or (state.seen.is_untouched and not state.new_rounds):  # which may be its only one
            calls = CALLS_OF_AN_UNTOUCHED_CASE
            for_calls = seconds_for_calls(calls, census.cases, census.budget)
        elif evidence.needs_long_rounds or rule.has_rare_cost(evidence):
            # As far as one that has met the cost.
            calls, for_calls = max(THOROUGH_CALLS, evidence.calls), PATIENCE
        else:
            calls, for_calls = 1, 0.0
        seconds = min(max(SHORTEST_ROUND, state.cost.overhead), LONGEST_ROUND)
        precision = PRECISION * math.log1p(rule.threshold)
        plan = Plan(seconds, precision, calls, for_calls, not state.seen, self.is_recorded)
        if state.measurement.problems or state.benchmark.type != "time":
            return plan
        memory = judge_memory(state.measurement, rule.cases)
        is_known = memory and memory.verdict is not Verdict.INCONCLUSIVE
        return plan if is_known else replace(plan, weighing="peak")


def _long_round(state: CaseState, evidence: Evidence, plan: Plan, census: Census) -> Assessment | None:
    """The one in which a case makes all the calls that it can afford, once all have had their first."""
    if state.benchmark.type != "time" or not state.seen or state.has_had_long_round or not census.is_final:
        return None
    is_near, wanted = state.seen.is_near_a_change, CALLS_OF_A_TOUCHED_CASE
    seconds = seconds_for_calls(wanted, census.reached, census.budget)
    if is_near:
        wanted = max(CALLS_NEAR_A_CHANGE, int(SECONDS_NEAR_A_CHANGE / max(state.cost.call, 1e-9)))
    # Watched, it tells whether that changed code runs.
    is_watched = is_near and state.seen.rounds == 1
    plan = replace(plan, calls=wanted, seconds_for_calls=seconds, is_watched=is_watched, is_long=True)
    if _calls(state, plan) < THOROUGH_CALLS:
        seconds = seconds_for_calls(THOROUGH_CALLS, census.reached, census.budget)
        plan = replace(plan, calls=THOROUGH_CALLS, seconds_for_calls=seconds)
    if _calls(state, plan) <= evidence.calls:
        return None
    return Assessment(Urgency.OPEN, plan, state.cost.total, _seconds(state, plan), _seconds(state, plan))


def _calls(state: CaseState, plan: Plan) -> int:
    timed = min(statistics.median(each.values) for each in state.measurement.rounds[-1].values())
    return affordable_calls(plan.calls, plan.seconds_for_calls, state.cost.call, timed)


def _seconds(state: CaseState, plan: Plan) -> float:
    return max(state.cost.total, state.cost.overhead + _calls(state, plan) * state.cost.call)
