"""The two sides of a comparison, from what the user named to their builds."""

import functools
import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from packaging.utils import canonicalize_name

from ..asv_adapter.project import Project
from ..building.build import Build, Source
from ..digests import digest_of
from ..file_kinds import is_compiled, is_metadata, is_module
from ..formatting import first_few
from ..measure.changes.differences import Differences, packages_of
from ..measure.changes.sources import copies_in
from ..model import BASE, HEAD, SIDES, Contender, Suite
from ..terminal import say
from ..variables import variables_that_count
from ..verdict import Origin

_MOST_NAMED = 12


@dataclass(frozen=True)
class BuildRequest:
    revision: str | None  # None for the working tree
    requirements: tuple[str, ...] = ()
    variables: Mapping[str, str] = field(default_factory=dict)
    python: str | None = None

    @property
    def is_plain(self) -> bool:
        return self == BuildRequest(self.revision or "")


@dataclass(frozen=True, eq=False)
class Side:
    project: Project  # within the environment that the build lies on
    build: Build
    is_plain: bool = True  # a commit as the project configures it, which alone may enter the history

    @property
    def commit(self) -> str:
        return self.build.source.commit

    def contender(self, name: str) -> Contender:
        return Contender(name, self.build.python, self.build.environ, self.build.installation)


def contenders_of(base: Side, head: Side) -> list[Contender]:
    return [base.contender(BASE), head.contender(HEAD)]


def side_of_commit(project: Project, commit: str) -> Side:
    """Raises `BuildFailed`."""
    return Side(project, project.build(Source(commit)))


def build_sides(project: Project, *requests: BuildRequest) -> list[Side]:
    """Every name is checked before anything is built."""
    chosen = []
    is_empty = bool(project.own and project.own.is_empty)
    for name, request in zip(SIDES, requests, strict=False):
        commit = project.repository.resolve(request.revision or "HEAD")
        snapshot = project.snapshot() if request.revision is None else None
        source = Source(commit, snapshot, request.requirements, request.variables, name * is_empty)
        within = project.with_python(request.python) if request.python else project
        is_plain = request.is_plain and not project.is_users_own_python
        chosen.append((within, source, is_plain))
    if all(request.revision is not None for request in requests):
        warn_of_uncommitted_edits(project)
    return up_to_date([Side(within, within.build(source), is_plain) for within, source, is_plain in chosen])


def up_to_date(sides: Sequence[Side]) -> list[Side]:
    """A kept build is made again where its dependencies differ from another's: they may have had releases."""
    sides = list(sides)
    while stale := [
        side for side in sides if any(side.build.may_be_stale_beside(other.build) for other in sides)
    ]:
        oldest = min(stale, key=lambda side: side.build.date)
        say(f"The kept build of {oldest.build.source.short} may have outdated dependencies.")
        renewed = replace(oldest, build=oldest.project.build(oldest.build.source, again=True))
        sides = [renewed if side is oldest else side for side in sides]
    for side, other in itertools.permutations(sides, 2):
        side.build.note_as_current_beside(other.build)
    return sides


def warn_of_uncommitted_edits(project: Project) -> None:
    if files := project.uncommitted_files():
        names = ", ".join(first_few(files, 3, "…"))
        say(f"Only commits are measured; uncommitted edits are ignored: {names}")


def suite_for(base: Side, head: Side, attributes: Mapping[str, Any]) -> Suite:
    packages = packages_of(base.build.installation) | packages_of(head.build.installation)
    return replace(head.project.suite(attributes), packages=tuple(sorted(packages)))


@functools.lru_cache(4)
def differences_between(base: Side, head: Side) -> Differences:
    return Differences(base.build.installation, head.build.installation)


def origin_of(*sides: Side) -> Origin:
    """Without what differs from machine to machine, and the files that runs leave in the working tree."""
    sources, products = [], []
    for side in sides:
        build, installation = side.build, side.build.installation
        copies = copies_in(installation)
        products.append(
            {path: installation.files[path] for path in installation.own_files if not is_metadata(path)}
        )
        new_files = build.source.snapshot.new_files if build.source.snapshot else ()
        edits = {
            name: digest
            for name, digest in installation.sources.items()
            if name in copies or is_module(name) or is_compiled(name) or name not in new_files
        }
        sources.append([edits, build.dependencies, build.versions["python"], build.source.options()])
    return Origin(digest_of(sources), digest_of(variables_that_count(os.environ)), digest_of(products))


def describe_differences(base: Side, head: Side) -> list[str]:
    """All but the commits: "numpy 2.3.5 → 2.4.6"."""
    old, new = base.build, head.build
    others = {
        "python",
        "compiler",
        *(each.rpartition("-")[0] for each in old.dependencies + new.dependencies),
    }
    packages = _changes(old.versions, new.versions, "{} {} → {}", "absent")
    packages = [line for line in packages if canonicalize_name(line.partition(" ")[0]) in others]
    asked = [
        f"{name} with {requirement}"
        for name, build in [("base", old), ("head", new)]
        for requirement in build.source.requirements
    ]
    named = old.source.variables.keys() | new.source.variables.keys()
    values = ({name: build.environ[name] for name in named & build.environ.keys()} for build in (old, new))
    packages.sort(key=lambda line: not line.startswith("python "))
    packages = first_few(packages, _MOST_NAMED, "{} more packages")
    return [*asked, *_changes(next(values), next(values), "{}: {} → {}", "unset"), *packages]


def _changes(old: Mapping[str, str], new: Mapping[str, str], form: str, missing: str) -> list[str]:
    names = sorted({name for name, _ in old.items() ^ new.items()})
    return [form.format(name, old.get(name, missing), new.get(name, missing)) for name in names]
