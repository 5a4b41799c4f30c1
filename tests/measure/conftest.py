import pytest

from kernelwatch.measure.rounds import sampling
from kernelwatch.measure.schedule import long_rounds, loop, verdicts


@pytest.fixture
def unhurried(monkeypatch):
    """Lifts the limits in seconds at which a busy machine would get fewer calls, turns or rounds."""
    monkeypatch.setattr(long_rounds, "_LONGEST_CALL", 100)
    monkeypatch.setattr(long_rounds, "_MOST_SECONDS", 100)
    monkeypatch.setattr(long_rounds, "_LEAST_SECONDS", 100)
    monkeypatch.setattr(sampling, "SECONDS_FOR_A_MEDIAN", 100)
    monkeypatch.setattr(verdicts, "PATIENCE", 100)
    monkeypatch.setattr(loop, "LEAST_OVERTIME", 100)
