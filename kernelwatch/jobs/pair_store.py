"""Where a comparison's pairs are kept, and which of those kept before still count."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ..asv_adapter.project import Project
from ..measure.changes import fingerprints
from ..measure.schedule.state import CaseState
from ..model import Coverage, Explanation, Measurement, Suite
from ..store.pairs import StoredPairs, load_pairs, save_pairs
from ..store.records import Destination, RecordedBuild
from ..terminal import say
from ..verdict import judge_all
from ..verdict.costs import Import, Memory
from .sides import Side

_OUTSIDE_HISTORY = "comparisons"
_MOST_OUTSIDE_HISTORY = 100


def destination_of(project: Project, *, is_history: bool = True) -> Destination:
    folder = project.results_dir if is_history else project.env_dir / _OUTSIDE_HISTORY
    return Destination(folder, project.machine, project.env_name, project.is_suite_edited())


def recorded_builds(suite: Suite, *sides: Side) -> list[RecordedBuild]:
    digest = fingerprints.digest_of_suite(suite)
    return [
        RecordedBuild(
            side.commit, side.build.versions, fingerprints.circumstances(suite, digest, side.contender(""))
        )
        for side in sides
    ]


@contextlib.contextmanager
def storing(what: str) -> Iterator[None]:
    """A result that cannot be stored is still shown."""
    try:
        yield
    except OSError as error:
        say(f"The {what} cannot be stored: {error}")


@dataclass(frozen=True)
class PairStore:
    suite: Suite
    destination: Destination
    base: RecordedBuild
    head: RecordedBuild
    is_history: bool

    @classmethod
    def of(cls, suite: Suite, base: Side, head: Side) -> Self:
        is_history = base.is_plain and head.is_plain and base.commit != head.commit
        old, new = recorded_builds(suite, base, head)
        return cls(suite, destination_of(head.project, is_history=is_history), old, new, is_history)

    def load(self, states: Sequence[CaseState]) -> StoredPairs:
        """Those of the cases whose code and inputs are as they were."""
        stored = load_pairs(self.destination, self.base, self.head)
        versions = {state.name: state.measurement.version for state in states}
        valid = {
            name: old
            for name, old in stored.measurements.items()
            if old.version == versions.get(name) and fingerprints.are_unchanged(old.inputs, self.suite.root)
        }
        return stored._replace(measurements=valid)

    def keep(
        self,
        measurements: Sequence[Measurement],
        cases: int | None,
        explanations: Mapping[str, Explanation],
        coverage: Coverage | None = None,
        imports: Sequence[Import] = (),
        memory: Mapping[str, Memory | None] = {},
    ) -> None:
        """`cases` share the false-alarm rate. Stored verdicts are at the default threshold.

        `memory` has the verdicts that have got their causes.
        """
        if not measurements:
            return
        for each in measurements:
            each.among = max(each.among, cases or 0)
        judged = list(zip(measurements, judge_all(measurements, cases=cases), strict=True))
        for _, found in judged:
            found.memory = memory.get(found.name, found.memory)
        with storing("pairs"):
            path = save_pairs(self.destination, self.base, self.head, judged, explanations, coverage, imports)
            if not self.is_history:
                newest_first = sorted(path.parent.iterdir(), key=lambda each: -each.stat().st_mtime)
                for stale in newest_first[_MOST_OUTSIDE_HISTORY:]:
                    stale.unlink()
