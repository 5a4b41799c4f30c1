"""Finds and runs the tests that use pytest-benchmark's `benchmark` fixture."""

from __future__ import annotations

import hashlib
import inspect
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from . import system
from .build_first import BuildFirst
from .channel import Refusal, Skip, as_text
from .timing import Timed

VERSION = system.version_of("pytest-benchmark")  # pytest must be the first to import it
_OPTIONS_WITH_A_VALUE = ("-n", "--numprocesses", "--dist", "--cov-report", "--cov-config", "--cov-fail-under")
# Options that would skip the benchmarks, import the checkout's modules, or write reports into it.
_SWITCHED_OFF = (
    *(f"benchmark_{name}" for name in ("skip", "save", "autosave", "json", "histogram", "compare_fail")),
    *("xmlpath", "htmlpath", "report_log", "json_report", "basetemp", "doctestmodules"),
)


class Suite:
    def __init__(self, suite: dict[str, Any], begin_watching: Callable[[], None]) -> None:
        self._folder, self._root, self._arguments = suite["folder"], suite["root"], suite["arguments"]
        self._begin_watching = begin_watching
        self._imports = BuildFirst(self._root, self._folder, suite["packages"])
        self._items: dict[str, Any] = {}
        self._errors: dict[str, str] = {}
        self._reports: list[Any] = []
        self._once_collected: Callable[[], None] | None = None

    def discover(self, module: str) -> dict[str, Any]:
        self._collect(self._folder, lambda: None)
        return {"benchmarks": list(map(self._describe, self._items)), "errors": self._errors}

    def holds(self, module: str, path: str) -> bool:
        return self._imports.is_test(path)

    def load(self, module: str, serve: Callable[[], None]) -> None:
        def serve_unless_broken() -> None:
            if not self._errors:
                serve()

        self._collect(os.path.join(self._root, module), serve_unless_broken)
        raise Refusal(next(iter(self._errors.values()), "pytest ended"))

    def run(self, case: dict[str, Any], serve: Callable) -> None:
        from pytest_benchmark.fixture import BenchmarkFixture

        if case["target"] not in self._items:
            raise Refusal("the test's id differs from process to process")
        served: list[bool] = []

        def serving(timed: Timed, settings: dict[str, Any]) -> None:
            served.append(True)
            serve(timed, settings)

        # Called with positional arguments alone, since a benchmark's keywords may have any name.
        BenchmarkFixture._raw = lambda *given, **named: _call(serving, given[0], given[1], given[2:], named)
        BenchmarkFixture._raw_pedantic = lambda fixture, target, **given: _pedantic(
            fixture, serving, target, **given
        )
        item, self._reports = self._items[case["target"]], []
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

    def _collect(self, path: str, then: Callable[[], None]) -> None:
        self._once_collected = then
        os.chdir(self._root)
        scratch = os.environ["TMPDIR"]
        options = [
            *("-s", "-q", "--color=no", "--continue-on-collection-errors", "--maxfail=0"),
            *("-p", "no:faulthandler"),  # its open file would keep the process from being forked
            *("-o", f"cache_dir={scratch}/pytest-cache", f"--log-file={os.devnull}"),
            *("--benchmark-enable", f"--benchmark-storage={scratch}/benchmarks"),
        ]
        self._imports.collected = os.path.realpath(path)
        self._imports.install(["test_*.py"])  # a plugin may import the project
        status = pytest.main([*options, *self._arguments, path], [self])
        if self._once_collected is not None:
            raise Refusal(f"pytest could not start (status {int(status)})")

    def pytest_addoption(self, parser: Any) -> None:
        for name in "faulthandler_timeout", "faulthandler_exit_on_timeout":  # for --strict-config
            parser.addini(name, "ignored")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Iterator[None]:
        """Coverage would be part of the times, and other processes would take the tests away."""
        args[:] = _without_coverage_and_workers(args)
        early_config.known_args_namespace.cov_source = []
        self._begin_watching()
        self._imports.install(early_config.getini("python_files"))
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        self._pytest_root = config.rootpath
        config.option.benchmark_compare = []
        for name in _SWITCHED_OFF:
            setattr(config.option, name, None)

    @pytest.hookimpl(tryfirst=True, optionalhook=True)
    def pytest_timeout_set_timer(self) -> bool:
        """pytest-timeout would count the other side's turns too. Each request has a timeout of its own."""
        return True

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self._errors[self._name(self._pytest_root / report.fspath, report.nodeid)] = _reason(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self) -> None:
        """Every case has a fixture, and by then pytest has finished with the path."""
        self._imports.put_checkout_last()

    def pytest_runtest_logreport(self, report: Any) -> None:
        self._reports.append(report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        uses = [item for item in session.items if "benchmark" in getattr(item, "fixturenames", ())]
        self._items = {self._name(item.path, item.nodeid): item for item in uses}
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
        }


