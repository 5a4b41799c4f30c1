"""Notices when this process comes upon anything in which two builds differ.

Functions whose bodies differ are compiled with a call to a marker at their top. So they are noticed on any
thread and by any route, and all other code runs at its usual speed.
"""

from __future__ import annotations

import ast
import builtins
import importlib.machinery
import os
import sys
from collections.abc import Callable
from typing import Any

from . import system

MARKER = "__kernelwatch_reached__"


class Reach:
    def __init__(self, changes: dict[str, Any], read_unseen: Callable[[str], bytes]) -> None:
        self.reached = ""  # the first difference that was met
        self.is_marked = False  # marked code has run or been read, so times may not be the build's own
        self._functions: dict[str, list[int]] = changes["functions"]  # the lines of their `def`s, by file
        self._files = {*changes["files"], *self._functions}
        self._one_sided = set(changes["one_sided"])  # files, and the folders that hold them
        self._modules = set(changes["modules"])
        self._read_unseen = read_unseen
        for module in list(sys.modules.values()):  # a .pth file may have imported it
            path = vars(module).get("__file__") if hasattr(module, "__dict__") else None
            if isinstance(path, str):
                self.opened(os.path.realpath(path))
        setattr(builtins, MARKER, self._mark)
        sys.meta_path.insert(0, self)
        self._intercept_loading()
        if self._one_sided:
            for name in "stat", "lstat", "access":
                setattr(os, name, self._probing(getattr(os, name)))

    def note(self, what: str) -> None:
        self.reached = self.reached or what

    def opened(self, path: str) -> None:
        if path in self._files or path in self._one_sided:
            self.note(os.path.basename(path))

    def listed(self, folder: str) -> None:
        if folder in self._one_sided:
            self.note(f"the files in {os.path.basename(folder)}")

    def code_read(self, function: Any, reader: str) -> None:
        """A compiler such as Numba uses a body without calling it. `inspect` wants only the signature."""
        if os.path.basename(reader) != "inspect.py" and MARKER in function.__code__.co_names:
            self._mark(function.__qualname__)

    def look_around(self) -> None:
        """For what no hook is told of: libraries that others link to, and modules that were there already."""
        if not self.reached:
            for path in system.mapped_files() & self._files:
                self.opened(path)
            for name in self._modules & sys.modules.keys():
                self.note(name)

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name in self._modules:
            self.note(name)

    def _mark(self, name: str) -> None:
        self.is_marked = True
        self.note(name)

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
            if path in self._functions and type(loader) is loader_class:
                return _marked(self._read_unseen(path), loader.path, self._functions[path])
            self.opened(path)
            return get_code(loader, name)

        loader_class.get_code = marking_get_code


def _marked(source: bytes, path: str, lines: list[int]) -> Any:
    tree = ast.parse(source, path)
    for node in ast.walk(tree):
        if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)) and node.lineno in lines:
            call = ast.parse(f"{MARKER}({node.name!r})").body[0]
            node.body.insert(ast.get_docstring(node) is not None, ast.increment_lineno(call, node.lineno - 1))
    return compile(tree, path, "exec", dont_inherit=True)
