import itertools

import numpy as np
import pytest

from kernelwatch.store.anchors import partners
from kernelwatch.store.network import Network
from kernelwatch.store.pairs import NUMBERS, PairSummary
from kernelwatch.store.series import Fit, fit_series
from kernelwatch.verdict import judge_all

from ..site.synthetic import measurement

CASE = {"case": "1"}


def summary(base, head, measurements):
    judged = judge_all(measurements)
    numbers = np.array([[getattr(each, name) for each in judged] for name in NUMBERS], dtype=float)
    names, versions = zip(*((each.name, each.version) for each in measurements), strict=True)
    verdicts, reasons, bases = zip(*((each.verdict, each.reason, each.basis) for each in judged), strict=True)
    return PairSummary(base, head, "", "", {}, names, versions, verdicts, reasons, numbers, bases=bases)


def exact(base, head, before, after, version="1"):
    return summary(base, head, [measurement("case", [(before, after)] * 8, version=version)])


def simulate(truth, rng, bias=0.01, fit=fit_series):
    """Pair commits as `asv run` does, with heavy-tailed process biases, while the load changes."""
    commits = [f"commit {row}" for row in range(len(truth))]
    pairs = []
    for row, head in enumerate(commits):
        for base in partners(commits[:row][::-1]):
            times = np.array([truth[commits.index(base)], truth[row]]) * rng.uniform(1, 2)
            samples = times * np.exp(bias * rng.standard_t(5, (8, 2)))
            measured = measurement("case", samples.tolist())
            pairs.append(summary(base, head, [measured]))
    return fit(pairs, commits, CASE)


@pytest.mark.parametrize(
    ("number", "expected"),
    [(0, []), (1, [0]), (7, [6, 0]), (8, [7, 0]), (9, [8]), (13, [12, 8]), (72, [71, 64])],
)
def test_partners(number, expected):
    assert partners(range(number)[::-1]) == expected


def test_twenty_no_op_commits_stay_level_under_changing_load():
    rng = np.random.default_rng(1)
    runs = [simulate(np.ones(21), rng) for _ in range(60)]
    assert max(abs(series.level / series.level[0] - 1).max() for series in runs) < 0.03
    assert sum(bool(series.creeps) for series in runs) <= 3
    centres = [np.exp(np.log(series.level).mean()) for series in runs]
    inside = [(run.low < centre) & (centre < run.high) for run, centre in zip(runs, centres, strict=True)]
    assert np.mean(inside) >= 0.95


@pytest.mark.parametrize(("commits", "process_pairs"), [("ab", 3), ("abc", 2), ("abc", 3), ("abcd", 2)])
def test_few_pairs_that_agree_by_luck_are_not_creep(commits, process_pairs):
    rng = np.random.default_rng(6)
    cases = {f"case {number}": "1" for number in range(40)}

    def measure(name):
        samples = np.exp(0.05 * rng.standard_normal((process_pairs, 2))).tolist()
        return measurement(name, samples)

    def has_creep():
        pairs = [summary(*ends, list(map(measure, cases))) for ends in itertools.pairwise(commits)]
        return bool(fit_series(pairs, commits, cases).creeps)

    assert sum(has_creep() for _ in range(20)) <= 1


def test_ten_small_slowdowns_are_one_regression_over_their_range():
    truth = 1.01 ** np.clip(np.arange(25) - 6, 0, 10)
    rng = np.random.default_rng(2)
    for _ in range(20):
        (creep,) = simulate(truth, rng, bias=0.005).creeps
        assert abs(creep.base - 6) <= 2 and abs(creep.head - 16) <= 2
        assert 1 < creep.low < truth[creep.head] / truth[creep.base] < creep.high


def test_errors_do_not_add_up_along_a_long_history():
    series = simulate(np.ones(300), np.random.default_rng(3))
    assert abs(series.level / series.level[0] - 1).max() < 0.03
    assert (series.high / series.level).max() < 1.03
    assert series.creeps == []


