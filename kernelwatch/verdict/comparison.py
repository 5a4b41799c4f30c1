"""The verdicts of one run, and the exit status that they give."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..model import Explanation, Unmeasured
from .costs import FirstCall, Import, Memory, Part
from .groups import Group, Sums
from .judgement import Judgement
from .rules import DEFAULT_THRESHOLD, GROSS_CHANGE, Verdict

EXIT_REGRESSION = 1
EXIT_NOT_MEASURED = 3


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


class OtherCost(NamedTuple):
    """Of a case or a package, besides the time of a call."""

    kind: str  # as `--fail-on` names it
    name: str
    verdict: Verdict
    base: float
    head: float
    causes: Sequence[Part] = ()

    @property
    def unit(self) -> str:
        return "bytes" if self.kind == "memory" else "seconds"

    @property
    def is_unjudged(self) -> bool:
        return self.verdict is Verdict.INCONCLUSIVE and self.head >= self.base * math.exp(GROSS_CHANGE)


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
    imports: list[Import] = field(default_factory=list)
    why_all_are_touched: str = ""
    fails_on: Collection[str] = ()  # the kinds of other costs that count for the exit status

    def __post_init__(self) -> None:
        self.judgements = sorted(self.judgements, key=_importance)

    def explain(self, found: Judgement, explanation: Explanation) -> None:
        self.explanations[found.name], found.is_profiled = explanation, True
        found.causes = explanation.causes_for(found.base_value, found.head_value)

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
    def other_costs(self) -> list[OtherCost]:
        return changed_costs(
            self.imports, ((each.name, each.memory, each.first_call) for each in self.judgements)
        )

    @property
    def exit_code(self) -> int:
        counted = [each for each in self.other_costs if each.kind in self.fails_on]
        verdicts = self.verdicts | {each.verdict for each in counted}
        if self.interruption:
            return 128 + self.interruption
        if verdicts & {Verdict.FAILED, Verdict.LOST} or self.unjudged:
            return EXIT_NOT_MEASURED
        if self.is_empty and not self.shard:  # another shard may have the cases that run
            return EXIT_NOT_MEASURED
        if Verdict.SLOWER in verdicts:
            return EXIT_REGRESSION
        return EXIT_NOT_MEASURED if any(each.is_unjudged for each in counted) else 0


def changed_costs(
    imports: Iterable[Import], cases: Iterable[tuple[str, Memory | None, FirstCall | None]]
) -> list[OtherCost]:
    """Those that changed or could not be judged, by how much they matter."""
    found = []
    for each in imports:
        name, memory = f"import {each.name}", each.memory
        found.append(OtherCost("import", name, each.verdict, each.base, each.head, each.causes))
        found.append(OtherCost("memory", name, memory.verdict, memory.base, memory.head))
    for name, peak, first in cases:
        if peak and peak.verdict is not Verdict.SAME:
            found.append(OtherCost("memory", name, peak.verdict, peak.base, peak.head, peak.causes))
        if first:
            found.append(OtherCost("first-call", name, first.verdict, first.base, first.head))
    changed = (each for each in found if each.is_unjudged or each.verdict.is_confirmed_change)
    return sorted(changed, key=lambda each: (each.verdict.rank, each.kind, -abs(each.head - each.base)))


def _importance(found: Judgement) -> tuple[bool, int, float, str]:
    return not found.is_unjudged, found.verdict.rank, -abs(math.log(found.ratio or 1)), found.name
