"""What every source has in common."""

from dataclasses import dataclass
from datetime import datetime

from ..store.bench import CaseResult

RATES = {"bytes_per_second": "bytes_moved", "flops_per_second": "flops", "items_per_second": "items"}


def rates(case: CaseResult, seconds: float | None) -> dict[str, float]:
    """Those of `RATES` whose work this case states, at `seconds` a call."""
    if not (case.unit == "seconds" and case.work and seconds):
        return {}
    return {rate: amount / seconds for rate, name in RATES.items() if (amount := getattr(case.work, name))}


@dataclass
class Run:
    """One build's cases on one machine. `kernelwatch bench` knows no environment."""

    date: datetime  # of the measurement
    details: dict[str, str]  # asv's machine fields
    cases: list[CaseResult]
    commit: str = ""
    environment: str = ""

    @property
    def machine(self) -> str:
        return self.details.get("machine", "")

    def labels(self) -> dict[str, str]:
        labels = {"commit": self.commit, "environment": self.environment, **self.details}
        return {name: str(text) for name, text in labels.items() if text}
