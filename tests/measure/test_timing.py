import resource
from types import SimpleNamespace

import pytest

from kernelwatch.measure.standalone import system, timing
from kernelwatch.measure.standalone.timing import Timed


class Machine:
    """Clocks that move only as each call says."""

    def __init__(self, monkeypatch):
        self.wall = self.cpu = self.preemptions = 0
        monkeypatch.setattr(timing, "perf_counter", lambda: self.wall)
        monkeypatch.setattr(timing, "thread_time", lambda: self.cpu)
        monkeypatch.setattr(resource, "getrusage", self.usage)
        monkeypatch.setattr(system, "HAS_PROC", True)
        monkeypatch.setattr(system, "thread_count", lambda: 1)
        monkeypatch.setattr(system, "has_children", lambda: False)

    def usage(self, who):
        return SimpleNamespace(ru_nvcsw=0, ru_nivcsw=self.preemptions)

    def samples_of(self, calls):
        waiting = iter(calls)

        def call():
            wall, cpu, preemptions = next(waiting)
            self.wall, self.cpu = self.wall + wall, self.cpu + cpu
            self.preemptions += preemptions

        timed = Timed(call)
        return [timed.sample(1) for _ in calls]


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        pytest.param([(9, 2, 1), (7, 3, 1)], [2, 3], id="another process had the core"),
        pytest.param([(2, 2, 0), (9, 2, 0), (9, 3, 0)], [2, 2, 3], id="the host had the core"),
        pytest.param([(2, 2, 0), (2, 0, 0), (9, 1, 1)], [2, 2, 2], id="stolen time is deducted late"),
        pytest.param([(2, 0, 0)], [2], id="from the first call"),
        pytest.param([(8, 8, 0), (2, 2, 0), (6, 6, 0)], [8, 2, 6], id="calls truly differ"),
    ],
)
def test_time_off_the_core_is_left_out_and_no_more(monkeypatch, calls, expected):
    with monkeypatch.context() as patching:
        samples = Machine(patching).samples_of(calls)
    assert samples == expected
