"""Makes tests in a checkout import the built commit, whatever pytest puts on the import path."""

from __future__ import annotations

import importlib.machinery
import os
import re
import sys
from typing import Any

from .channel import Refusal

_TEST_NAME = re.compile(r"conftest|tests?|bench(mark)?s?|(test|bench)_\w*|\w*_(test|bench)")


class BuildFirst:
    """`packages` are the top-level names that the build installs. Their tests still come from `root`."""

    def __init__(self, root: str, packages: list[str]) -> None:
        self._root = os.path.join(os.path.realpath(root), "")
        self._packages = set(packages)
        self._path = list(sys.path)
        self._own = tuple(os.path.join(os.path.realpath(each), "") for each in self._path if each)

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        top, _, rest = name.partition(".")
        if top not in self._packages or _TEST_NAME.fullmatch(top):
            return None
        if not rest:
            return importlib.machinery.PathFinder.find_spec(name, self._path)
        parent, _, last = name.rpartition(".")
        if not _TEST_NAME.fullmatch(last):
            return None
        # pytest's own finder goes on from here, so that it can rewrite the assertions.
        folders = [os.path.join(each, *parent.split(".")) for each in sys.path if self._is_checkout(each)]
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        return next(filter(None, (finder.find_spec(name, folders, target) for finder in others)), None)

    def check(self) -> None:
        """A test may also reach the checkout by another name, such as `src.package`."""
        for name, module in list(sys.modules.items()):
            path = getattr(module, "__dict__", {}).get("__file__")
            if not isinstance(path, str) or not path.startswith(self._root) or not self._is_checkout(path):
                continue
            parts = os.path.splitext(path[len(self._root) :])[0].split(os.sep)
            if self._packages.intersection(parts) and not any(map(_TEST_NAME.fullmatch, parts)):
                raise Refusal(f"it imports {name} from the checkout, and not from the built commit")

    def _is_checkout(self, path: str) -> bool:
        whole = os.path.join(os.path.realpath(path), "")
        return whole.startswith(self._root) and not whole.startswith(self._own)
