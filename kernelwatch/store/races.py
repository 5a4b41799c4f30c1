"""Which `kernelwatch bench` run speaks for a case. Figures are never combined across runs."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from ..model import Case
from .bench import BenchRun, CaseResult


class Race(NamedTuple):
    """One case in one run: our value, beside the peers and the limits that were measured with it."""

    run: BenchRun
    result: CaseResult

    @property
    def value(self) -> float:
        assert self.result.value is not None
        return self.result.value

    @property
    def share(self) -> float | None:
        return self.run.share(self.result)


def races_by_case(runs: Sequence[BenchRun], cases: Sequence[Case]) -> list[list[Race]]:
    """For each case, those of today's version, newest first. `runs` come oldest first.

    Runs on the usual number of threads go before all others, so that one trial does not displace them.
    """
    counts = Counter(run.threads for run in runs)
    usual = max(counts, key=lambda threads: (counts[threads], threads), default=0)
    found: dict[tuple[str, str], list[Race]] = {(case.name, case.benchmark.version): [] for case in cases}
    for run in sorted(runs, key=lambda run: run.threads == usual)[::-1]:
        for result in run.cases:
            if result.value is not None and (result.name, result.version) in found:
                found[result.name, result.version].append(Race(run, result))
    return list(found.values())


def newest_with_each_peer(races: Sequence[Race]) -> dict[str, Race]:
    return dict(sorted({peer: race for race in reversed(races) for peer in race.result.peers}.items()))
