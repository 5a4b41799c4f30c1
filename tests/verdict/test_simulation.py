"""Whole runs on made-up machines, looking after every pair as a real run does."""

import math

import numpy as np
import pytest

from kernelwatch.verdict import Evidence, Rule, Verdict
from kernelwatch.verdict.turns import offset_of

FLAGS = (Verdict.SLOWER, Verdict.FASTER)
# Each gives the lasting bias of a process, as a log ratio. Most are so large that the threshold is no help.
BIASES = {
    "normal": lambda chance, shape: chance.normal(0, 0.1, shape),
    "heavy tails": lambda chance, shape: np.clip(0.05 * chance.standard_t(1.5, shape), -20, 20),
    "skewed": lambda chance, shape: chance.exponential(0.1, shape),
    "two modes": lambda chance, shape: 0.15 * chance.integers(0, 2, shape) + chance.normal(0, 0.002, shape),
    "rare stalls": lambda chance, shape: 3.0 * (chance.random(shape) < 0.05) + chance.normal(0, 0.03, shape),
}


def small_bias(chance, shape):
    return chance.normal(0, 0.01, shape)


def simulated_changes(chance, bias, slowdown, pairs, blocks=4):
    """Samples in ABBA and BAAB blocks, under a wandering machine speed and one-sided interruptions."""
    shape = pairs, blocks, 4
    is_head = np.array([False, True, True, False]) ^ (chance.random((pairs, blocks, 1)) < 0.5)
    drift = np.cumsum(chance.normal(0.002, 0.01, shape)).reshape(shape)
    interruptions = (chance.random(shape) < 0.1) * chance.pareto(2, shape)
    base_bias, head_bias = bias(chance, (2, pairs, 1, 1))
    times = np.exp(drift + np.where(is_head, head_bias + math.log1p(slowdown), base_bias)) * (
        1 + interruptions
    )
    base, head = (times[mask].reshape(pairs, -1, 1).tolist() for mask in (~is_head, is_head))
    return map(offset_of, head, base)


def simulated_run(chance, bias, slowdown=0.0, cases=4, most_pairs=16):
    rule = Rule(cases=cases)
    decisions = []
    for _ in range(cases):
        evidence = Evidence([], [], [], [])
        for change, error in simulated_changes(chance, bias, slowdown, most_pairs):
            evidence.changes.append(change)
            evidence.errors.append(error)
            if rule.is_settled(evidence):
                break
        decisions.append(rule.decide(evidence)[:3])
    return decisions


@pytest.mark.parametrize("bias", BIASES)
@pytest.mark.parametrize(("cases", "most_pairs", "runs"), [(1, 30, 300), (4, 3, 300), (15, 12, 200)])
def test_at_most_one_unchanged_run_in_twenty_flags_anything(bias, cases, most_pairs, runs):
    chance = np.random.default_rng(1)
    results = [simulated_run(chance, BIASES[bias], 0, cases, most_pairs) for _ in range(runs)]
    assert sum(any(verdict in FLAGS for verdict, _, _ in run) for run in results) <= runs / 20


@pytest.mark.parametrize(
    ("slowdown", "verdict", "share"),
    [(0, "same", 0.95), (0.03, "slower", 0.9), (0.05, "slower", 0.99), (-0.05, "faster", 0.99)],
)
def test_small_changes_are_found_and_lie_in_their_intervals(slowdown, verdict, share):
    chance = np.random.default_rng(2)
    decisions = [case for _ in range(20) for case in simulated_run(chance, small_bias, slowdown, 10, 30)]
    verdicts = [found for found, _, _ in decisions]
    assert verdicts.count(verdict) >= share * len(decisions)
    assert set(verdicts).isdisjoint(set(FLAGS) - {verdict})
    covered = [abs(change - math.log1p(slowdown)) <= margin for _, change, margin in decisions]
    assert sum(covered) >= 0.97 * len(decisions)


def test_a_few_stalled_processes_do_not_hide_a_slowdown():
    decisions = simulated_run(np.random.default_rng(3), BIASES["rare stalls"], 0.1, cases=50, most_pairs=40)
    assert sum(verdict == "slower" for verdict, _, _ in decisions) >= 45


@pytest.mark.parametrize("noise", [0.01, 0.02, 0.04, 0.08])
def test_a_slowdown_of_five_percent_is_called_same_at_most_once_in_a_hundred(noise):
    def bias(chance, shape):
        return chance.normal(0, noise, shape)

    decisions = simulated_run(np.random.default_rng(4), bias, 0.05, cases=400, most_pairs=20)
    assert sum(verdict == "same" for verdict, _, _ in decisions) <= 4


def passes_at_the_first_chance(rounds, rule):
    """As with no budget at all: a case gets rounds only while it may be grossly worse."""
    evidence = Evidence([], [], [], [])
    for change, error in rounds:
        evidence.changes.append(change)
        evidence.errors.append(error)
        if rule.decide(evidence).verdict is Verdict.SLOWER:
            return False
        if not rule.may_be_grossly_worse(evidence):
            return True
    return False


@pytest.mark.parametrize("bias", BIASES)
def test_a_case_half_as_slow_again_passes_at_most_once_in_a_thousand(bias):
    """A round's own error is tiny here: it knows nothing of its processes' biases."""
    runs, chance = 10_000, np.random.default_rng(5)
    changes = math.log(1.5) + np.subtract(*BIASES[bias](chance, (2, runs, 6)))
    rounds = ([(change, 0.001) for change in run] for run in changes.tolist())
    assert sum(passes_at_the_first_chance(each, Rule(cases=20)) for each in rounds) <= runs / 1000
