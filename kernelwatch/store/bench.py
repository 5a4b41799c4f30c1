"""What a `kernelwatch bench` run found: the peers' times and the machine's limits."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from ..limits import Limits, rate, share_of_limit
from ..model import Machine, Work
from .records import Summary, read_records, save_machine, write_record

KIND = "bench"
JSON_FORMAT = 1
LEAST_SHARE = 0.01


class PeerResult(Struct):
    value: float  # in the case's unit
    ratio: float  # its value over ours, from samples taken back to back: above 1, we are faster
    low: float | None = None  # a 95% interval, over the rounds
    high: float | None = None


class CaseResult(Struct):
    name: str
    version: str
    unit: str
    work: Work | None
    status: Literal["ok", "skipped", "failed"] = "ok"
    reason: str | None = None
    value: float | None = None  # the median sample: seconds a call, or what the benchmark tracks
    samples: list[float] = []
    number: int = 1  # calls in a sample
    peers: dict[str, PeerResult] = {}
    peer_problems: dict[str, str] = {}

    @property
    def seconds(self) -> float | None:
        return self.value if self.unit == "seconds" else None

    def fail(self, reason: str) -> None:
        self.status, self.reason, self.value, self.samples, self.peers = "failed", reason, None, [], {}


class BenchRun(Struct, kw_only=True):
    format: int = JSON_FORMAT
    date: str  # ISO 8601, UTC
    machine: dict[str, str]
    threads: int
    versions: dict[str, str]
    limits: dict[str, Limits]  # by device: "cpu", "gpu"
    cases: list[CaseResult]
    commit: str = ""  # that was checked out, where the build came from a checkout
    edited: bool = False  # whether files differed from it

    def limits_for(self, work: Work | None) -> Limits | None:
        return self.limits.get(work.device) if work else None

    def rate(self, case: CaseResult) -> tuple[float, str] | None:
        return rate(case.work, case.seconds) if case.seconds else None

    def share(self, case: CaseResult) -> float | None:
        """Of this run's own limit. None where bytes and FLOPs are plainly not what takes the time."""
        share = share_of_limit(case.work, case.seconds or 0, self.limits_for(case.work))
        return share if share and share >= LEAST_SHARE else None


class BenchRecord(Summary):
    run: BenchRun


def save_bench(results_dir: Path, machine: Machine, run: BenchRun) -> Path:
    save_machine(results_dir, machine)
    return write_record(results_dir, machine, KIND, run.date[:10], BenchRecord(run))


def load_bench_runs(results_dir: Path, machine: str) -> list[BenchRun]:
    """Oldest first."""
    return [record.summary.run for record in read_records(results_dir, machine, KIND, BenchRecord)]
