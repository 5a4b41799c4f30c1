"""Where the code of this process, and of the Pythons that it starts, has come from."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import sys
from collections.abc import Callable

from . import system

# Each build has a .pth file that runs this variable.
_IN_A_CHILD = """
import atexit, sys
def tell():
    found = (getattr(module, "__dict__", {{}}) for module in list(sys.modules.values()))
    code = [(each.get("__name__"), each.get("__file__")) for each in found]
    import json, os
    code += [("", os.path.abspath(sys.argv[0]))] if sys.argv[0].endswith(".py") else []
    with open({log!r}, "a") as log:
        log.write(json.dumps({{"code": code}}, default=lambda other: None) + "\\n")
atexit.register(tell)
"""


class Origins:
    def __init__(self, folder: str) -> None:
        self.is_of_suite: Callable[[str, str], bool] = lambda module, path: False
        self._log = os.path.join(folder, "children.jsonl")
        self._pid = os.getpid()
        self._news: set[tuple[str, str]] = set()
        self._told: set[object] = set()
        self._modules: dict[str, object] = {}
        standard = os.path.dirname(os.path.realpath(os.__file__))
        self._standard, self._packages = standard + os.sep, os.path.join(standard, "site-packages")
        self._worker = os.path.join(os.path.dirname(os.path.realpath(__file__)), "")
        self._prefix = os.path.join(os.path.realpath(sys.prefix), "")  # it may lie in the suite's folder
        os.environ["KERNELWATCH_CHILD"] = _IN_A_CHILD.format(log=self._log)

    def adopt(self) -> None:
        """This process is a copy that the tool has asked for."""
        self._pid = os.getpid()

    def ran(self, path: str) -> None:
        self._news.add(("", path))

    def tell_if_forked(self, label: str) -> None:
        if os.getpid() != self._pid:
            with system.real_open(self._log, "a") as log:
                log.write(json.dumps({"called": [label]}) + "\n")

    def report(self) -> dict[str, list]:
        """What is new. `code` has the name and file of each module, and "" for the name of other code."""
        found, self._news = self._news, set()
        for key, module in list(sys.modules.items()):
            if self._modules.get(key) is not module:
                self._modules[key] = module
                # Any other way of asking would wake a module that loads lazily.
                with contextlib.suppress(AttributeError):
                    members = object.__getattribute__(module, "__dict__")
                    found.add((members.get("__name__"), members.get("__file__")))
        found = (found | {("", path) for path in system.mapped_files()}) - self._told
        self._told |= found
        told = self._read_log()
        theirs = self._resolved({tuple(each) for line in told for each in line.get("code", ())})
        return {
            "code": [*self._resolved(found), *theirs],
            "in_children": [path for _, path in theirs],
            "called": [label for line in told for label in line.get("called", ())],
        }

    def _read_log(self) -> list[dict[str, list]]:
        with contextlib.suppress(OSError, ValueError), system.real_open(self._log, "r+") as log:
            lines = log.readlines()
            log.truncate(0)
            return list(map(json.loads, lines))
        return []

    def _resolved(self, found: set) -> set[tuple[str, str]]:
        """Without the standard library, the worker and the suite."""
        named = ((name, path) for name, path in found if isinstance(name, str) and isinstance(path, str))
        code = ((name, _real(path)) for name, path in named if not path.startswith("<"))
        return {each for each in code if self._may_be_the_projects(*each)}

    def _may_be_the_projects(self, module: str, path: str) -> bool:
        if path.startswith(self._worker):  # the tool may be run from the very checkout that it measures
            return False
        if path.startswith(self._standard) and not path.startswith(self._packages):
            return False
        return path.startswith(self._prefix) or not self.is_of_suite(module, path)

    def files_of_children(self) -> list[str]:
        """Since the last time that it was asked. What they have reported is used up."""
        code = {tuple(each) for line in self._read_log() for each in line.get("code", ())}
        return [path for _, path in self._resolved(code)]


_real_folder = functools.lru_cache(None)(os.path.realpath)


def _real(path: str) -> str:
    folder, name = os.path.split(os.path.abspath(path))
    return os.path.realpath(path) if os.path.islink(path) else os.path.join(_real_folder(folder), name)
