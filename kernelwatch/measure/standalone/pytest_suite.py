"""Finds and runs the tests that pytest-benchmark or pytest-codspeed would time."""

from __future__ import annotations

import hashlib
import inspect
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from . import pytest_plugins, system
from .build_first import BuildFirst
from .channel import Refusal, Skip, as_text, place_among
from .pytest_timing import is_benchmark, take_over
from .timing import Timed

VERSION = system.version_of("pytest-benchmark")  # pytest must be the first to import it
_FRAME = re.compile(r'^(\S.*\.py):(\d+): in |^E +File "(.*)", line (\d+)', re.MULTILINE)


class Suite:
    def __init__(self, suite: dict[str, Any], begin_watching: Callable[[], None]) -> None:
        self._folder, self._root, self._arguments = suite["folder"], suite["root"], suite["arguments"]
        self._files = [os.path.join(self._root, each) for each in suite["files"]]
        self._begin_watching = begin_watching
        self._imports = BuildFirst(self._root, self._folder, suite["packages"])
        self._items: dict[str, Any] = {}
        self._errors: dict[str, str] = {}
        self._reports: list[Any] = []
        self._once_collected: Callable[[], None] | None = None

    def discover(self, module: str) -> dict[str, Any]:
        self._collect(list(filter(os.path.exists, self._files)) or [self._folder], lambda: None)
        return {"benchmarks": list(map(self._describe, self._items)), "errors": self._errors}

    def holds(self, module: str, path: str) -> bool:
        return self._imports.is_test(path)

    def load(self, module: str, serve: Callable[[], None]) -> None:
        def serve_unless_broken() -> None:
            if not self._errors:
                serve()

        self._collect([os.path.join(self._root, module)], serve_unless_broken)
        raise Refusal(next(iter(self._errors.values()), "pytest ended"))

    def run(self, case: dict[str, Any], serve: Callable) -> None:
        if case["target"] not in self._items:
            raise Refusal("the test's id differs from process to process")
        served: list[bool] = []

        def serving(timed: Timed, settings: dict[str, Any]) -> None:
            served.append(True)
            serve(timed, settings)

        item, self._reports = self._items[case["target"]], []
        take_over(item, serving)
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=None)
        for report in self._reports:
            if report.skipped:
                place = report.longrepr
                reason = place[2] if isinstance(place, tuple) else f"expected to fail: {report.wasxfail}"
                raise Skip(reason.replace("Skipped: ", "", 1))
            if report.failed:
                print(report.longreprtext)
                raise Refusal(_reason(report))
        if not served:
            raise Skip("the test does not call `benchmark`")

    def _collect(self, paths: list[str], then: Callable[[], None]) -> None:
        self._once_collected = then
        os.chdir(self._root)
        scratch = os.environ["TMPDIR"]
        options = [
            *("-s", "-q", "--color=no", "--continue-on-collection-errors", "--maxfail=0"),
            *pytest_plugins.OPTIONS,
            *("-o", f"cache_dir={scratch}/pytest-cache", f"--log-file={os.devnull}"),
            *("--benchmark-enable", f"--benchmark-storage={scratch}/benchmarks"),
        ]
        self._imports.collected = tuple(map(os.path.realpath, paths))
        self._imports.install(["test_*.py"])  # a plugin may import the project
        self._imports.lead_importlib_mode()
        status = pytest.main([*options, *self._arguments, *paths], [self, pytest_plugins.OtherPlugins()])
        if self._once_collected is not None:
            raise Refusal(f"pytest could not start (status {int(status)})")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any) -> Iterator[None]:
        self._pytest_root = early_config.rootpath
        self._begin_watching()
        self._imports.install(early_config.getini("python_files"))
        yield

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            frames = (
                ("".join(each[::2]), "".join(each[1::2])) for each in _FRAME.findall(report.longreprtext)
            )
            name = self._name(self._pytest_root / report.fspath, report.nodeid)
            self._errors[name] = _reason(report) + place_among(frames, self._root)

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self) -> None:
        """Every case has a fixture, and by then pytest has finished with the path."""
        self._imports.put_checkout_last()

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        self._items = {
            self._name(item.path, item.nodeid): item for item in filter(is_benchmark, session.items)
        }
        then, self._once_collected = self._once_collected, None
        assert then
        then()
        return True

    def _name(self, path: Any, node: str) -> str:
        """From the project's folder, since pytest's own root depends on the path that it is given."""
        return as_text("::".join([os.path.relpath(path, self._root), *node.split("::")[1:]]))

    def _describe(self, name: str) -> dict[str, Any]:
        item = self._items[name]
        try:
            source = inspect.getsource(item.function)
        except (AttributeError, OSError, TypeError):  # a generated test
            source = ""
        return {
            "name": name,
            "module": os.path.relpath(item.path, self._root),
            "target": name,
            "version": hashlib.sha256(source.encode(errors="replace")).hexdigest(),
            "listing": {"code": as_text(source)},
        }


def _reason(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    errors = [line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E ")]
    reason = crash.message if crash else errors[-1] if errors else report.longreprtext
    reason = reason.partition("\n +")[0]  # pytest goes on to say where each value came from
    return as_text(f"AssertionError: {reason}" if reason.startswith("assert ") else reason)
