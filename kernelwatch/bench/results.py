"""What a `kernelwatch bench` run found, and its JSON form."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self

from ..limits import Limits, Work, rate, share_of_limit

FORMAT = 1


@dataclass
class PeerResult:
    value: float  # in the case's unit
    ratio: float  # its value over ours, the median of the rounds: above 1, we are faster


@dataclass
class CaseResult:
    name: str
    version: str
    unit: str
    work: Work | None
    status: Literal["ok", "skipped", "failed"] = "ok"
    reason: str | None = None
    value: float | None = None  # the median sample: seconds a call, or what the benchmark tracks
    samples: list[float] = field(default_factory=list)
    number: int = 1  # calls in a sample
    peers: dict[str, PeerResult] = field(default_factory=dict)
    peer_problems: dict[str, str] = field(default_factory=dict)

    @property
    def seconds(self) -> float | None:
        return self.value if self.unit == "seconds" else None

    def fail(self, reason: str) -> None:
        self.status, self.reason, self.value, self.samples, self.peers = "failed", reason, None, [], {}


@dataclass
class BenchRun:
    date: str  # ISO 8601, UTC
    machine: dict[str, str]
    threads: int
    versions: dict[str, str]
    limits: dict[str, Limits]  # by device: "cpu", "gpu"
    cases: list[CaseResult]

    def limits_for(self, work: Work | None) -> Limits | None:
        return self.limits.get(work.get("device", "cpu")) if work else None

    def rate(self, case: CaseResult) -> tuple[float, str] | None:
        return rate(case.work, case.seconds) if case.seconds else None

    def share(self, case: CaseResult) -> float | None:
        return share_of_limit(case.work, case.seconds, self.limits_for(case.work)) if case.seconds else None

    def to_json(self) -> dict[str, Any]:
        return {"format": FORMAT, **asdict(self)}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        return cls(
            record["date"],
            record["machine"],
            record["threads"],
            record["versions"],
            {device: Limits(**fields) for device, fields in record["limits"].items()},
            [
                CaseResult(**case | {"peers": {name: PeerResult(**p) for name, p in case["peers"].items()}})
                for case in record["cases"]
            ],
        )