def test_a_confirmed_step_is_not_creep_as_well():
    series = simulate(np.where(np.arange(12) < 5, 1, 1.3), np.random.default_rng(4))
    assert series.level[5, 0] / series.level[4, 0] == pytest.approx(1.3, rel=0.02)
    assert series.creeps == []


def test_a_gradual_gain_is_found_too():
    (creep,) = simulate(0.99 ** np.arange(11), np.random.default_rng(5), bias=0.002).creeps
    assert creep.high < 1


def test_commits_that_no_pairs_join_are_separate_chains():
    pairs = [exact("a", "b", 1, 2), exact("e", "d", 30, 10), exact("b", "gone", 2, 2)]
    series = fit_series(pairs, "abcde", {**CASE, "unpaired": "1"})
    np.testing.assert_allclose(series.level[:, 0], [1, 2, np.nan, 10, 30], rtol=1e-4)
    assert series.chains.T.tolist() == [[0, 0, -1, 1, 1], [-1] * 5]


def test_only_the_latest_pair_of_todays_version_counts():
    pairs = [exact("a", "b", 1, 5), exact("a", "b", 1, 2), exact("a", "b", 1, 9, version="0")]
    np.testing.assert_allclose(fit_series(pairs, "ab", CASE).level[:, 0], [1, 2], rtol=1e-4)


def test_no_pairs_and_zero_values_give_no_levels():
    for pairs in [], [exact("a", "b", 0, 0)]:
        assert np.isnan(fit_series(pairs, "ab", CASE).level).all()


def test_identical_and_untouched_pairs_hold_the_series_level():
    rng = np.random.default_rng(7)
    pairs = [exact(0, 1, 1, 2)]
    for head in range(2, 60):
        look = [] if head % 2 else [(2, 2 * rng.uniform(1, 1.04))]  # always a little slower
        basis = "untouched" if look else "identical"
        pairs.append(summary(head - 1, head, [measurement("case", look, basis=basis)]))
    assert {pair.bases for pair in pairs} == {("measured",), ("identical",), ("untouched",)}
    series = fit_series(pairs, range(60), CASE)
    np.testing.assert_allclose(series.level[:, 0] / series.level[0], [1] + [2] * 59, rtol=1e-6)
    assert (series.high / series.low).max() < 1.01 and series.creeps == []


def test_the_interval_between_distant_commits_holds_the_truth():
    rng = np.random.default_rng(8)
    truth = np.where(np.arange(20) < 9, 1, 1.16)
    found = np.array([simulate(truth, rng, fit=Fit).between(3, 18) for _ in range(60)])[:, :, 0]
    assert np.mean(abs(found[:, 0] - np.log(1.16)) < found[:, 1]) >= 0.97
    assert np.median(found[:, 1]) < 0.04


@pytest.mark.parametrize("seed", range(5))
def test_the_network_agrees_with_dense_linear_algebra(seed):
    rng = np.random.default_rng(seed)
    ends = rng.permutation(list(itertools.combinations(range(14), 2)))[:22]
    weights = rng.uniform(0.1, 10, (22, 4)) * (rng.random((22, 4)) < 0.7)
    design = np.eye(14)[ends[:, 1]] - np.eye(14)[ends[:, 0]]
    loads = design.T @ (weights * rng.normal(size=weights.shape))
    network = Network(14, ends, weights)
    chains, levels, variances = network.chains(), network.solve(loads), network.variances()
    for case in range(4):
        normal = design.T @ (weights[:, [case]] * design)
        np.testing.assert_allclose(normal @ levels[:, case], loads[:, case], atol=1e-9)
        assert len(set(chains[:, case])) == 14 - np.linalg.matrix_rank(normal)
        inverse = np.linalg.pinv(normal, rcond=1e-10)
        for first, second in itertools.product(range(14), repeat=2):
            expected = inverse[first, first] + inverse[second, second] - 2 * inverse[first, second]
            if chains[first, case] == chains[second, case]:
                assert network.variance_between(first, second)[case] == pytest.approx(expected, abs=1e-9)
            if second == chains[first, case]:
                assert variances[first, case] == pytest.approx(expected, abs=1e-9)
