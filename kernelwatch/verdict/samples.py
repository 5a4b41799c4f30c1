"""Raw paired samples: what is measured, stored and judged."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self

DEFAULT_THRESHOLD = 0.02


@dataclass(frozen=True)
class Pair:
    """What one fresh pair of processes measured. `base[i]` and `head[i]` were taken back to back.

    A side that could not be measured has no samples.
    """

    base: list[float]
    head: list[float]


@dataclass(frozen=True)
class Problem:
    """Why one side of a comparison gave no value."""

    kind: Literal["skipped", "failed"]
    reason: str


@dataclass
class Measurement:
    """All that is known about one case between two builds. `dataclasses.asdict` makes it JSON."""

    name: str
    version: str
    unit: str = "seconds"
    pairs: list[Pair] = field(default_factory=list)
    base_problem: Problem | None = None
    head_problem: Problem | None = None
    finished: bool = False  # false if the run was interrupted while this case still wanted pairs
    threshold: float = DEFAULT_THRESHOLD  # that it was sampled for; a finer one needs more pairs

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        fields = fields | {"pairs": [Pair(**pair) for pair in fields["pairs"]]}
        for side in "base_problem", "head_problem":
            fields[side] = fields[side] and Problem(**fields[side])
        return cls(**fields)
