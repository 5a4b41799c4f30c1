"""Makes tests in a checkout import the built commit, whatever pytest puts on the import path."""

from __future__ import annotations

import fnmatch
import importlib
import os
import re
import sys
from importlib.machinery import PathFinder
from typing import Any

_SURE_NAMES = ("test", "tests", "benchmarks")
_FOR_TESTS = re.compile(r"_?(\w+_)?(tests?|testsuite|unittests)(_\w+)?")
_FOR_BENCHMARKS = re.compile(r"_?(\w+_)?(bench|benches|benchmarks?|benchmarking)")


class BuildFirst:
    """`packages` are the top-level names that any compared build installs. Tests still come from `root`.

    Tests may lie inside a package, which may also have a `test` or `benchmark` module of its own to measure.
    So they are the files that pytest collects, and the folders that hold some and are named for it.
    """

    def __init__(self, root: str, suite: str, packages: list[str]) -> None:
        self._root, self._suite = os.path.join(os.path.realpath(root), ""), suite
        self.collected: tuple[str, ...] = (suite,)  # by pytest; for a round, only the case's own file
        self._packages = set(packages)
        self._path = list(sys.path)
        self._own = tuple(os.path.join(os.path.realpath(each), "") for each in self._path if each)
        self._patterns: list[str] = []
        self._test_folders: dict[str, bool] = {}

    def install(self, test_files: list[str]) -> None:
        """Again once pytest has read its settings, and has put its own finder first."""
        self._patterns = ["conftest.py", *map(os.path.basename, test_files)]
        self._test_folders.clear()
        sys.meta_path[:] = [self, *(finder for finder in sys.meta_path if finder is not self)]

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        *parents, last = name.split(".")
        if name.partition(".")[0] not in self._packages:
            return None
        places = (os.path.join(os.path.realpath(each), *parents) for each in sys.path)
        folders = [each for each in dict.fromkeys([*places, *(path or ())]) if self._is_checkout(each)]
        is_built = PathFinder.find_spec(name, path or self._path) is not None
        tests = [each for each in folders if self._holds_test(each, last, is_built)]
        if tests:  # pytest's own finder goes on from here, so that it can rewrite the assertions
            others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
            return next(filter(None, (finder.find_spec(name, tests, target) for finder in others)), None)
        if parents:
            return None
        spec = PathFinder.find_spec(name, self._path)
        if spec and spec.submodule_search_locations:  # a namespace package's would follow `sys.path`
            spec.submodule_search_locations = list(spec.submodule_search_locations)
        if not spec and PathFinder.find_spec(name, folders):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)
        return spec

    def lead_importlib_mode(self) -> None:
        """With `--import-mode=importlib`, pytest loads a test's packages by path, whatever a finder says."""

        def load_tests_only(name: str, path: Any, *rest: Any, **named: Any) -> Any:
            if name.partition(".")[0] in self._packages and not self.is_test(os.path.realpath(path)):
                return importlib.import_module(name)
            return load(name, path, *rest, **named)

        pytests: Any = importlib.import_module("_pytest.pathlib")
        load: Any = getattr(pytests, "_import_module_using_spec", None)  # from pytest 8.1
        pytests._import_module_using_spec = load_tests_only

    def put_checkout_last(self) -> None:
        """For the processes that `multiprocessing` starts, which inherit the path and not this finder."""
        sys.path.sort(key=lambda each: self._is_checkout(each) and self._has_packages(each))

    def _has_packages(self, folder: str) -> bool:
        names = os.listdir(folder or ".") if os.path.isdir(folder or ".") else []
        return any(name.partition(".")[0] in self._packages for name in names)

    def _holds_test(self, folder: str, name: str, is_built: bool) -> bool:
        """A module such as `t_test` may only look like one."""
        paths = os.path.join(folder, name), os.path.join(folder, f"{name}.py")
        is_left_out = not is_built and self._is_test_file(f"{name}.py") and os.path.exists(paths[1])
        return is_left_out or any(os.path.exists(path) and self.is_test(path) for path in paths)

    def is_test(self, path: str) -> bool:
        if not os.path.join(os.path.dirname(path), "").startswith(self._root):
            return False
        name = os.path.basename(path)
        is_inside = any(path.startswith(each + os.sep) for each in self.collected)
        is_matched = is_inside and self._is_test_file(name)
        is_collected = (is_matched or path in self.collected) and os.path.isfile(path)
        if is_collected or name == "conftest.py" or self._is_test_folder(path):
            return True
        return self.is_test(os.path.dirname(path))

    def _is_test_file(self, name: str) -> bool:
        return any(fnmatch.fnmatch(name, pattern) for pattern in self._patterns)

    def _is_test_folder(self, path: str) -> bool:
        if path not in self._test_folders:
            self._test_folders[path] = os.path.isdir(path) and self._is_for_tests(path)
        return self._test_folders[path]

    def _is_for_tests(self, folder: str) -> bool:
        """A subpackage such as `backtest` or `benchmarks` that keeps its tests in a folder is none itself."""
        name = os.path.basename(folder)
        if name not in _SURE_NAMES and name in self._packages:
            return False
        if _FOR_TESTS.fullmatch(name):
            holds_suite = os.path.join(self._suite, "").startswith(folder + os.sep)
            return holds_suite or any(self._is_test_file(f) for _, _, files in os.walk(folder) for f in files)
        is_named = _FOR_BENCHMARKS.fullmatch(name)
        files = [each for each in os.listdir(folder) if each != "conftest.py"] if is_named else []
        return any(self._is_test_file(each) or os.path.join(folder, each) == self._suite for each in files)

    def _is_checkout(self, path: str) -> bool:
        whole = os.path.join(os.path.realpath(path), "")
        return whole.startswith(self._root) and not whole.startswith(self._own)
