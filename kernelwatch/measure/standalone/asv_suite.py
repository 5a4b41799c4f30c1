"""Finds and runs asv's benchmarks."""

from __future__ import annotations

import functools
import importlib
import inspect
import itertools
import math
import os
import pickle
import re
import traceback
from collections.abc import Callable, Iterator
from time import perf_counter
from typing import Any

from asv_runner._aux import update_sys_path
from asv_runner.benchmarks import _base
from asv_runner.discovery import _get_benchmark

from . import system
from .channel import MissingPeer, Refusal, Skip, as_text, describe_error, place_among
from .timing import RawTimed, SampledCall, Timed, finish

VERSION = system.version_of("asv_runner")
CACHE_FILE = "cache.pickle"
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+(?=>)")
_WORK_FIELDS = ("bytes_moved", "bytes_written", "flops", "items")


def attribute(benchmark: Any, name: str, default: Any = None) -> Any:
    """Look on the function, then its class, then its module, as asv does."""
    return _base._get_first_attr(benchmark._attr_sources, name, default)


class Suite:
    def __init__(self, suite: dict[str, Any], begin_watching: Callable[[], None]) -> None:
        self._package = os.path.basename(suite["folder"])
        self._folder = os.path.join(os.path.realpath(suite["folder"]), "")
        update_sys_path(suite["folder"])
        begin_watching()

    def discover(self, module: str) -> dict[str, Any]:
        try:
            self._import(module)
        except Exception as error:
            if isinstance(error, NotImplementedError):  # as asv's skips are
                raise
            traceback.print_exc()
            frames = [(each.filename, each.lineno) for each in traceback.extract_tb(error.__traceback__)]
            place = (
                ""
                if isinstance(error, SyntaxError)
                else place_among(frames, os.path.dirname(self._folder[:-1]))
            )
            raise Refusal(describe_error(error) + place) from None
        errors: dict[str, str] = {}
        found = [(target, self._make(target)) for target in self._targets()]
        described = [_describe(benchmark, module, target, errors) for target, benchmark in found if benchmark]
        return {"benchmarks": described, "errors": errors}

    def holds(self, module: str, path: str) -> bool:
        """The project may lie in the suite's folder too, but is not imported through it."""
        return path.startswith(self._folder) and module.partition(".")[0] in ("", "__main__", self._package)

    def load(self, module: str, serve: Callable[[], None]) -> None:
        self._import(module)
        # asv hashes a benchmark's source as it makes it, which is slow. Only discovery needs that.
        vars(_base).update(get_source_code=lambda items: "", code_fingerprint=str)
        serve()

    def fill_cache(self, target: str) -> None:
        benchmark = self._make(target)
        try:
            cache = finish(benchmark.do_setup_cache(), benchmark._setup_cache)
        except NotImplementedError as error:
            raise Skip(str(error) or "setup_cache raised NotImplementedError") from error
        with open(CACHE_FILE, "wb") as file:
            pickle.dump(cache, file)

    def run(self, case: dict[str, Any], serve: Callable) -> None:
        benchmark = self._make(case["target"])
        benchmark._attr_sources.insert(0, type("Overrides", (), case["attributes"]))
        benchmark._current_params = _choose_values(benchmark, case["params"])
        if benchmark._current_params in benchmark._skip_tuples:
            raise Skip("listed in skip_params")
        if case["peer"]:
            call = _make_peer(benchmark, case["peer"])
            serve(Timed(call) if benchmark.type == "time" else SampledCall(call), {})
            return
        if benchmark.setup_cache_key is not None:
            with open(CACHE_FILE, "rb") as file:
                benchmark.set_cache(pickle.load(file))
        start = perf_counter()
        _set_up(benchmark)
        try:
            sampled = _sampled(benchmark)
            sampled.first_setup_seconds = perf_counter() - start
            check = attribute(benchmark, "check_answer")
            bound_check = check and functools.partial(check, *benchmark._build_params())
            serve(sampled, {**_settings(benchmark), "has_check": bool(check)}, bound_check)
        finally:
            _tear_down(benchmark)

    def _import(self, module: str) -> None:
        self._module = importlib.import_module(".".join(filter(None, [self._package, module])))

    def _targets(self) -> Iterator[str]:
        for name, member in list(vars(self._module).items()):
            if name.startswith("_"):
                continue
            if inspect.isfunction(member):
                yield name
            elif inspect.isclass(member) and not inspect.isabstract(member):
                for method, found in inspect.getmembers(member):
                    if inspect.isfunction(found) or inspect.ismethod(found):
                        yield f"{name}.{method}"

    def _make(self, target: str) -> Any:
        owner, _, name = target.rpartition(".")
        holder = getattr(self._module, owner) if owner else None
        return _get_benchmark(name, self._module, holder, getattr(holder or self._module, name))


