import math

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from kernelwatch.model import Measurement, Problem
from kernelwatch.store.pairs import reversed_sides
from kernelwatch.verdict import Comparison, Rule, judge, judge_all
from kernelwatch.verdict.agreement import bears_out
from kernelwatch.verdict.intervals import combine

from .made_up import measured, pair, problems

SKIP, FAILURE = Problem("skipped", "no GPU"), Problem("failed", "crashed")
TIMEOUT = Problem("failed", "timed out", is_blocked=True)


def around(centre, spread, pairs=10):
    return measured([centre * math.exp(spread * (-1) ** index) for index in range(pairs)])


@pytest.mark.parametrize(
    ("measurement", "verdict"),
    [
        (around(1.03, 0.005), "slower"),
        (around(0.97, 0.005), "faster"),
        (around(1.015, 0.001), "same"),  # certain, but below the threshold
        (around(1.0, 0.1), "inconclusive"),
        (around(1.05, 0.1), "inconclusive"),
        (around(1.05, 0.0001, pairs=2), "inconclusive"),  # two pairs may agree by luck
        (around(2.0, 0.0001, pairs=2), "slower"),
        (around(9.0, 0, pairs=1), "inconclusive"),
    ],
)
def test_verdicts(measurement, verdict):
    found = judge(measurement, Rule())
    assert found.verdict == verdict
    assert found.head_value / found.base_value == pytest.approx(found.ratio)


def test_the_interval_is_students_at_the_runs_share_of_the_error_rate():
    ratios = [1.1, 1.13, 1.08, 1.12, 1.09]
    found = judge_all([measured(ratios)] * 3 + [Measurement("other", "1", problems=problems(SKIP, SKIP))])[0]
    expected = stats.ttest_1samp(list(map(math.log, ratios)), 0).confidence_interval(1 - 0.02 / 3)
    assert (math.log(found.low), math.log(found.high)) == pytest.approx(tuple(expected))


def test_with_pairs_to_spare_the_mean_is_trimmed():
    changes = [0.01 * index for index in range(18)] + [3.0, -2.0]
    found = combine(changes, 0.02)
    assert found.change == pytest.approx(stats.trim_mean(changes, 0.2))
    assert found.standard_error == pytest.approx(stats.mstats.trimmed_stde(changes, (0.2, 0.2)), rel=0.03)


@given(st.lists(st.floats(0.2, 5), min_size=1, max_size=30))
def test_swapping_the_builds_inverts_the_ratio_and_the_verdict(ratios):
    forward = measured(ratios)
    backward = reversed_sides(forward)
    there, back = judge_all([forward, backward])
    assert there.ratio * back.ratio == pytest.approx(1)
    # A gain takes more pairs, since a stalled process must not pass a slowdown off as one.
    if not (there.is_unjudged or back.is_unjudged):
        assert back.verdict == {"slower": "faster", "faster": "slower"}.get(there.verdict, there.verdict)


@pytest.mark.parametrize(
    ("base", "head", "verdict", "ratio"),
    [
        (0, 0, "same", 1),
        (-3, -3, "same", 1),
        (0, 5, "slower", None),
        (5, 0, "faster", None),
        (-2, -1, "slower", None),
    ],
)
def test_tracked_values_may_be_zero_or_negative(base, head, verdict, ratio):
    found = judge(Measurement("case", "1", "bytes", [pair(base, head)] * 5), Rule())
    assert (found.verdict, found.ratio, found.base_value, found.head_value) == (verdict, ratio, base, head)


@pytest.mark.parametrize(
    ("base", "head", "earlier_pairs", "verdict"),
    [
        (None, FAILURE, 0, "failed"),
        (None, FAILURE, 9, "failed"),
        (FAILURE, None, 9, "failed"),
        (FAILURE, FAILURE, 0, "failed"),
        (None, SKIP, 0, "lost"),
        (SKIP, None, 0, "new"),
        (FAILURE, None, 0, "new"),
        (TIMEOUT, None, 0, "failed"),
        (SKIP, SKIP, 0, "skipped"),
        (None, None, 0, "inconclusive"),
    ],
)
def test_problems_outrank_samples_and_survive_json(base, head, earlier_pairs, verdict):
    measurement = measured([0.5] * earlier_pairs, problems=problems(base, head))
    found = judge(msgspec.json.decode(msgspec.json.encode(measurement), type=Measurement), Rule())
    assert (found.verdict, found.ratio) == (verdict, None)
    assert found.reason


@given(
    st.floats(1.5, 100), st.lists(st.floats(-0.1, 0.1), max_size=12), st.integers(1, 50_000), st.booleans()
)
def test_a_case_half_as_slow_again_never_passes(slowdown, noise, cases, is_untouched):
    basis = "untouched" if is_untouched else "measured"
    found = judge(measured([slowdown * math.exp(each) for each in noise], basis=basis), Rule(cases=cases))
    assert Comparison("a", "b", "machine", [found]).exit_code in (1, 3)


def test_asking_again_about_the_worst_of_many_cases_is_no_new_evidence():
    worst = measured([1.05, 1.03, 1.06, 1.04, 1.02])
    assert judge_all([worst])[0].verdict == "slower"
    worst.among = 200
    assert judge_all([worst])[0].verdict == "inconclusive"


@pytest.mark.parametrize(
    ("new", "counts"),
    [
        (measured([1.02]), True),
        (measured([1.3]), False),
        (measured([1.0], base=20.0), False),  # both sides have more to do
        (measured([1.0], inputs={"data.txt": "digest"}), False),
        (measured([1.0], problems=problems(head=SKIP)), False),
    ],
)
def test_stored_pairs_count_only_where_a_new_one_bears_them_out(new, counts):
    assert bears_out(new, measured([1.0, 1.01, 0.99])) == counts
