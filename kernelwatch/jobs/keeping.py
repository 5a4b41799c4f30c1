"""Where a comparison's pairs are kept, and which of those kept before still count."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from ..asv_adapter.project import Project
from ..measure import fingerprints
from ..measure.trial import Trial
from ..model import Explanation, Measurement, Suite
from ..store.pairs import load_pairs, save_pairs
from ..store.records import Shelf, Subject
from ..terminal import say
from ..verdict import judge_all
from .sides import Side

_OUTSIDE_HISTORY = "comparisons"
_MOST_OUTSIDE_HISTORY = 100


def shelf_of(project: Project, *, is_history: bool = True) -> Shelf:
    folder = project.results_dir if is_history else project.env_dir / _OUTSIDE_HISTORY
    return Shelf(folder, project.machine, project.env_name, project.is_suite_edited())


def subjects_of(suite: Suite, *sides: Side) -> list[Subject]:
    digest = fingerprints.digest_of_suite(suite)
    return [
        Subject(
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
class Keeper:
    suite: Suite
    shelf: Shelf
    base: Subject
    head: Subject
    is_history: bool

    @classmethod
    def of(cls, suite: Suite, base: Side, head: Side) -> Self:
        is_history = base.is_plain and head.is_plain and base.commit != head.commit
        old, new = subjects_of(suite, base, head)
        return cls(suite, shelf_of(head.project, is_history=is_history), old, new, is_history)

    def restore(self, trials: Sequence[Trial]) -> dict[str, Explanation]:
        """Give the trials their stored rounds. A failure is always tried again."""
        stored, explanations = load_pairs(self.shelf, self.base, self.head), {}
        for trial in trials:
            new, old = trial.measurement, stored.measurements.get(trial.name)
            if (
                not old
                or old.version != new.version
                or any(p.kind == "failed" for p in old.problems.values())
            ):
                continue
            if fingerprints.are_unchanged(old.inputs, self.suite.root):
                new.rounds, new.problems = old.rounds, old.problems | new.problems
                new.basis, new.inputs, new.is_finished = old.basis, old.inputs, old.is_finished
                if trial.name in stored.explanations:
                    explanations[trial.name] = stored.explanations[trial.name]
        return explanations

    def keep(
        self, measurements: Sequence[Measurement], cases: int | None, explanations: Mapping[str, Explanation]
    ) -> None:
        """`cases` share the false-alarm rate. Stored verdicts are at the default threshold."""
        if not measurements:
            return
        judged = list(zip(measurements, judge_all(measurements, cases=cases), strict=True))
        with storing("pairs"):
            path = save_pairs(self.shelf, self.base, self.head, judged, explanations)
            if not self.is_history:
                for stale in sorted(path.parent.iterdir(), key=lambda each: -each.stat().st_mtime)[
                    _MOST_OUTSIDE_HISTORY:
                ]:
                    stale.unlink()