def _labels(benchmark: Any) -> list[list[str]]:
    """asv's, but without the addresses that it leaves in, which differ from process to process."""
    axes = []
    for labels in benchmark.params:
        plain = [as_text(_ADDRESS.sub("", label)) for label in labels]
        if len(set(plain)) < len(plain):
            plain = [f"{label} ({plain[:at].count(label)})" for at, label in enumerate(plain)]
        axes.append(plain)
    return axes


def _choose_values(benchmark: Any, params: list[tuple[str, str, list[str]]]) -> tuple:
    """By name and label, since a set lists them in another order in each process."""
    wanted = list(params)
    values = []
    for name, labels, choices in zip(benchmark.param_names, _labels(benchmark), benchmark._params):
        named = [each for each in wanted if each[0] == name]
        if not named:
            raise Refusal(f"the parameter {name} was not there when the suite was discovered")
        wanted.remove(named[0])
        _, label, discovered = named[0]
        if label not in labels:
            # The repr of a set, say. Its place tells which it is only if it is the one value left over.
            gone = [each for each in discovered if each not in labels]
            come = [each for each in labels if each not in discovered]
            by_letters = [each for each in come if sorted(each) == sorted(label)]
            candidates = come if len(gone) == 1 else by_letters
            if len(candidates) != 1:
                raise Refusal(f"{name} has no value {label} here: its values differ from process to process")
            label = candidates[0]
        values.append(choices[labels.index(label)])
    return tuple(values)


def _run_hook(hook: Callable, arguments: tuple) -> None:
    if inspect.isgeneratorfunction(hook):
        raise Refusal(f"{hook.__name__} is a generator, so its body would never run")
    finish(hook(*arguments), hook)


def _set_up(benchmark: Any) -> None:
    try:
        for setup in benchmark._setups:
            _run_hook(setup, benchmark._build_params())
    except NotImplementedError as error:
        raise Skip(str(error) or "setup raised NotImplementedError") from error


def _tear_down(benchmark: Any) -> None:
    for teardown in benchmark._teardowns:
        _run_hook(teardown, benchmark._build_params())


def _sampled(benchmark: Any) -> SampledCall:
    def renew() -> None:
        _tear_down(benchmark)
        _set_up(benchmark)

    def peak_memory() -> int:
        system.restart_peak_memory()
        finish(function(*arguments), function)
        return system.peak_memory()

    function, arguments = benchmark.func, benchmark._build_params()
    renewal = renew if benchmark._setups and not attribute(benchmark, "setup_once") else None
    if hasattr(benchmark, "_timeraw_env"):
        benchmark._load_vars()
        return RawTimed(benchmark._get_timer(*arguments))
    if benchmark.type == "time" and hasattr(benchmark, "_load_vars"):
        return Timed(function, arguments, clock=attribute(benchmark, "timer"), renew=renewal)
    if type(benchmark).__name__ == "PeakMemBenchmark":
        return SampledCall(peak_memory, renewal)
    benchmark.func = lambda *given: finish(function(*given), function)
    return SampledCall(lambda: benchmark.run(*arguments), renewal)


def _settings(benchmark: Any) -> dict[str, Any]:
    """Read after `setup`, which may set them."""
    repeat = attribute(benchmark, "repeat", 0)
    least, most, seconds = repeat if isinstance(repeat, (tuple, list)) else (repeat, repeat, None)
    warm_up = attribute(benchmark, "warmup_time", -1)
    return {
        "number": int(attribute(benchmark, "number", hasattr(benchmark, "_timeraw_env"))),
        "least_samples": int(least),
        "most_samples": int(most),
        "most_seconds": seconds if seconds is not None and math.isfinite(seconds) else None,
        "least_calls": int(attribute(benchmark, "min_run_count", 0)),
        "sample_seconds": attribute(benchmark, "sample_time"),
        "warm_up_seconds": warm_up if warm_up >= 0 else None,
    }


