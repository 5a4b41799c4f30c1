"""The verdicts of one run, and the exit status that they give."""

import math
from dataclasses import dataclass, field

from ..model import Explanation, Unmeasured
from .groups import Group, Sums
from .judgement import Judgement
from .rules import DEFAULT_THRESHOLD, Verdict

EXIT_REGRESSION = 1
EXIT_NOT_MEASURED = 3
_ORDER = {verdict: rank for rank, verdict in enumerate(Verdict)}


@dataclass(frozen=True)
class Shard:
    index: int  # from 1
    count: int
    cases: int  # of all shards together, which share one false-alarm rate
    digest: str  # of their names: shards that found other cases would leave some out


@dataclass(frozen=True)
class Origin:
    """Digests of what a comparison's two builds were made from, and of what came of that."""

    sources: str  # the commits, edits, options and dependencies
    variables: str
    products: str

    def is_like(self, other: "Origin") -> bool:
        """Jobs may differ in a variable that no build reads, and builds in a date that they record."""
        is_built_alike = self.variables == other.variables or self.products == other.products
        return self.sources == other.sources and is_built_alike


@dataclass
class Comparison:
    base: str  # a full hash, or "working tree"
    head: str
    machine: str
    judgements: list[Judgement]  # what matters most comes first
    threshold: float = DEFAULT_THRESHOLD
    differences: list[str] = field(default_factory=list)  # besides the commits
    shard: Shard | None = None
    interruption: int = 0  # the signal that ended it
    reused: int = 0  # the cases for which stored pairs count
    outputs: dict[str, str] = field(default_factory=dict)  # what failing cases printed
    explanations: dict[str, Explanation] = field(default_factory=dict)  # by case
    changed_functions: int = 0
    unmeasured: list[Unmeasured] = field(default_factory=list)
    origin: Origin | None = None
    groups: list[Group] = field(default_factory=list)  # the whole suite first
    group_sums: dict[str, Sums] = field(default_factory=dict)  # of a shard, for joining it with the others

    def __post_init__(self) -> None:
        self.judgements = sorted(self.judgements, key=_importance)

    @property
    def unjudged(self) -> list[Judgement]:
        return [found for found in self.judgements if found.is_unjudged]

    @property
    def is_empty(self) -> bool:
        """Whether no case was compared."""
        return all(found.verdict in (Verdict.NEW, Verdict.SKIPPED) for found in self.judgements)

    @property
    def has_only_failures(self) -> bool:
        """Whether cases failed, and none gave a value on either side."""
        has_value = any(
            each.base_value is not None or each.head_value is not None for each in self.judgements
        )
        return Verdict.FAILED in self.verdicts and not (has_value or self.interruption)

    @property
    def verdicts(self) -> set[Verdict]:
        """Of its cases and its groups."""
        return {found.verdict for found in self.judgements} | {group.verdict for group in self.groups}

    @property
    def exit_code(self) -> int:
        verdicts = self.verdicts
        if self.interruption:
            return 128 + self.interruption
        if verdicts & {Verdict.FAILED, Verdict.LOST} or self.unjudged:
            return EXIT_NOT_MEASURED
        if self.is_empty and not self.shard:  # another shard may have the cases that run
            return EXIT_NOT_MEASURED
        return EXIT_REGRESSION if Verdict.SLOWER in verdicts else 0


def _importance(found: Judgement) -> tuple[bool, int, float, str]:
    return not found.is_unjudged, _ORDER[found.verdict], -abs(math.log(found.ratio or 1)), found.name