def _without_coverage_and_workers(arguments: list[str]) -> list[str]:
    kept = []
    for before, argument in zip(["", *arguments], arguments):
        is_value = before in _OPTIONS_WITH_A_VALUE or (before == "--cov" and not argument.startswith("-"))
        if not is_value and not argument.startswith(("--cov", "--no-cov", "-n", "--numprocesses", "--dist")):
            kept.append(argument)
    return kept


def _reason(report: Any) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    errors = [line[1:].strip() for line in report.longreprtext.splitlines() if line.startswith("E ")]
    reason = crash.message if crash else errors[-1] if errors else report.longreprtext
    reason = reason.partition("\n +")[0]  # pytest goes on to say where each value came from
    return as_text(f"AssertionError: {reason}" if reason.startswith("assert ") else reason)


def _timed(fixture: Any, function: Callable, arguments: Any, keywords: Any, renew: Any = None) -> Timed:
    clock = None if fixture._timer is time.perf_counter else fixture._timer
    collects = not fixture._disable_gc
    return Timed(
        function, arguments, keywords, clock=clock, renew=renew, collects_garbage=collects, keeps_result=True
    )


def _result(fixture: Any, timed: Timed) -> Any:
    """Tests may look at `benchmark.stats`."""
    fixture._make_stats(1).update(timed.latest)
    return timed.kept[0]


def _call(serve: Callable, fixture: Any, function: Callable, args: Any, kwargs: Any) -> Any:
    timed = _timed(fixture, function, args, kwargs)
    serve(timed, {})
    if not timed.samples:
        timed.sample(1)
    return _result(fixture, timed)


def _pedantic(
    fixture: Any,
    serve: Callable,
    target: Callable,
    args: Any,
    kwargs: Any,
    setup: Callable | None,
    rounds: int,
    warmup_rounds: int,
    iterations: int,
    teardown: Callable | None = None,
) -> Any:
    """Makes exactly the calls that pytest-benchmark would, since a test may count them."""
    for name, count, least in (
        ("iterations", iterations, 1),
        ("rounds", rounds, 1),
        ("warmup", warmup_rounds, 0),
    ):
        if not isinstance(count, int) or count < least:
            raise ValueError(f"`{name}` must be a whole number from {least} up")
    if setup and iterations > 1:
        raise ValueError("`setup` allows only one of `iterations`")

    def set_up() -> tuple[Any, Any]:
        made = setup() if setup else None
        if made and (args or kwargs):
            raise TypeError("`setup` returns the arguments, so `args` and `kwargs` cannot be given")
        return made or (args, kwargs or {})

    def tear_down() -> None:
        if teardown:
            teardown(*given[0], **given[1])

    def renew() -> None:
        tear_down()
        given[:] = set_up()
        timed.rebind(*given)

    given = list(set_up())
    timed = _timed(fixture, target, given[0], given[1], renew if setup or teardown else None)
    timed.renews_each_call = False
    for _ in range(warmup_rounds):
        timed.sample(iterations)
    serve(timed, {"number": iterations, "most_samples": rounds, "warm_up_seconds": 0})
    while timed.samples < warmup_rounds + rounds:
        timed.sample(iterations)
    if iterations > 1:
        timed.sample(1)
    result = _result(fixture, timed)
    tear_down()
    return result