def _peers(benchmark: Any) -> dict[str, Callable]:
    peers = attribute(benchmark, "peers")
    return peers.get(benchmark.func.__name__, {}) if isinstance(peers, dict) else {}


def _make_peer(benchmark: Any, peer: str) -> Callable:
    try:
        return _peers(benchmark)[peer](*benchmark._current_params)
    except ModuleNotFoundError as error:
        raise MissingPeer(str(error)) from error
    except NotImplementedError as error:
        raise Skip(str(error) or "not for this case") from error


def _work(benchmark: Any, errors: dict[str, str]) -> list[dict[str, Any] | None]:
    """Only of classes that follow our conventions: elsewhere, a method of that name may do anything."""
    work = attribute(benchmark, "work")
    if not (work and benchmark.type == "time" and attribute(benchmark, "setup_once")):
        return []
    found: list[dict[str, Any] | None] = []
    for values in itertools.product(*benchmark._params):
        try:
            stated = work(*values)._asdict()
            counts = {name: _number(name, stated[name]) for name in _WORK_FIELDS if name in stated}
            found.append({**counts, "device": str(stated.get("device", "cpu"))})
        except Exception as error:
            errors[benchmark.name] = as_text(f"work: {describe_error(error)}")
            found.append(None)
    return found


def _number(name: str, value: Any) -> float:
    try:
        if not isinstance(value, str) and 0 <= float(value) < math.inf:
            return int(value) if value == int(value) else float(value)
    except (TypeError, ValueError):
        pass
    raise Refusal(f"{name} is {value!r}, but it must be a number from 0 up")


def _threshold(benchmark: Any, errors: dict[str, str]) -> float | None:
    threshold = attribute(benchmark, "regression_threshold")
    if threshold is None or (isinstance(threshold, float) and 0 < threshold < 1):
        return threshold
    errors[benchmark.name] = as_text(
        f"regression_threshold is {threshold!r}, but it must be between 0 and 1, such as 0.1 for 10%"
    )
    return None


def _check_key(benchmark: Any, module: str, target: str) -> str | None:
    """Only a timing is checked before its first call, but `setup_once` promises that calls change nothing."""
    own = {name.lower() for name in dir(benchmark.func)} & {"setup", "setup_cache", "check_answer", "params"}
    is_shared = attribute(benchmark, "check_answer") and attribute(benchmark, "setup_once") and not own
    return f"{module}:{target.rpartition('.')[0]}" if is_shared else None


def _describe(benchmark: Any, module: str, target: str, errors: dict[str, str]) -> dict[str, Any]:
    public = {name: value for name, value in vars(benchmark).items() if not name.startswith("_")}
    listing = {name: value for name, value in public.items() if _is_plain(value)}
    timeout = benchmark.timeout
    cache_timeout = benchmark.setup_cache_timeout or attribute(benchmark, "setup_cache_timeout")
    return {
        "name": as_text(benchmark.name),
        "module": module,
        "target": target,
        "param_names": [as_text(name) for name in benchmark.param_names],
        "params": _labels(benchmark),
        "version": as_text(benchmark.version),
        "type": as_text(benchmark.type),
        "unit": as_text(benchmark.unit),
        "timeout": float(timeout) if timeout and timeout < math.inf else None if not timeout else 1e9,
        "rounds": int(attribute(benchmark, "rounds", attribute(benchmark, "processes", 0))),
        "is_raw": hasattr(benchmark, "_timeraw_env"),
        "cache_key": benchmark.setup_cache_key,
        "check_key": _check_key(benchmark, module, target),
        "cache_timeout": min(float(cache_timeout), 1e9) if cache_timeout else None,
        "threshold": _threshold(benchmark, errors),
        "higher_is_better": attribute(benchmark, "higher_is_better") is True,
        "work": _work(benchmark, errors),
        "peers": list(_peers(benchmark)),
        "listing": listing,
    }


def _is_plain(value: object) -> bool:
    """Whether asv would list it in benchmarks.json, and JSON can hold it."""
    if isinstance(value, (list, dict)):
        return all(map(_is_plain, value.values() if isinstance(value, dict) else value))
    if isinstance(value, float):
        return math.isfinite(value)
    return isinstance(value, int) or (isinstance(value, str) and as_text(value) == value)
