"""Notices when this process comes upon anything in which two builds differ."""

from __future__ import annotations

import builtins
import importlib.machinery
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import CodeType
from typing import Any

from . import markers, system
from .origins import Origins

_MARKER_SECONDS = 2e-7


class Reach:
    """`measure.rounds.witness.Witness.changes` describes the `changes`."""

    def __init__(
        self, changes: dict[str, Any], origins: Origins, unseen: Callable[[], AbstractContextManager]
    ) -> None:
        self.reached = ""  # the first difference that was met, markers aside
        self._changes, self._origins, self._unseen = changes, origins, unseen
        self._marks: dict[str, dict[str, Any]] = changes["marks"]
        self._files = set(changes["files"])
        self._one_sided = set(changes["one_sided"])
        self._modules = set(changes["modules"])
        self._unlisted = tuple(changes["unlisted"])
        self._marked: dict[str, CodeType | None] = {}  # by file; its code without markers, once needed
        self._called: set[str] = set()
        self._taken: set[str] = set()
        self._read: set[str] = set()
        self._left: set[str] = set()
        self.overhead = 0.0  # seconds
        setattr(builtins, markers.MARKER, self._mark)
        sys.meta_path.insert(0, self)
        self._intercept_loading()
        if self._one_sided:
            for name in "stat", "lstat", "access":
                setattr(os, name, self._probing(getattr(os, name)))

    def note(self, what: str) -> None:
        self.reached = self.reached or what

    def opened(self, path: str) -> None:
        if path in self._files or path in self._one_sided or path.startswith(self._unlisted):
            self._read.add(path)
            self.note(os.path.basename(path))

    def check_age(self, path: str) -> None:
        """What an earlier process has left, changed code may have made."""
        is_installed = path.startswith(self._changes["home"])
        since = self._changes["built" if is_installed else "began"]
        if system.stat(path).st_mtime > since:
            self._left.add(path)
            self.note(os.path.basename(path))

    def listed(self, folder: str) -> None:
        if folder in self._one_sided:
            self.note(f"the files in {os.path.basename(folder)}")

    def code_read(self, function: Any, reader: str) -> None:
        """A compiler such as Numba uses a body without calling it, and gets one without markers.

        `inspect` wants only the signature.
        """
        code = function.__code__
        path = code.co_filename
        if path in self._marked and os.path.basename(reader) != "inspect.py":
            labels = markers.labels_in(code)
            if labels:
                self._taken |= labels
                plain = self._marked[path] or compile(self._source(path), path, "exec", dont_inherit=True)
                self._marked[path], function.__code__ = plain, markers.twin_in(plain, code)

    def report(self, code: list[tuple[str, str]]) -> dict[str, Any]:
        """What is new since the last one. No hook is told of the libraries that others link to."""
        marked = [os.path.realpath(path) for path in self._marked] if code else []
        for _, path in code:
            if path not in marked:
                self.opened(path)
        hidden = () if system.HAS_PROC else self._changes["with_libraries"]
        for name in sys.modules.keys() & {*self._modules, *hidden}:
            self.note(name)
        news = {
            "reached": self.reached,
            "called": [label[len(markers.PREFIX) :] for label in self._called],
            "taken": list(self._taken),
            "read": list(self._read),
            "left": list(self._left),
            "marked": marked,
        }
        self._called, self._taken, self._read = set(), set(), set()
        return news

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self._modules:
            self.note(name)

    def _mark(self, label: str) -> None:
        self.overhead += _MARKER_SECONDS
        if label not in self._called:
            self._called.add(label)
            self._origins.tell_if_forked(label[len(markers.PREFIX) :])

    def _source(self, path: str) -> bytes:
        with system.real_open(path, "rb") as file:
            return file.read()

    def _probing(self, probe: Callable) -> Any:
        def watched(path: Any, *arguments: Any, **options: Any) -> Any:
            if not isinstance(path, int):
                whole = os.path.abspath(os.fsdecode(path))
                if whole in self._one_sided and whole in self._files:
                    self.note(os.path.basename(whole))
            return probe(path, *arguments, **options)

        for supported in os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks:
            if probe in supported:
                supported.add(watched)
        return watched

    def _intercept_loading(self) -> None:
        loader_class: Any = importlib.machinery.SourceFileLoader
        get_code = loader_class.get_code

        def marking_get_code(loader: Any, name: str) -> Any:
            path = os.path.realpath(loader.path)
            marks = self._marks.get(path)
            if not marks or marks["is_all_different"] or type(loader) is not loader_class:
                self.opened(path)
            if not marks or type(loader) is not loader_class:
                return get_code(loader, name)
            with self._unseen():
                self.check_age(path)
                code = markers.marked(self._source(path), loader.path, marks["labels"], marks["cache"])
                self._marked[code.co_filename] = None
                return code

        loader_class.get_code = marking_get_code
