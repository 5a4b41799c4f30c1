import math

import pytest
from scipy import stats

from kernelwatch.model import HEAD, Measurement
from kernelwatch.verdict import judge_all
from kernelwatch.verdict.groups import WHOLE_SUITE, Sums, judge_groups, sum_groups

from .made_up import measured

RATIOS = [1.031, 1.04, 1.028, 1.036, 1.033, 1.038]


def case(name, ratios, first_import=1, **fields):
    measurement = measured(ratios, name, **fields)
    for at, each in enumerate(measurement.rounds):
        each[HEAD].layout = first_import and first_import + at
    return measurement


def sums_of(measurements):
    groups_of = {
        each.name: (each.name.partition(".")[0], each.name.partition("(")[0]) for each in measurements
    }
    return sum_groups(
        zip(measurements, judge_all(measurements), strict=True), groups_of, 0.02, len(measurements)
    )


def groups(*measurements):
    return {each.name: each for each in judge_groups(sums_of(measurements), len(measurements))}


@pytest.mark.parametrize("first_import", [0, 1])  # older records name none
def test_cases_that_share_their_imports_count_as_one(first_import):
    suite = groups(*(case(f"m.f({at})", RATIOS, first_import) for at in range(50)))[WHOLE_SUITE]
    expected = stats.ttest_1samp(list(map(math.log, RATIOS)), 0).confidence_interval(1 - 0.002)
    assert (math.log(suite.low), math.log(suite.high)) == pytest.approx(tuple(expected))


def test_each_module_and_grid_of_several_cases_has_its_own_verdict():
    inverse = [1 / each for each in RATIOS]
    found = groups(
        *(case(f"up.f({at})", RATIOS) for at in range(2)),
        case("up.alone", RATIOS),
        *(case(f"down.g({at})", inverse, 100) for at in range(3)),
    )
    assert [(each.name, each.cases, each.verdict) for each in found.values()] == [
        (WHOLE_SUITE, 6, "same"),
        ("up", 3, "slower"),
        ("up.f", 2, "slower"),
        ("down", 3, "faster"),
        ("down.g", 3, "faster"),
    ]


def test_two_imports_may_agree_by_luck():
    assert (
        groups(*(case(f"m.f({at})", [1.1, 1.1]) for at in range(99)))[WHOLE_SUITE].verdict == "inconclusive"
    )


def test_a_slowdown_that_a_case_tolerates_is_not_held_against_its_group():
    tolerant = case("m.a", [1.3] * 8, threshold=0.5)
    assert groups(tolerant, case("m.b", [1.0] * 8))[WHOLE_SUITE].verdict == "same"


def test_a_group_is_the_same_if_all_its_cases_are_and_their_mean_is_within_the_threshold():
    for ratio, verdict in (1.001, "same"), (1.04, "inconclusive"):
        untouched = (case(f"m.f({at})", [ratio], basis="untouched") for at in range(12))
        assert groups(*untouched)[WHOLE_SUITE].verdict == verdict


def test_a_case_without_a_ratio_is_left_out():
    assert groups(case("m.a", RATIOS), Measurement("m.unseen"))[WHOLE_SUITE].cases == 1


def test_shards_add_up_to_the_whole_run():
    shards = [
        [case(f"m.f({s}{at})", [r + s / 100 for r in RATIOS], 100 * s) for at in range(3)] for s in (1, 2)
    ]
    joined = {WHOLE_SUITE: sum((sums_of(each)[WHOLE_SUITE] for each in shards), Sums())}
    ((whole,), expected) = judge_groups(joined, 6), groups(*shards[0], *shards[1])[WHOLE_SUITE]
    assert (whole.ratio, whole.low, whole.high) == pytest.approx(
        (expected.ratio, expected.low, expected.high)
    )
