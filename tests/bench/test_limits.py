import pytest

from kernelwatch.limits import Limits, assumed_limits, did_no_work, rate, share_of_limit
from kernelwatch.model import Work

MIB = 1 << 20
LIMITS = Limits(flops=1e11, sizes=[MIB, 100 * MIB], read=[4e10, 1e10], write=[2e10, 5e9], copy=[8e10, 2e10])


@pytest.mark.parametrize(
    ("work", "seconds"),
    [
        (Work(bytes_moved=1e9), 0.1),
        (Work(bytes_moved=1e9, bytes_written=5e8), 0.05),
        (Work(bytes_moved=1e9, bytes_written=1e9), 0.2),
        (Work(bytes_moved=1e9, bytes_written=1e8), 0.01 + 0.08),
        (Work(bytes_moved=4e3), 1e-7),
        (Work(bytes_moved=10 * MIB), 10 * MIB / 2e10),
        (Work(bytes_moved=1e9, flops=1e11), 1.0),
    ],
)
def test_the_limit_follows_the_kind_and_size_of_the_work(work, seconds):
    assert share_of_limit(work, 2 * seconds, LIMITS) == pytest.approx(0.5)


def test_the_rate_is_the_one_that_bounds_the_work():
    assert rate(Work(bytes_moved=800, flops=100, items=100), 2) == (400, "B/s")
    assert rate(Work(bytes_moved=10, flops=1000, items=1), 2) == (500, "FLOP/s")
    assert rate(Work(items=10), 2) == (5, "items/s")
    assert rate(None, 2) is None


def test_cache_speed_is_work_but_far_beyond_it_is_not():
    assert not did_no_work(Work(bytes_moved=MIB), MIB / 6e10, LIMITS)
    assert did_no_work(Work(bytes_moved=100 * MIB), 100 * MIB / 6e10, LIMITS)
    assert did_no_work(Work(items=1e9), 1e-6, LIMITS)
    assert did_no_work(Work(bytes_moved=32 * MIB), 3e-6, assumed_limits("cpu", 2))
