"""Times what a test hands to the `benchmark` fixture, or the whole of a test that is only marked."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from time import perf_counter
from typing import Any

import pytest

from .timing import Timed

_MARKS = ("benchmark", "codspeed_benchmark")


def is_benchmark(item: Any) -> bool:
    return _has_fixture(item) or any(map(item.get_closest_marker, _MARKS))


def take_over(item: Any, serve: Callable) -> None:
    """When the test is run, `serve` gets the call to time."""
    from pytest_benchmark.fixture import BenchmarkFixture

    # Called with positional arguments alone, since a benchmark's keywords may have any name.
    BenchmarkFixture._raw = lambda *given, **named: _call(serve, given[0], given[1], given[2:], named)
    BenchmarkFixture._raw_pedantic = lambda fixture, target, **given: _pedantic(
        fixture, serve, target, **given
    )
    for mark in item.iter_markers("benchmark"):
        mark.kwargs.pop("max_rounds", None)  # pytest-codspeed's, which pytest-benchmark refuses
    if not _has_fixture(item):
        runtest = item.runtest
        item.runtest = lambda: serve(_whole(item, runtest), {})


def _has_fixture(item: Any) -> bool:
    return "benchmark" in getattr(item, "fixturenames", ())


def _whole(item: Any, runtest: Callable) -> Timed:
    """pytest's hooks would take longer than a short test, so they run only where a plugin makes the call."""
    if type(item) is not pytest.Function or inspect.iscoroutinefunction(item.obj):
        return Timed(runtest, collects_garbage=True, keeps_result=True)
    fixtures = {name: item.funcargs[name] for name in item._fixtureinfo.argnames}
    return Timed(item.obj, (), fixtures, collects_garbage=True, keeps_result=True)


def _timed(fixture: Any, function: Callable, arguments: Any, keywords: Any, renew: Any = None) -> Timed:
    clock = None if fixture._timer is perf_counter else fixture._timer
    collects = not fixture._disable_gc
    return Timed(
        function, arguments, keywords, clock=clock, renew=renew, collects_garbage=collects, keeps_result=True
    )


def _result(fixture: Any, timed: Timed, rounds: int = 1, iterations: int = 1) -> Any:
    """Tests may look at `benchmark.stats`."""
    stats = fixture._make_stats(iterations)
    for _ in range(rounds):
        stats.update(timed.latest * iterations)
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
    result = _result(fixture, timed, rounds, iterations)
    tear_down()
    return result
