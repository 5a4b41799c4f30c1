import pytest

from kernelwatch.measure.goals import PATIENCE, Verdicts
from kernelwatch.measure.trial import Trial
from kernelwatch.model import BASE, HEAD, Benchmark, Case, Measurement, Samples


def demand_after(changes, seconds, cost, cases=1):
    rounds = [
        {BASE: Samples([1.0], calls=50), HEAD: Samples([1.0], each, 0.01, calls=50)} for each in changes
    ]
    case = Case("time_it", Benchmark("time_it"), ())
    trial = Trial(Measurement(case.name, rounds=rounds, seconds=seconds), {BASE: case, HEAD: case})
    return Verdicts(0.02, is_patient=False, cases=cases).demand(trial, cost)


@pytest.mark.parametrize(("seconds", "goes_on"), [(PATIENCE, True), (2 * PATIENCE, False)])
def test_a_case_near_its_verdict_may_outlast_its_patience_once(seconds, goes_on):
    demand = demand_after([0.03, -0.03, 0.02, -0.02, 0.03, -0.03], seconds, cost=1)
    assert demand.needed > 0
    assert demand.wanted == (demand.needed if goes_on else 0)


def test_a_case_far_from_its_verdict_is_given_up_on():
    assert demand_after([0.1, -0.1] * 4, PATIENCE, cost=1).wanted == 0


def test_two_rounds_that_disagree_promise_no_early_verdict():
    assert demand_after([0.12, -0.02], 1, cost=1).needed > 5 * demand_after([0.01, 0.0], 1, cost=1).needed


def test_a_large_gain_has_a_claim_on_the_budget_only_until_it_has_shown():
    assert demand_after([-1.0, -1.02], 1, cost=1, cases=5000).needed > 0
    assert demand_after([-1.0, -1.02] * 3, 1, cost=1, cases=5000).needed == 0
