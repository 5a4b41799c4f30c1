"""Runs benchmarks in worker processes, alone or in pairs."""

from .cases import Case, Failed, NotMeasured, PeerMissing, Skipped, Suite, select
from .worker import Calibration, Target, Worker

__all__ = [
    "Calibration",
    "Case",
    "Failed",
    "NotMeasured",
    "PeerMissing",
    "Skipped",
    "Suite",
    "Target",
    "Worker",
    "select",
]
