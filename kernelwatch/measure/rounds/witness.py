"""Tells a watched worker what to look out for, and reads its answers: what it ran, and from where."""

import contextlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import Struct

from ...digests import digest_of
from ...file_kinds import is_beside_the_product, is_in_tests, is_library, is_module
from ...model import CHECKOUT, WHEELS, Contender, Coverage, Installation, Suite
from ..changes.differences import Differences, module_names
from ..changes.sources import IN_TREE, changed_sources, copies_in
from ..changes.trail import Trail
from .processes import Processes


class Observation(Struct):
    """What a watched worker has come upon. The lists of code and labels hold only what is new."""

    shares: str = ""  # "a port", "a file" or the like, which another contender's process would meet
    inputs: list[str] = []
    written: list[str] = []
    made: list[str] = []  # those of them that lie outside its own folders
    code: list[tuple[str, str]] = []  # each file that has run, with its module's name if it has one
    in_children: list[str] = []  # those that ran in a process that it started
    reached: str = ""  # a difference between the builds
    read: list[str] = []  # the files among those
    left: list[str] = []  # files that it read, and that an earlier process wrote
    marked: list[str] = []  # the files that got their markers
    called: list[str] = []
    taken: list[str] = []  # the labels in functions whose code was read, and which lost their markers


class Witness:
    """For one contender. `folder` lasts as long as the job."""

    def __init__(
        self,
        suite: Suite,
        contender: Contender,
        differences: Differences | None,
        folder: Path,
        processes: Processes,
    ) -> None:
        self._side, self._build, self._differences = contender.name, contender.installation, differences
        self._folder, self._processes = folder, processes
        self._has_met_change = False
        if not (build := self._build):
            return
        self._home = f"{build.home.resolve()}/"
        self._tree = f"{suite.tree.resolve()}/" if suite.tree else None
        builds = list(differences.builds.values()) if differences else [build]
        self._others = [each for each in builds if each.home != build.home]
        self._modules = {
            name
            for each in builds
            for path in filter(is_module, each.own_files)
            for name in module_names(path, each)
            if name and not is_in_tests(path)
        }
        self._sources = {name for each in builds for name in copies_in(each) if not is_in_tests(name)}
        self._changed = {f"{self._tree}{name}" for name in changed_sources(builds[0], builds[-1])}
        self._members = tuple(
            f"{folder}/"
            for folder in build.members
            if suite.tree and not suite.folder.resolve().is_relative_to(suite.tree.resolve() / folder)
        )
        differing = map(os.path.basename, differences.paths if differences else ())
        self._libraries = {name for name in differing if is_library(name) and name.startswith("lib")}
        self._unlisted = tuple(
            f"{self._home}{name}/" for name in (CHECKOUT, WHEELS) if name not in build.import_roots
        )

    @property
    def has_markers(self) -> bool:
        return bool(self._differences and any(self._differences.marks[self._side].values()))

    def changes(self, *, with_markers: bool) -> dict[str, Any] | None:
        """For `standalone.reach`: the fields of `Differences`, with whole paths."""
        if not (self._differences and self._build):
            return None
        found = self._differences

        def whole(path: str) -> str:
            return os.path.realpath(self._home + path) if path in found.files else self._home + path

        marks = {
            os.path.realpath(self._home + path): {
                "labels": list(labels.items()),
                "is_all_different": path in found.files,
                "cache": str(self._folder / digest_of(path)),
            }
            for path, labels in found.marks[self._side].items()
        }
        return {
            "files": list({*map(whole, found.paths), *marks}),
            "marks": marks if with_markers else {},
            "one_sided": list(map(whole, found.one_sided)),
            "modules": list(found.modules),
            "with_libraries": list(found.with_libraries),
            "packages": list({name.partition(".")[0] for name in self._modules}),
            "unlisted": self._unlisted,
            "home": self._home,
            "built": min(self._build.finished, 1e18),
            "began": self._processes.began,
        }

    def trail_of(self, seen: Observation) -> Trail:
        trail = Trail(
            bool(seen.reached or seen.called or seen.taken), seen.reached, inputs=frozenset(seen.inputs)
        )
        self._has_met_change |= trail.is_touched
        if not self._build:
            return trail
        foreign = next((path for name, path in sorted(seen.code) if self._is_foreign(name, path)), "")
        trail = replace(
            trail,
            foreign=foreign and f"it loads {self.place_of(foreign)}, and not its own build's",
            is_past_inventory=any(path.startswith(self._unlisted) for path in seen.read),
        )
        if not self._differences:
            return trail
        shared = self._processes.private_files.made_by_the_other(self._side, seen.left)
        if self._has_met_change or self._differences.reaches_everything:
            self._processes.private_files.note_made(self._side, seen.made)
        ran_before = self._processes.ran_before  # to read a cached table is to run what made it
        for path in seen.written:
            ran_before.setdefault(path, seen.called)
        ran = {path for _, path in seen.code}
        unmarked = (ran - set(seen.marked)).union(seen.in_children)
        coverage = Coverage(
            set(seen.called).union(*(ran_before.get(path, ()) for path in seen.left)),
            self._differing({*seen.read, *ran}) | self._changed_in_tree(seen.inputs),
            {*seen.taken, *filter(_is_python, self._differing(unmarked))},
        )
        return replace(
            trail, borrowed=frozenset(ran & self._changed), shared=frozenset(shared), coverage=coverage
        )

    def _differing(self, paths: set[str]) -> set[str]:
        assert self._differences
        inner = {path.removeprefix(self._home) for path in paths if path.startswith(self._home)}
        return {path for path in inner if path in self._differences.paths or self._may_differ_unlisted(path)}

    def _may_differ_unlisted(self, path: str) -> bool:
        source = path.removeprefix(f"{CHECKOUT}/")
        return source != path and (is_library(path) or f"{self._tree}{source}" in self._changed)

    def _changed_in_tree(self, paths: list[str]) -> set[str]:
        return {IN_TREE + path.removeprefix(self._tree or "") for path in self._changed.intersection(paths)}

    def _is_foreign(self, module: str, path: str) -> bool:
        assert self._build
        if path.startswith(self._home):  # a copy that was there before the build may hide the build's own
            inner = path.removeprefix(self._home)
            is_built = inner in self._build.files or path.startswith(self._unlisted)
            return module in self._modules and not is_built and _date_of(path) < self._build.began
        if module in self._modules or os.path.basename(path) in self._libraries:
            return True
        if self._tree and (source := path.removeprefix(self._tree)) in self._build.sources:
            is_member = source.startswith(self._members) and not is_beside_the_product(source)
            return _is_code(source) and (source in self._sources or is_member)
        return is_module(path) and any(_is_made_by(other, path) for other in self._others)

    def place_of(self, path: str) -> str:
        """Records are shared, so they name no more of a local path than tells which copy it is."""
        if any(Path(path).is_relative_to(other.home.resolve()) for other in self._others):
            return f"{os.path.basename(path)} from the other side's build"
        if path.startswith(self._home):
            return f"{path.removeprefix(self._home)}, which was in the environment already"
        if self._tree and path.startswith(self._tree):
            return f"{path.removeprefix(self._tree)} from the checkout"
        first, *rest = Path(path.replace(f"{Path.home()}/", "~/")).parts
        return "/".join([first if first == "~" and len(rest) <= 3 else "…", *rest[-3:]])


def _is_python(path: str) -> bool:
    return path.endswith(".py")


def _is_code(path: str) -> bool:
    """A data file may be mapped too."""
    return is_module(path) or not os.path.splitext(path)[1]


def _is_made_by(build: Installation, path: str) -> bool:
    return build.began <= _date_of(path) <= build.finished


def _date_of(path: str) -> float:
    with contextlib.suppress(OSError):
        return os.stat(path).st_mtime
    return 0.0
