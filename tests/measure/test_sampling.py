import random

import pytest

from kernelwatch.measure.sampling import MOST_SAMPLES_IN_A_TURN, Plan, Player, Sampling
from kernelwatch.model import Benchmark, Case
from kernelwatch.verdict.turns import condense

WARM_SECONDS = 4e-4


class Worker:
    """Each turn begins cold, and each call leaves `still_cold` of that to the next."""

    def __init__(self, still_cold):
        self.still_cold = still_cold

    def request(self, name, reply, number, count, cpu):
        values = [WARM_SECONDS * (1 + self.still_cold**at) for at in range(count)]
        return reply(values, number * sum(values), False)


def sampled(still_cold):
    case = Case("time_it", Benchmark("time_it"), ())
    players = [Player(name, case, Worker(still_cold)) for name in "ab"]
    sampling = Sampling(players, Plan(60, precision=0.01), random.Random(0), lambda is_threaded: None)
    sampling.run(lambda: False, lambda: False)
    return players[0]


@pytest.mark.parametrize("still_cold", [0, 0.3, 0.6, 0.8])
def test_the_times_shown_are_those_of_warm_caches(still_cold):
    player = sampled(still_cold)
    assert condense(player.turns, player.turns).values == pytest.approx([WARM_SECONDS] * 5, rel=0.1)


def test_turns_stay_short_where_caches_warm_at_once():
    assert sampled(0.1).pace.samples == MOST_SAMPLES_IN_A_TURN
