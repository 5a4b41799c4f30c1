"""Gives this side files of its own in place of some that both would use, as far as Python opens them."""

from __future__ import annotations

import builtins
import contextlib
import functools
import importlib
import io
import os
from collections.abc import Callable
from typing import Any

_TAKE_A_PATH = "open stat lstat access mkdir rmdir listdir scandir remove unlink utime chmod"


def redirect(places: dict[str, str]) -> None:
    """`places` has the stand-in for each file or folder."""

    def moved(path: Any) -> Any:
        if isinstance(path, (str, os.PathLike)):
            whole = os.path.abspath(os.fsdecode(path))
            for shared, own in places.items():
                if whole == shared or whole.startswith(shared + os.sep):
                    return own + whole[len(shared) :]
        return path

    def call(function: Callable, paths: int, *arguments: Any, **options: Any) -> Any:
        return function(*map(moved, arguments[:paths]), *arguments[paths:], **options)

    def replace(module: Any, name: str, paths: int = 1) -> None:
        setattr(module, name, functools.partial(call, getattr(module, name), paths))

    for name in _TAKE_A_PATH.split():
        replace(os, name)
    for name in "rename", "replace":
        replace(os, name, paths=2)
    for module in builtins, io:
        replace(module, "open")
    with contextlib.suppress(ImportError):
        replace(importlib.import_module("sqlite3"), "connect")
