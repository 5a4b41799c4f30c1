import pytest

from kernelwatch.limits import Limits
from kernelwatch.store.history import History
from kernelwatch.store.races import newest_with_each_peer, races_by_case

from ..site.synthetic import MadeUp, benchmark

CASE = "suite.time_it"


def limits(rate):
    return Limits(1e12, [1], [rate], [rate], [rate])


@pytest.fixture
def made_up(tmp_path):
    return MadeUp(tmp_path, [benchmark(CASE, work=[{"bytes_moved": 1e9}])], ["A", "B", "C", "D"])


def races_of(made_up):
    history = History(made_up.results)
    return races_by_case(history.bench_runs("desk"), history.cases)[0]


def test_a_peer_comes_from_the_newest_run_that_has_it_and_a_share_from_its_own_run(made_up):
    made_up.add_bench(0, limits(9e9), {CASE: (1.0, {"numpy": 2.0, "torch": 3.0})})
    made_up.add_bench(1, limits(1e9), {CASE: (2.0, {"numpy": 8.0})})
    made_up.add_bench(2, limits(2e9), {CASE: (0.5, {})})
    made_up.add_bench(3, limits(1e9), {CASE: (9.0, {"numpy": 1.0})}, threads=1)
    races = races_of(made_up)
    assert (races[0].value, races[0].share) == (0.5, 1.0)
    peers = newest_with_each_peer(races)
    assert {name: race.result.peers[name].ratio for name, race in peers.items()} == {"numpy": 4, "torch": 3}


def test_a_case_that_the_limit_does_not_bound_has_no_share(made_up):
    made_up.add_bench(0, limits(1e9), {CASE: (500.0, {})})
    assert races_of(made_up)[0].share is None
