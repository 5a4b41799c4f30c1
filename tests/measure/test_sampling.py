import itertools
import math
import random

import pytest

from kernelwatch.measure.rounds.sampling import OpenCase, Sampling
from kernelwatch.measure.schedule.state import CaseState, Plan, Seen
from kernelwatch.model import Benchmark, Case, Measurement
from kernelwatch.verdict.turns import condense, offset_of

WARM_SECONDS = 2e-4


class Worker:
    """Each turn begins cold, and each call leaves `still_cold` of that to the next."""

    def __init__(self, still_cold, noise):
        self.still_cold, self.noise = still_cold, noise

    def request(self, name, reply, number, count, cpu):
        values = [WARM_SECONDS * (1 + self.still_cold**at) * self.noise() for at in range(count)]
        return reply(values, number * sum(values), False, 0.0)


def sampled(still_cold=0.0, noise=lambda: 1, calls=1):
    case = Case("time_it", Benchmark("time_it"), ())
    opened = [OpenCase(name, case, Worker(still_cold, noise)) for name in "ab"]
    sampling = Sampling(opened, Plan(60, precision=0.01, calls=calls, seconds_for_calls=60))
    sampling.make_first_calls(None)
    sampling.go_on(None, CaseState(Measurement(case.name), {}, seen=Seen()), lambda: False)
    return opened[0]


@pytest.mark.parametrize("still_cold", [0, 0.3, 0.6, 0.8])
def test_the_times_shown_are_those_of_warm_caches(still_cold):
    turns = sampled(still_cold).turns
    assert condense(turns, turns).values == pytest.approx([WARM_SECONDS] * 5, rel=0.1)


def test_turns_stay_short_where_caches_warm_at_once():
    assert sampled(0.02).pace.samples == 2


def test_a_round_goes_on_until_it_is_exact_enough():
    chance = random.Random(0)
    assert len(sampled(noise=lambda: chance.uniform(1, 2)).turns) > 10 * len(sampled().turns)


def test_a_long_round_that_is_exact_makes_the_rest_of_its_calls_in_fewer_turns():
    turns = sampled(calls=2048).turns
    assert 2048 <= condense(turns, turns).calls < 2060
    assert len(turns[0]) < len(turns[-1])


@pytest.mark.parametrize(("first", "last"), [((0.8, 1), (1, 1)), ((1, 1), (1, 3))])
def test_the_ratio_rests_on_the_steadier_samples_of_the_turns(first, last):
    chance = random.Random(0)
    base, head = (
        [[time * chance.uniform(*first), time * chance.uniform(*last)] for _ in range(8)]
        for time in (1, 1.01)
    )
    assert offset_of(head, base) == pytest.approx((math.log(1.01), 0))


def test_a_steady_drift_drops_out_of_the_ratio():
    turns = [[1.01**at] for at in range(13)]
    assert offset_of(turns[1::2], turns[::2])[0] == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("counts", list(itertools.product([1, 2, 9], repeat=2)))
def test_contenders_that_were_kept_apart_may_have_had_unequal_turns(counts):
    assert offset_of(*([[1.0]] * count for count in counts))[0] == 0
