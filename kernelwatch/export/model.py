"""What every source has in common."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from ..model import Work
from ..store.bench import PeerResult

RATES = {"bytes_per_second": "bytes_moved", "flops_per_second": "flops", "items_per_second": "items"}


@dataclass
class Case:
    name: str  # with its parameters, as `-b` matches it
    version: str
    unit: str
    status: Literal["ok", "skipped", "failed"]
    value: float | None = None  # the median sample
    reason: str = ""
    samples: list[float] = field(default_factory=list)  # empty where only their median was kept
    number: int = 1  # calls in a sample
    work: Work | None = None
    peers: dict[str, PeerResult] = field(default_factory=dict)

    @property
    def is_time(self) -> bool:
        return self.unit == "seconds"

    def rates(self, seconds: float | None) -> dict[str, float]:
        """Those of `RATES` whose work this case states, at `seconds` a call."""
        if not (self.is_time and self.work and seconds):
            return {}
        return {rate: done / seconds for rate, count in RATES.items() if (done := getattr(self.work, count))}


@dataclass
class Run:
    """One build's cases on one machine. `kernelwatch bench` knows no commit or environment."""

    date: datetime  # of the measurement
    details: dict[str, str]  # asv's machine fields
    cases: list[Case]
    commit: str = ""
    environment: str = ""

    @property
    def machine(self) -> str:
        return self.details.get("machine", "")

    def labels(self) -> dict[str, str]:
        labels = {"commit": self.commit, "environment": self.environment, **self.details}
        return {name: str(text) for name, text in labels.items() if text}
