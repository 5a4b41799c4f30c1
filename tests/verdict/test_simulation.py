"""Whole runs of the scheduler and the rules that ship, on made-up machines."""

import math
import random
from collections import Counter

import pytest

from kernelwatch.measure.schedule.goals import Values
from kernelwatch.measure.schedule.loop import Budget, Loop
from scripts.validation.simulation import Machine, SimulatedLanes, Workload, normal, simulate, states_of

FLAGS = {"slower", "faster"}
# Each gives the lasting bias of a process, as a log ratio. Most are so large that the threshold is no help.
BIASES = {
    "normal": normal(0.1),
    "heavy tails": lambda chance: max(
        -20, min(20, 0.05 * chance.gauss() / chance.gammavariate(0.75, 4 / 3) ** 0.5)
    ),
    "skewed": lambda chance: chance.expovariate(10),
    "two modes": lambda chance: 0.15 * chance.randrange(2) + chance.gauss(0, 0.002),
    "rare stalls": lambda chance: 3.0 * (chance.random() < 0.05) + chance.gauss(0, 0.03),
}


def flags_anything(result):
    return any(each.verdict in FLAGS for each in [*result.comparison.judgements, *result.comparison.groups])


@pytest.mark.parametrize("bias", BIASES)
def test_at_most_one_unchanged_run_in_twenty_flags_anything(bias):
    runs = [(1, 4)] * 100 + [(4, 0.5)] * 100 + [(12, 5)] * 60
    work = Workload(bias=BIASES[bias])
    results = (
        simulate([work] * cases, budget=budget, seed=seed) for seed, (cases, budget) in enumerate(runs)
    )
    assert sum(map(flags_anything, results)) <= len(runs) / 20


@pytest.mark.parametrize("bias", BIASES)
def test_a_bias_that_a_whole_import_shares_is_no_evidence_about_its_group(bias):
    workloads, machine = [Workload()] * 15, Machine(import_bias=BIASES[bias])
    assert sum(flags_anything(simulate(workloads, machine, budget=2, seed=s)) for s in range(60)) <= 3


@pytest.mark.parametrize(
    ("ratio", "verdict", "share"),
    [(1, "same", 0.95), (1.03, "slower", 0.9), (1.05, "slower", 0.99), (0.95, "faster", 0.99)],
)
def test_small_changes_are_found_and_lie_in_their_intervals(ratio, verdict, share):
    workloads = [Workload(ratio=ratio, bias=normal(0.01))] * 10
    found = [each for seed in range(20) for each in simulate(workloads, seed=seed).comparison.judgements]
    counts = Counter(each.verdict for each in found)
    assert counts[verdict] >= share * len(found) and counts.keys().isdisjoint(FLAGS - {verdict})
    assert sum(each.low <= ratio <= each.high for each in found) >= 0.95 * len(found)


def test_a_few_stalled_processes_do_not_hide_a_slowdown():
    assert simulate([Workload(ratio=1.1, bias=BIASES["rare stalls"])] * 50).verdicts().count("slower") >= 45


@pytest.mark.parametrize("noise", [0.01, 0.02, 0.04, 0.08])
def test_a_slowdown_of_five_percent_is_called_same_at_most_once_in_a_hundred(noise):
    result = simulate([Workload(ratio=1.05, bias=normal(noise))] * 400, budget=100)
    assert result.verdicts().count("same") <= 4


@pytest.mark.parametrize("bias", BIASES)
def test_a_case_half_as_slow_again_passes_at_most_once_in_a_thousand(bias):
    """With no budget at all. A round's own error is tiny: it knows nothing of its processes' biases."""
    runs, workloads = 2000, [Workload(ratio=1.5, bias=BIASES[bias])]
    machine = Machine(import_seconds=2, turn_noise=0.001)
    statuses = [simulate(workloads, machine, budget=0.001, seed=s).comparison.exit_code for s in range(runs)]
    assert statuses.count(0) <= runs / 1000


@pytest.mark.parametrize("is_random", [False, True])
def test_a_cost_on_one_call_in_500_is_found_among_a_hundred_cases(is_random):
    rare = Workload(0.001, rare_cost=0.5, is_random=is_random)
    verdicts = simulate([rare] * 10 + [Workload(0.001)] * 89).verdicts()
    assert verdicts[:10].count("slower") >= 10 - is_random and set(verdicts[10:]) == {"same"}


def test_noisy_cases_do_not_use_up_the_time_for_finding_a_rare_cost():
    workloads = [Workload(0.001, rare_cost=0.5, bias=normal(0.03))] * 3 + [
        Workload(0.001, bias=normal(0.1))
    ] * 96
    assert simulate(workloads).verdicts()[:3] == ["slower"] * 3


