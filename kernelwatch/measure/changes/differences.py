"""Where two installed builds differ, down to the function. `standalone/reach.py` sees what gets there."""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath

from ...file_kinds import is_beside_the_product, is_in_tests, is_library, is_metadata, is_module
from ...model import BASE, HEAD, Installation
from .functions import Body, Module, constants_in
from .outlines import exports_in, imports_in

_DISTRIBUTION = re.compile(r"[^/]*\.(dist|egg)-info/")
# Native code can read a file unseen, but has no use for these.
_INERT = re.compile(r".*(\.(pyi|pxd|pyx|md|rst)|/(py\.typed|LICENSE\w*))")
_VERSION_FILE = re.compile(r"(.*/)?_*(\w+_)?(version|about)_*\.py")
# A name that more files hold, such as `get`, says nothing about who calls it.
_MOST_FILES_FOR_A_NAME = 30


def label_of(path: str, function: str) -> str:
    return f"{path}::{function}"


class Differences:
    """Paths are from a build's home. A label stands for a function or a branch that gets a marker."""

    def __init__(self, base: Installation, head: Installation) -> None:
        self.builds = {BASE: base, HEAD: head}
        self.reaches_everything = base.foundation != head.foundation
        self.is_identical = not self.reaches_everything and _essence(base.files) == _essence(head.files)
        old, new = (
            {_key(path, each): digest for path, digest in each.files.items()} for each in (base, head)
        )
        self.paths = {
            path
            for each in (base, head)
            for path in each.files
            if (key := _key(path, each)) and old.get(key) != new.get(key)
        }
        self.files: set[str] = set()  # those that touch a case which loads, opens or maps them
        self.one_sided: set[str] = set()  # files that one build lacks, and their folders
        self.modules: set[str] = set()  # that touch a case which even looks for them
        self.with_libraries: set[str] = set()  # the packages that have a library which differs
        self.functions: dict[str, list[str]] = {}  # by path: the head's that differ
        self.changed: set[str] = set()  # the labels of those, and of the base's
        self.with_other_imports: set[str] = set()  # the modules that differ in those at their top
        self.added: set[str] = set()  # the labels of those that the base lacks
        self.has_removals = False  # of functions, so that an added one may only have been renamed
        self.marks: dict[str, dict[str, dict[int, str]]] = {BASE: {}, HEAD: {}}  # by side, path and place
        # By label: each way that leads from there to changed code, with the labels that it may end at.
        self.leads_to: dict[str, set[frozenset[str]]] = defaultdict(set)
        self._packages = packages_of(base) | packages_of(head)
        self._labels_by_word: dict[str, set[str]] = defaultdict(set)
        self._constants: set[str] = set()  # the names that have another value
        for path in sorted(self.paths):
            self._add(path)
        self._mark_callers()

    def _add(self, path: str) -> None:
        base, head = self.builds.values()
        is_on_both = path in base.files and path in head.files
        is_own = (path in base.own_files or path in head.own_files) and not is_in_tests(path)
        if path.endswith(".py") and is_own and self._add_functions(path) and is_on_both:
            return
        self.files.add(path)
        if _DISTRIBUTION.search(path):
            return
        names = [name for build in (base, head) for name in module_names(path, build)]
        packages = {name.partition(".")[0] for name in names} & self._packages
        if not is_on_both:
            self.one_sided |= {path, *map(str, PurePath(path).parents)}
        if is_module(path):
            self.modules.update(() if is_on_both else names)
            self.with_libraries |= (packages or self._packages) if is_library(path) else set()
        elif not _INERT.fullmatch(path):
            self.modules |= packages
            self.reaches_everything |= not packages or path.endswith(".pth")

    def _add_functions(self, path: str) -> bool:
        """Returns whether the file differs in nothing else."""
        old, new = (
            Module.read(build.home, path) if path in build.files else Module()
            for build in self.builds.values()
        )
        if not (old and new):
            return False
        for marks in self.marks.values():  # even with none, so that loading it touches nothing
            marks.setdefault(path, {})
        for body, _ in old.changed_from(new):
            self.changed.add(label := self._mark(BASE, path, body))
            if body.name not in new.functions:  # code that names it may now take another way
                self._labels_by_word[body.called_as].add(label)
        for body, branches in new.changed_from(old):
            self.changed.add(label := self._mark(HEAD, path, body))
            self.functions[path] = list(dict.fromkeys([*self.functions.get(path, []), body.name]))
            self._labels_by_word[body.called_as].add(label)
            if body.name not in old.functions:
                self.added.add(label)
            self._mark_branches(path, label, branches)
        self.has_removals |= not old.functions.keys() <= new.functions.keys()
        if imports_in(old.outline) != imports_in(new.outline):
            self.with_other_imports.add(path)
        is_version_file = bool(_VERSION_FILE.fullmatch(path)) and not any(
            each.files.get(path) in each.sources.values() for each in self.builds.values()
        )  # that the build has written
        before, after = (
            a.essence_beside(b, is_version_file=is_version_file) for a, b in [(old, new), (new, old)]
        )
        known = set(constants_in(before))
        self._constants |= {name for name, _ in set(constants_in(after)) - known} & dict(known).keys()
        has_other_exports = exports_in(old.outline) != exports_in(new.outline)
        return ast.dump(before) == ast.dump(after) and not (
            has_other_exports and self._is_star_imported(path)
        )

    def _is_star_imported(self, path: str) -> bool:
        """Then its `__all__` decides what another module's names stand for."""
        name = PurePath(path.removesuffix("/__init__.py")).stem.encode()
        pattern = re.compile(rb"from\s+([\w.]*\b%b|\.+)\s+import\s+\*" % re.escape(name))
        return any(pattern.search(source) for _, source in self._own_sources())

    def _own_sources(self) -> Iterator[tuple[str, bytes]]:
        head = self.builds[HEAD]
        for path in head.own_files:
            if path.endswith(".py") and not is_in_tests(path) and (head.home / path).is_file():
                yield path, (head.home / path).read_bytes()

    def _mark_callers(self) -> None:
        """A changed function that another names, or a branch on a changed constant, may run only seldom."""
        words = {word.encode() for word in {*self._labels_by_word, *self._constants}}
        holders = defaultdict(list)
        for path, source in self._own_sources() if words else ():
            for held in words.intersection(re.findall(rb"\w+", source)):
                holders[held.decode()].append(path)
        telling = {word for word, paths in holders.items() if len(paths) <= _MOST_FILES_FOR_A_NAME}
        for path in {path for word in telling for path in holders[word]}:
            # Both sides get the marker, so that its cost cancels.
            for side, build in self.builds.items():
                if side == BASE or path in self.paths:
                    module = Module.read(build.home, path) or Module()
                for body in (each for bodies in module.functions.values() for each in bodies):
                    self._mark_caller(side, path, body, telling)

    def _mark_caller(self, side: str, path: str, body: Body, words: set[str]) -> None:
        words = body.words_among(words)
        for word in words & self._labels_by_word.keys():
            self.leads_to[self._mark(side, path, body)].add(frozenset(self._labels_by_word[word]))
        constants = words & self._constants
        if constants and (places := [at for at, each in body.branches.items() if each.words & constants]):
            label = self._mark(side, path, body)
            self._mark_branches(path, label, places if side == HEAD else ())

    def _mark_branches(self, path: str, label: str, places: Iterable[int]) -> None:
        for place in places:
            self.marks[HEAD][path][place] = f"{label}#{place}"
            self.leads_to[label].add(frozenset([f"{label}#{place}"]))

    def _mark(self, side: str, path: str, body: Body) -> str:
        self.marks[side].setdefault(path, {})[body.place] = label = label_of(path, body.name)
        return label


