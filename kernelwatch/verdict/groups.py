"""The verdict on many cases together: the geometric mean of the suite, of each module and of each grid.

Cases that were forked from one import share its bias, so the interval counts imports, and not cases.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import msgspec
from msgspec import Struct

from ..model import HEAD, Measurement
from .evidence import Evidence
from .intervals import Estimate, combine, ratio_interval
from .judgement import OF_TOTALS, Judgement, rule_for
from .rules import Rule, Verdict

WHOLE_SUITE = "whole suite"


class Group(Struct):
    name: str
    cases: int
    verdict: Verdict
    ratio: float
    low: float | None = None
    high: float | None = None

    @property
    def rank(self) -> tuple[bool, int, int, str]:
        """The whole suite is lowest, and then the one that matters most."""
        return self.name != WHOLE_SUITE, self.verdict.rank, -self.cases, self.name


class Sums(Struct, frozen=True):
    """All that a group's verdict needs. Shards have no import in common, so theirs add up."""

    cases: int = 0
    same: int = 0  # those of them with that verdict
    change: float = 0.0  # of the cases' log ratios
    threshold: float = 0.0  # of the logs of theirs
    variance: float = 0.0  # of `change`, over the imports
    variance_squares: float = 0.0
    weight_squares: float = 0.0  # over the imports, each weighed by the cases' rounds that it served
    fitted: float = 0.0  # the cases' worth of rounds that their own means use up

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(*map(sum, zip(*map(msgspec.structs.astuple, (self, other)), strict=True)))


class _Part(NamedTuple):
    """Of one case."""

    sums: Sums
    errors: Sequence[tuple[object, float]]  # each round's import, and its share of the case's standard error


def sum_groups(
    judged: Iterable[tuple[Measurement, Judgement]],
    groups_of: Mapping[str, Sequence[str]],
    threshold: float,
    cases: int,
) -> dict[str, Sums]:
    """Of the cases that have a ratio. `groups_of` names the module and the grid of each that is timed."""
    members: dict[str, list[_Part]] = defaultdict(list)
    for measurement, found in judged:
        if found.ratio and not measurement.higher_is_better and (names := groups_of.get(found.name)):
            part = _part_of(measurement, found, rule_for(measurement, threshold, cases), names[0])
            for name in dict.fromkeys(filter(None, [WHOLE_SUITE, *names])):
                members[name].append(part)
    return {name: _sums_of(parts) for name, parts in members.items()}


def judge_groups(sums: Mapping[str, Sums], cases: int) -> list[Group]:
    """The whole suite, and then those of several cases, by how much they matter. The run has `cases`."""
    groups = [
        _judge(name, each, cases) for name, each in sums.items() if each.cases > 1 or name == WHOLE_SUITE
    ]
    return sorted(groups, key=lambda group: group.rank)


def _part_of(measurement: Measurement, found: Judgement, rule: Rule, module: str) -> _Part:
    assert found.ratio
    sums = Sums(1, int(found.verdict is Verdict.SAME), math.log(found.ratio), math.log1p(rule.threshold))
    evidence = Evidence.of(measurement)
    # Older records do not name their imports. A module's cases then shared one for each round.
    imports = [
        each[HEAD].layout or (module, at) for at, each in enumerate(measurement.rounds) if len(each) > 1
    ]
    if found.verdict is Verdict.INCONCLUSIVE and rule.is_hinted_worse(evidence):
        excess = evidence.total - sums.change  # too little for its own verdict, but many such add up
        return _Part(sums + Sums(change=excess), [(found.name, excess)])
    if len(imports) <= 1:  # it has no spread of its own, so all of its change may be error
        return _Part(sums, [(each, sums.change) for each in imports])
    series = evidence.totals if found.reason == OF_TOTALS else evidence.changes
    error, centre = combine(series, rule.error_rate).standard_error, statistics.fmean(evidence.changes)
    deviations = [change - centre for change in evidence.changes]
    scale = error / (math.hypot(*deviations) or 1)
    errors = [(each, scale * deviation) for each, deviation in zip(imports, deviations, strict=True)]
    return _Part(sums + Sums(fitted=1 / len(imports)), errors)


def _sums_of(parts: Sequence[_Part]) -> Sums:
    errors: dict[object, float] = defaultdict(float)
    weights: dict[object, float] = defaultdict(float)
    for part in parts:
        for key, error in part.errors:
            errors[key] += error
            weights[key] += 1 / len(part.errors)
    return sum((part.sums for part in parts), Sums()) + Sums(
        variance=sum(each**2 for each in errors.values()),
        variance_squares=sum(each**4 for each in errors.values()),
        weight_squares=sum(each**2 for each in weights.values()),
    )


def _judge(name: str, sums: Sums, cases: int) -> Group:
    if not sums.weight_squares:  # identical builds
        return Group(name, sums.cases, Verdict.SAME, 1.0)
    imports = sums.cases**2 / sums.weight_squares
    # Satterthwaite's count, which is lower where a few imports hold most of the noise.
    telling = min(imports, 3 * sums.variance**2 / sums.variance_squares) if sums.variance_squares else imports
    freedom = max(1, round(telling * (1 - sums.fitted / sums.cases)))
    found = Estimate(sums.change / sums.cases, math.sqrt(sums.variance) / sums.cases, freedom, round(imports))
    rule = Rule(math.expm1(sums.threshold / sums.cases), max(cases, sums.cases))
    verdict, change, margin, _ = rule.decide_group(found, sums.cases, are_all_same=sums.same == sums.cases)
    return Group(name, sums.cases, verdict, math.exp(change), *ratio_interval(change, margin))
