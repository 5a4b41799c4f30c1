"""Switches off the pytest plugins that would disturb a measurement, and stands in for pytest-codspeed."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Iterator
from typing import Any

import pytest

OPTIONS = (
    *("-p", "no:faulthandler"),  # its open file would keep the process from being forked
    *("-p", "benchmark"),  # which a project may unload for its other tests
    *("-p", "no:codspeed", "-o", "required_plugins="),
)
_NEEDLESS = ("pytest_cov", "xdist")
_THEIR_OPTIONS = ("--cov", "--no-cov", "-n", "--numprocesses", "--maxprocesses", "--dist", "--codspeed-")
_THEIR_OPTIONS_WITH_A_VALUE = (
    *("-n", "--numprocesses", "--maxprocesses", "--dist"),
    *(f"--cov-{name}" for name in ("report", "config", "fail-under", "context", "precision")),
    *(f"--codspeed-{name}" for name in ("mode", "warmup-time", "max-time", "max-rounds")),
)
# Options that would skip the benchmarks, import the checkout's modules, or write reports into it.
_SWITCHED_OFF = (
    *(
        f"benchmark_{name}"
        for name in ("skip", "only", "save", "autosave", "json", "histogram", "compare_fail")
    ),
    *("xmlpath", "htmlpath", "report_log", "json_report", "basetemp", "doctestmodules"),
)


class OtherPlugins:
    def pytest_addoption(self, parser: Any, pluginmanager: Any) -> None:
        def import_if_needed(name: str, *rest: Any, **named: Any) -> None:
            package = name.partition(".")[0]
            is_absent = package in _NEEDLESS and not importlib.util.find_spec(package)
            if not (is_absent or package in ("codspeed", "pytest_codspeed")):
                import_plugin(name, *rest, **named)

        def register_quietly(plugin: Any, *rest: Any, **named: Any) -> Any:
            """pytest-benchmark starts programs to name its results, which is slow and touches each case."""
            if getattr(plugin, "__name__", "") == "pytest_benchmark.plugin":
                session = vars(sys.modules["pytest_benchmark.session"])
                plugin.get_tag = session["get_machine_id"] = lambda: "none"
            return register(plugin, *rest, **named)

        register, pluginmanager.register = pluginmanager.register, register_quietly
        import_plugin, pluginmanager.import_plugin = pluginmanager.import_plugin, import_if_needed
        parser.addoption("--codspeed", action="store_true", default=True)  # a conftest.py may ask
        for name in "faulthandler_timeout", "faulthandler_exit_on_timeout":  # for --strict-config
            parser.addini(name, "ignored")

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Iterator[None]:
        """Coverage would be part of the times, and other processes would take the tests away."""
        args[:] = [each for before, each in zip(["", *args], args) if not _is_theirs(before, each)]
        early_config.known_args_namespace.cov_source = []
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        config.addinivalue_line("markers", "codspeed_benchmark: the whole test is timed")
        config.option.benchmark_compare = []
        for name in _SWITCHED_OFF:
            setattr(config.option, name, None)

    @pytest.hookimpl(tryfirst=True, optionalhook=True)
    def pytest_timeout_set_timer(self) -> bool:
        """pytest-timeout would count the other side's turns too. Each request has a timeout of its own."""
        return True

    @pytest.fixture
    def codspeed_benchmark(self, benchmark: Any) -> Any:
        return benchmark


def _is_theirs(before: str, argument: str) -> bool:
    is_value = before in _THEIR_OPTIONS_WITH_A_VALUE or (before == "--cov" and not argument.startswith("-"))
    return is_value or argument.startswith(_THEIR_OPTIONS)
