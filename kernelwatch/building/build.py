"""What a side is built from, and what comes of that."""

import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ..digests import digest_of, digest_of_path
from ..errors import CannotRun, with_remedy
from ..model import Installation
from .inventory import files_under
from .snapshot import Snapshot

WORKING_TREE = "working tree"
_START = time.time()


@dataclass(frozen=True)
class Source:
    """A commit, and whatever else one side of a comparison is given."""

    commit: str
    snapshot: Snapshot | None = None  # for the working tree
    requirements: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    name: str = ""  # outside any project, where the commit means nothing

    @property
    def label(self) -> str:
        return self.name or (WORKING_TREE if self.snapshot else self.commit)

    @property
    def short(self) -> str:
        return f"the {self.label}" if self.name or self.snapshot else self.commit[:8]

    @property
    def built_commit(self) -> str:
        return self.snapshot.commit if self.snapshot else self.commit

    def options(self) -> str:
        """A digest, which is the same on any machine."""
        return digest_of([_digest_of_local(line) or line for line in self.requirements], self.variables)

    def key(self) -> str:
        return digest_of(self.built_commit, self.requirements, self.options())


def _digest_of_local(requirement: str) -> list[object]:
    """A wheel or a folder may have changed since the last time. pip itself builds inside a folder."""
    if not os.path.isabs(requirement):
        return []
    files = (
        [Path(requirement)]
        if os.path.isfile(requirement)
        else files_under(Path(requirement), besides=("build",))
    )
    return [
        (os.path.relpath(path, requirement), digest_of_path(path))
        for path in files
        if ".egg-info" not in path.parent.name
    ]


@dataclass(frozen=True)
class Build:
    """An installed source: run `python` with `environ`, from a folder outside the working tree."""

    source: Source
    python: Path
    environ: dict[str, str]
    versions: dict[str, str]  # of Python, the compiler and each installed package
    dependencies: list[str]  # other projects' releases that it has, or was built with: "numpy-2.4.6"
    installation: Installation
    seconds: float  # that it took to build just now
    date: float  # of its oldest part

    def may_be_stale_beside(self, other: "Build") -> bool:
        """Whether it might get the other's dependencies too, if it were built today."""
        is_kept = self.date < _START
        return is_kept and self.dependencies != other.dependencies and not self._note_about(other).exists()

    def note_as_current_beside(self, other: "Build") -> None:
        if self.dependencies != other.dependencies:
            self._note_about(other).parent.mkdir(exist_ok=True)
            self._note_about(other).touch()

    def _note_about(self, other: "Build") -> Path:
        return self.installation.home / "companions" / digest_of(other.dependencies)


class BuildFailed(CannotRun):
    def __init__(self, source: Source, output: str) -> None:
        name = source.short if source.snapshot or source.name else f"commit {source.short}"
        super().__init__(with_remedy(f"{name} does not build:\n{output}"))
        self.source = source