def test_confirming_some_rare_costs_leaves_the_time_for_finding_the_others():
    workloads = [Workload(0.001, rare_cost=0.5 * (at % 3 == 0), module=str(at // 9)) for at in range(99)]
    assert simulate(workloads).verdicts() == ["slower", "same", "same"] * 33


def test_a_rare_cost_is_found_in_a_large_suite_that_the_change_hardly_reaches():
    workloads = [Workload(0.001, rare_cost=0.5)] + [Workload(0.001, is_untouched=True)] * 1000
    result = simulate(workloads)
    assert result.verdicts() == ["slower"] + ["same"] * 1000
    assert max(state.new_rounds for state in list(result.states.values())[1:]) == 1


def test_a_rare_cost_is_found_where_the_change_was_thought_not_to_reach():
    assert simulate([Workload(0.001, rare_cost=0.5, is_untouched=True)]).verdicts() == ["slower"]


def test_many_short_cases_take_few_rounds_and_few_imports():
    chance = random.Random(0)
    seconds = [math.exp(chance.uniform(math.log(1e-6), math.log(2e-3))) for _ in range(1000)]
    result = simulate([Workload(each, module=str(at // 100)) for at, each in enumerate(seconds)], Machine(2))
    assert result.verdicts().count("same") >= 990
    assert len(result.lanes.order) < 5 * 1000 and result.lanes.imports < 100 and result.lanes.now() < 80


def test_a_slight_slowdown_of_every_case_is_the_suites_though_none_is_confirmed():
    workloads = [Workload(ratio=1.035, bias=normal(0.01), module=str(at // 100)) for at in range(1000)]
    result = simulate(workloads, Machine(2), budget=5)
    suite = result.comparison.groups[0]
    assert "slower" not in result.verdicts() and result.comparison.exit_code == 1
    assert (suite.verdict, suite.cases) == ("slower", 1000) and suite.low < 1.035 < suite.high


def test_cheap_verdicts_come_before_those_that_the_budget_cannot_pay_for():
    result = simulate([Workload(1.0, bias=normal(0.01))] * 3 + [Workload()] * 100, budget=40)
    assert result.verdicts()[3:] == ["same"] * 100 and result.lanes.now() <= 41


def test_a_case_that_leans_towards_a_change_has_the_first_claim_on_the_budget():
    workloads = [Workload(ratio=1.08, bias=normal(0.02))] + [Workload(bias=normal(0.03))] * 60
    verdicts = [simulate(workloads, budget=6, seed=seed).verdicts()[0] for seed in range(10)]
    assert verdicts.count("slower") >= 8


def test_a_large_slowdown_is_confirmed_before_other_modules_have_had_their_look():
    workloads = [Workload(ratio=3, module="first"), *(Workload(module=str(at)) for at in range(20))]
    result = simulate(workloads)
    assert result.verdicts()[0] == "slower" and "0" not in result.lanes.order[10:]


def test_a_hopeless_case_is_given_up_on_unless_a_budget_was_asked_for():
    hopeless = [Workload(0.1, bias=normal(0.05))] * 2
    assert simulate(hopeless).lanes.now() < 0.7 * simulate(hopeless, budget=200).lanes.now()


def test_a_few_hopeless_cases_do_not_keep_a_large_run_going():
    result = simulate(
        [Workload(bias=normal(0.1 if at % 25 == 0 else 0.003)) for at in range(1000)], Machine(2)
    )
    assert max(state.measurement.seconds for state in result.states.values()) < 7


def test_two_lanes_share_a_single_module():
    workloads = [Workload(set_up_seconds=0.1)] * 60
    one, two = (simulate(workloads, Machine(lanes)).lanes.now() for lanes in (1, 2))
    assert two < 0.55 * one


def test_a_slow_import_is_paid_a_few_times_for_all_its_cases():
    result = simulate([Workload(2e-4, bias=normal(0.002))] * 20, Machine(import_seconds=2, turn_noise=0.05))
    assert result.verdicts() == ["same"] * 20 and result.lanes.imports <= 8


@pytest.mark.parametrize("lanes", [1, 2, 4])
def test_a_long_round_waits_until_it_is_known_how_few_cases_the_change_reaches(lanes):
    untouched = [Workload(is_untouched=True, module=str(at // 400)) for at in range(800)]
    assert (
        simulate([Workload(0.001, rare_cost=2, period=1900), *untouched], Machine(lanes)).verdicts()[0]
        == "slower"
    )


@pytest.mark.parametrize(("cases", "budget", "period"), [(1, 3, 100), (30, 60, 50), (1000, None, 20)])
def test_a_case_makes_as_many_calls_as_its_share_of_the_budget_allows(cases, budget, period):
    rare = Workload(0.001, rare_cost=period / 1000, period=period)
    for seed in range(1 if cases > 100 else 5):
        result = simulate([rare] + [Workload(0.001)] * (cases - 1), budget=budget, seed=seed)
        assert result.verdicts()[0] == "slower"


def test_long_rounds_keep_to_a_budget():
    assert simulate([Workload(0.001, is_untouched=True)] * 100, budget=10).lanes.now() < 10
    assert simulate([Workload(0.001, rare_cost=0.5)], budget=2).lanes.now() < 2 + 10 + 1


@pytest.mark.parametrize("cases", [40, 99])
def test_a_rare_cost_in_more_cases_than_can_be_confirmed_does_not_pass(cases):
    result = simulate([Workload(0.001, rare_cost=0.1)] * cases)
    assert result.comparison.exit_code == 1 and result.comparison.groups[0].verdict == "slower"
    assert "same" not in result.verdicts()


def test_the_time_left_counts_every_round_that_a_value_still_needs():
    work, statuses = Workload(set_up_seconds=0.5), []
    lanes = SimulatedLanes(lambda name: work, Machine(), random.Random(0))
    Loop(states_of([work] * 16), Values(rounds=10, seconds=1), Budget(), lanes).run(statuses.append)
    assert len(statuses) > 20
    for status in statuses:
        assert status.seconds_spent + status.seconds_left == pytest.approx(lanes.now(), rel=0.25)
