"""Times the imports of the project's packages.

`warnings` skips the frames of a file with such a name, so a warning still names the module that imports.
"""

from __future__ import annotations

import contextlib
import re
import sys
from collections.abc import Iterator
from threading import get_ident
from time import perf_counter
from typing import Any

from . import system

_IN_TESTS = re.compile(r"\.(tests?|testsuite|conftest|bench\w*|test_\w+)(\.|$)")
_LEAST_SHARE = 0.005  # of a module that is worth naming


class ImportTimer:
    """From its making until `stop`."""

    def __init__(self, packages: list[str]) -> None:
        self._packages, self._thread = set(packages), get_ident()
        self._found: dict[str, dict[str, Any]] = {}
        self._open: set[str] = set()
        self._inner = [0.0]  # for each import that is under way, the seconds of those within it
        self._bootstrap = vars(sys.modules["_frozen_importlib"])
        self._load, self._bootstrap["_find_and_load"] = self._bootstrap["_find_and_load"], self._timed_load

    def stop(self) -> dict[str, dict[str, Any]]:
        """By package, the fields of `model.Imported`."""
        if self._bootstrap["_find_and_load"] == self._timed_load:
            self._bootstrap["_find_and_load"] = self._load
        self._packages = set()
        for each in self._found.values():
            whole = sum(each["modules"].values())  # with the waits for a core
            shares = {
                name: own / whole for name, own in each["modules"].items() if own > _LEAST_SHARE * whole
            }
            each["modules"] = {name: share * each["seconds"] for name, share in shares.items()}
        return self._found

    def _timed_load(self, name: str, *rest: Any, **named: Any) -> Any:
        package = name.partition(".")[0]
        opens = package in self._packages - self._open and not _IN_TESTS.search(name)
        if not (opens or self._open) or name in sys.modules or get_ident() != self._thread:
            return self._load(name, *rest, **named)
        with self._package(package, name) if opens else contextlib.nullcontext():
            self._inner.append(0.0)
            start = perf_counter()
            try:
                return self._load(name, *rest, **named)
            finally:
                whole = perf_counter() - start
                own, part = whole - self._inner.pop(), name if package in self._packages else package
                self._inner[-1] += whole
                for found in map(self._found.__getitem__, self._open):
                    found["seconds"] += own
                    found["modules"][part] = found["modules"].get(part, 0) + own

    @contextlib.contextmanager
    def _package(self, package: str, name: str) -> Iterator[None]:
        found = self._found.setdefault(package, {"seconds": 0, "memory": 0, "asked": [], "modules": {}})
        self._open.add(package)
        memory, waited, seconds = _memory(), system.seconds_waiting_for_a_core(), found["seconds"]
        try:
            yield
            found["asked"].append(name)
        finally:
            self._open.remove(package)
            found["memory"] += max(0, _memory() - memory)
            # The other side imports at the same time.
            waited = system.seconds_waiting_for_a_core() - waited
            found["seconds"] -= waited if waited < found["seconds"] - seconds else 0


def _memory() -> int:
    return system.memory_sizes().get("RssAnon", 0)
