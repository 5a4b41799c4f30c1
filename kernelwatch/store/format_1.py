"""Reads the paired samples of format 1, the one part of its records that format 2 did not keep."""

import statistics

from msgspec import Struct

from ..model import BASE, HEAD, Measurement, Problem, Round, Samples
from ..verdict.turns import sample_change


class _Pair(Struct):
    base: list[float]  # `base[i]` and `head[i]` were taken back to back
    head: list[float]

    def as_round(self) -> Round:
        offset = 0.0
        if self.base and self.head:
            offset = statistics.median(map(sample_change, self.base, self.head))
        sides = {BASE: Samples(self.base), HEAD: Samples(self.head, offset)}
        return {side: samples for side, samples in sides.items() if samples.values}


class PairedCase(Struct):
    name: str
    version: str
    unit: str = "seconds"
    pairs: list[_Pair] = []
    base_problem: Problem | None = None
    head_problem: Problem | None = None
    finished: bool = False

    def migrated(self) -> Measurement:
        problems = {
            side: found for side, found in [(BASE, self.base_problem), (HEAD, self.head_problem)] if found
        }
        rounds = [pair.as_round() for pair in self.pairs]
        return Measurement(self.name, self.version, self.unit, rounds, problems, is_finished=self.finished)
