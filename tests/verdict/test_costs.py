import random

import pytest

from kernelwatch.model import Measurement, Samples
from kernelwatch.store.pairs import as_stored
from kernelwatch.verdict import Comparison, Judgement, Verdict
from kernelwatch.verdict.costs import FIRST_CALL, MEMORY, MOST_PAIRS, Memory, judge_first_call, judge_pairs

MIB = 1 << 20


@pytest.mark.parametrize(
    ("base", "head", "verdict"),
    [(0, 0.9, "same"), (100, 109, "same"), (0, 1.1, "slower"), (100, 111, "slower"), (111, 100, "faster")],
)
def test_memory_counts_from_a_tenth_and_a_mebibyte(base, head, verdict):
    pairs = [(base * MIB, head * MIB + 4096 * at) for at in range(8)]
    assert judge_pairs(pairs, MEMORY, 1)[0] == verdict


def test_one_pair_confirms_nothing():
    assert judge_pairs([(0, 200 * MIB)], MEMORY, 1)[0] == "inconclusive"


def verdict_in_the_end(chance, ratio):
    pairs = []
    while len(pairs) < MOST_PAIRS:
        pairs.append((0.05 * chance.lognormvariate(0, 0.2), 0.05 * ratio * chance.lognormvariate(0, 0.2)))
        if (verdict := judge_pairs(pairs, FIRST_CALL, 1)[0]) != "inconclusive":
            break
    return verdict


def test_looking_after_each_noisy_pair_seldom_flags_and_finds_a_large_change():
    chance = random.Random(0)
    assert sum(verdict_in_the_end(chance, 1) in ("slower", "faster") for _ in range(3000)) <= 15
    assert sum(verdict_in_the_end(chance, 3) == "slower" for _ in range(100)) >= 98


@pytest.mark.parametrize(
    ("typical", "first", "is_judged"), [(1e-6, 0.01, True), (1e-6, 1e-4, False), (1, 2, False)]
)
def test_a_first_call_is_judged_only_where_it_costs_far_more(typical, first, is_judged):
    pair = {"base": Samples([typical], first=typical), "head": Samples([typical], first=first)}
    assert bool(judge_first_call(Measurement("case", rounds=[pair] * 5), 1)) == is_judged


def test_a_steady_first_call_keeps_its_verdict_when_stored():
    rounds = [
        {"base": Samples([1e-7], first=base), "head": Samples([1e-7], first=head)}
        for base, head in [(0.005146, 0.10012), (0.005124, 0.10008)]
    ]
    measurement = Measurement("case", rounds=rounds)
    assert judge_first_call(measurement, 2).verdict == "slower"
    assert judge_first_call(as_stored(measurement), 2).verdict == "slower"


@pytest.mark.parametrize(
    ("verdict", "head", "fails_on", "status"),
    [
        ("slower", 2, [], 0),
        ("slower", 2, ["import"], 0),
        ("slower", 2, ["memory"], 1),
        ("faster", 0.5, ["memory"], 0),
        ("inconclusive", 2, ["memory"], 3),
        ("inconclusive", 1.2, ["memory"], 0),
    ],
)
def test_the_status_counts_only_the_kinds_that_are_asked_for(verdict, head, fails_on, status):
    found = Judgement("case", Verdict.SAME, memory=Memory(Verdict(verdict), 10 * MIB, head * 10 * MIB))
    assert Comparison("a", "b", "", [found], fails_on=fails_on).exit_code == status
