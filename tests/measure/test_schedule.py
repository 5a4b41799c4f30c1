from hypothesis import given
from hypothesis import strategies as st

from kernelwatch.measure.schedule import Demand, allot

demands = st.builds(Demand, st.floats(0.01, 50), st.floats(0, 100), st.integers(0, 8), st.integers(0, 40))


@given(st.lists(demands, max_size=12), st.floats(-5, 500))
def test_the_budget_is_kept_and_used(demands, seconds):
    plan = list(zip(allot(demands, seconds), demands, strict=True))
    left = max(seconds, 0) - sum(count * demand.cost for count, demand in plan)
    assert left >= -1e-9
    assert all(count <= demand.wanted for count, demand in plan)
    assert all(count == demand.wanted or demand.cost > left - 1e-9 for count, demand in plan)


def test_cases_in_doubt_get_equal_time_and_not_equal_pairs():
    assert allot([Demand(1, 0, 0, 100), Demand(4, 0, 0, 100), Demand(1, 10, 0, 100)], 50) == [20, 5, 10]


def test_a_first_verdict_comes_before_a_narrower_interval():
    assert allot([Demand(0.125, 0, 0, 100), Demand(2, 2, 6, 100)], 18) == [48, 6]


def test_a_case_that_cannot_reach_a_verdict_waits_for_those_that_can():
    hopeless, promising = Demand(10, 20, 40, 2), Demand(1, 1, 2, 25)
    assert allot([hopeless, promising], 30) == [0, 25]
