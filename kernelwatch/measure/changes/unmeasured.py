"""Which of a change's functions and files no case has run. It starts from the commits, not the builds."""

import ast
import functools
import os
import re
from collections.abc import Iterator

from ...file_kinds import is_compiled, is_library, is_list_of_pins, is_metadata, is_module
from ...model import CHECKOUT, Coverage, Gap, Suite, Unmeasured
from .differences import Differences, label_of
from .functions import Module
from .sources import IN_TREE, changed_sources, copies_in

_FILE_NAME = re.compile(rb"(?<![\w.+-])[\w+-]+(?:\.\w+)+")


class SourceChange:
    """The source files in which two commits differ, less those of the suite that no build installs."""

    def __init__(self, differences: Differences, suite: Suite) -> None:
        self._differences, place = differences, suite.place_in_repository
        self._base, self._head = differences.builds.values()
        self._copies = copies_in(self._head)
        self._sources = [
            name
            for name in changed_sources(self._base, self._head)
            if name in self._copies or not (place and f"{name}/".startswith(f"{place}/"))
        ]
        copied = {path for paths in self._copies.values() for path in paths}
        self._has_same_packages = differences.paths <= self._base.own_files | self._head.own_files
        own = self._head.own_files & differences.paths
        self._products = {
            path for path in own - copied if not is_metadata(path) and not _is_in_checkout(path)
        }

    @property
    def functions(self) -> int:
        return sum(len(self._functions_of(source)) for source in self._sources)

    @property
    def has_unbuilt_code(self) -> bool:
        found = self.unmeasured(Coverage(), Coverage())
        return any(each.reason is Gap.NOT_BUILT and not is_list_of_pins(each.file) for each in found)

    def unmeasured(self, compared: Coverage, others: Coverage) -> list[Unmeasured]:
        """`others` is of the cases that only one side could run."""
        return [each for source in self._sources for each in self._in_file(source, compared, others)]

    def _in_file(self, source: str, compared: Coverage, others: Coverage) -> Iterator[Unmeasured]:
        for function, labels in self._functions_of(source).items():
            is_added = labels <= self._differences.added and not self._differences.has_removals
            if labels & compared.called or (is_added and labels & others.called):
                continue
            places = {*labels, *self._copies[source]}
            is_unpaired = places & (others.called | others.unseen)
            reason = (
                Gap.UNSEEN if places & compared.unseen else Gap.NOT_COMPARED if is_unpaired else Gap.NOT_RUN
            )
            yield Unmeasured(source, function, reason)
        if self._functions_of(source):
            return
        if not self._is_code_or_data(source):
            if IN_TREE + source in compared.loaded or (is_list_of_pins(source) and self._has_same_packages):
                yield Unmeasured(source, None, Gap.NOT_BUILT)
            return
        paths = self._made_from(source)
        if compared.loaded & {*paths, f"{CHECKOUT}/{source}"}:
            return
        if is_compiled(source) and any(
            is_library(each) and _is_in_checkout(each) for each in compared.loaded
        ):
            return
        is_added = source not in self._base.sources
        if not (is_added and others.loaded & paths):
            yield Unmeasured(
                source,
                None,
                Gap.NOT_COMPARED if others.loaded & paths else Gap.NOT_RUN if paths else Gap.NOT_BUILT,
            )

    def _functions_of(self, source: str) -> dict[str, set[str]]:
        """The labels of each changed function, if the builds run it as Python."""
        found: dict[str, set[str]] = {}
        for path in [] if self._compiled_to(source) else self._copies.get(source, []):
            for function in self._differences.functions.get(path, []):
                found.setdefault(function, set()).add(label_of(path, function))
        return found

    def _is_code_or_data(self, source: str) -> bool:
        """Data counts if it is installed, and Python if it may run otherwise."""
        if not source.endswith(".py"):
            is_stub = source.endswith((".pyi", "py.typed"))
            return is_compiled(source) or (source in self._copies and not is_stub)
        old, new = (Module.read(each.home, f"{CHECKOUT}/{source}") for each in (self._base, self._head))
        if not (old and new) or any(new.changed_from(old)):
            return True
        return ast.dump(old.essence_beside(new)) != ast.dump(new.essence_beside(old))

    def _made_from(self, source: str) -> set[str]:
        """The installed files that differ, and may do so because of it."""
        if source in self._copies and not is_compiled(source):
            return self._compiled_to(source) or self._differences.paths.intersection(self._copies[source])
        name = os.fsencode(os.path.basename(source))
        naming = {path for path, names in self._sources_named.items() if name in names}
        if not is_compiled(source):
            return set(filter(is_library, naming))
        loadable = self._products.union(self._copies.get(source, []))
        return naming or {path for path in loadable if path in self._products and is_module(path)} or loadable

    @functools.cached_property
    def _sources_named(self) -> dict[str, set[bytes]]:
        """By product: debugging information, assertions and tracebacks name what it was made from."""
        files = (path for path in self._products if (self._head.home / path).is_file())
        return {path: set(_FILE_NAME.findall((self._head.home / path).read_bytes())) for path in files}

    def _compiled_to(self, source: str) -> set[str]:
        """A library beside a module, with the same name, is imported in its place."""
        stems = tuple(
            path.removesuffix("py") for path in self._copies.get(source, []) if path.endswith(".py")
        )
        libraries = (path for path in self._products if is_library(path))
        return {path for path in libraries if path.startswith(stems)}


def _is_in_checkout(path: str) -> bool:
    return path.startswith(f"{CHECKOUT}/")