def _key(path: str, build: Installation) -> str:
    """The project's own metadata differs with a version from git, and so does the name of its folder."""
    if path not in build.own_files:
        return path
    return (
        "" if is_metadata(path) else _DISTRIBUTION.sub(lambda found: found[0].partition("-")[0] + "/", path)
    )


def _essence(files: Mapping[str, str]) -> list[tuple[str, str]]:
    kept = ((path, digest) for path, digest in files.items() if not is_metadata(path))
    return sorted((_DISTRIBUTION.sub("", path), digest) for path, digest in kept)


def import_paths(path: str, installation: Installation) -> Iterator[str]:
    """The file's path from each folder of the import path that holds it."""
    return (path[len(root) + 1 :] for root in installation.import_roots if path.startswith(f"{root}/"))


def module_names(path: str, installation: Installation) -> Iterator[str]:
    for inner in import_paths(path, installation):
        *folders, name = inner.split("/")
        yield ".".join([*folders, name.partition(".")[0]]).removesuffix(".__init__")


def packages_of(installation: Installation) -> set[str]:
    """The top-level names that can be imported from the build."""
    code = filter(is_module, installation.files)
    return {name.partition(".")[0] for path in code for name in module_names(path, installation)}


@functools.lru_cache(8)
def own_packages_of(installation: Installation) -> dict[str, set[str]]:
    """The files of each top-level name that is the project's own, without its tests and scripts."""
    found = defaultdict(set)
    for path in filter(is_module, installation.own_files):
        for inner in import_paths(path, installation):
            top, slash, _ = inner.partition("/")
            if (name := top.partition(".")[0]).isidentifier() and not is_beside_the_product(top + slash):
                found[name].add(path)
    return dict(found)
