"""The process that runs benchmarks. It only measures; `worker.Worker` drives it.

It is launched by path inside the benchmarked environment, where kernelwatch is old or absent and
Python may be older, so it imports nothing but the standard library and asv_runner.
Requests and replies are lines of JSON on two pipes, which leaves stdout to the benchmarks.
"""

from __future__ import annotations

import sys

if __name__ == "__main__" and not getattr(sys.flags, "safe_path", False):
    del sys.path[0]  # this file's neighbours must not shadow the project's modules

import contextlib
import cProfile
import gc
import importlib
import itertools
import json
import math
import os
import pickle
import pkgutil
import site
import time
import timeit
import traceback
from collections.abc import Callable, Iterator
from typing import Any

from asv_runner._aux import update_sys_path
from asv_runner.benchmarks._base import _get_first_attr
from asv_runner.benchmarks._maxrss import get_maxrss
from asv_runner.benchmarks.mark import SkipNotImplemented
from asv_runner.discovery import disc_benchmarks, get_benchmark_from_name

CACHE_FILE = "cache.pickle"
WARM_UP_SECONDS = 0.01
SECOND_WARM_UP_BELOW_SECONDS = 0.05  # a first call may be slow for being the first
# A call this short would notice that another process has just had the caches.
LEAD_IN_BELOW_SECONDS = 0.001


class Skip(Exception):
    """The case does not apply here."""


class MissingPeer(Exception):
    """The peer's library is not installed."""


def describe_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def attribute(benchmark: Any, name: str, default: Any = None) -> Any:
    """Look on the function, then its class, then its module, as asv does."""
    return _get_first_attr(benchmark._attr_sources, name, default)


def peers_of(benchmark: Any) -> dict[str, Callable]:
    peers = attribute(benchmark, "peers")
    return peers.get(benchmark.func.__name__, {}) if isinstance(peers, dict) else {}


def gpu_waits() -> list[Callable[[], object]]:
    """What to call to wait for each GPU library that this process has put to use."""
    waits = []
    cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
    if cupy and cupy.cuda.is_available() and cupy.cuda.driver.ctxGetCurrent():
        waits.append(cupy.cuda.runtime.deviceSynchronize)
    if torch and torch.cuda.is_initialized():
        waits.append(torch.cuda.synchronize)
    return waits


def after_gpu(clock: Callable[[], float]) -> Callable[[], float]:
    """Make `clock` wait for queued GPU work, which would otherwise run in the other side's sample."""
    waits = gpu_waits()

    def waiting_clock() -> float:
        for wait in waits:
            wait()
        return clock()

    return waiting_clock if waits else clock


def loop_timer(call: Callable, arguments: tuple, clock: Callable[[], float]) -> timeit.Timer:
    """A loop whose callee and arguments are local variables, so that it adds no call of its own."""
    names = "".join(f"argument{index}, " for index in range(len(arguments)))
    return timeit.Timer(f"call({names})", f"call, {names} = bound", clock, {"bound": (call, *arguments)})


class PreparedCase:
    """One benchmark with one choice of parameters, or one of its peers, ready to be called."""

    def __init__(self, benchmark: Any, peer: str | None) -> None:
        self.benchmark = benchmark
        self.is_peer = peer is not None
        self.is_used = False
        self.number, self.lead_in = 1, 0
        self.timer: Any = None
        if benchmark._current_params in benchmark._skip_tuples:
            raise Skip("listed in skip_params")
        if peer is None:
            self.call, self.arguments = benchmark.func, benchmark._build_params()
            self.set_up()
        else:
            self.call, self.arguments = self.make_peer(peer), ()
        self.is_reusable = self.is_peer or not benchmark._setups or attribute(benchmark, "setup_once")

    def make_peer(self, peer: str) -> Callable:
        try:
            return peers_of(self.benchmark)[peer](*self.benchmark._current_params)
        except ModuleNotFoundError as error:
            raise MissingPeer(str(error)) from error
        except NotImplementedError as error:
            raise Skip(str(error) or "not for this case") from error

    def set_up(self) -> None:
        try:
            for setup in self.benchmark._setups:
                setup(*self.arguments)
        except NotImplementedError as error:
            raise Skip(str(error) or "setup raised NotImplementedError") from error

    def tear_down(self) -> None:
        if not self.is_peer:
            self.benchmark.do_teardown()

    def refresh(self) -> None:
        """Give the next call untouched inputs, unless the benchmark says that calls leave them alone."""
        if self.is_used and not self.is_reusable:
            self.tear_down()
            self.set_up()
        self.is_used = True

    def check_answer(self) -> None:
        check = None if self.is_peer else attribute(self.benchmark, "check_answer")
        if check:
            self.refresh()
            check(*self.arguments)

    def build_timer(self) -> None:
        if hasattr(self.benchmark, "_timeraw_env"):
            self.benchmark._load_vars()
            self.timer = self.benchmark._get_timer(*self.arguments)
        else:
            clock = time.perf_counter if self.is_peer else attribute(self.benchmark, "timer")
            self.timer = loop_timer(self.call, self.arguments, after_gpu(clock or time.perf_counter))

    def time_calls(self, number: int) -> float:
        """Seconds per call."""
        if self.is_reusable:
            return self.timer.timeit(number) / number
        total = 0.0
        for _ in range(number):
            self.refresh()
            total += self.timer.timeit(1)
        return total / number

    def calibrate(self, sample_seconds: float) -> dict[str, Any]:
        """Warm up, and find how many calls fill a sample. A slow benchmark is called only once."""
        if self.benchmark.type != "time":
            return {"number": 1, "value": self.sample(1)}
        is_raw = hasattr(self.benchmark, "_timeraw_env")
        fixed = 0 if self.is_peer else int(attribute(self.benchmark, "number", is_raw))
        sample_seconds = attribute(self.benchmark, "sample_time", sample_seconds)
        warm_up = attribute(self.benchmark, "warmup_time", -1)
        warm_at = time.perf_counter() + (warm_up if warm_up >= 0 else WARM_UP_SECONDS)
        number, costs = fixed or 1, []
        self.build_timer()
        while True:
            start = time.perf_counter()
            value = self.time_calls(number)
            now = time.perf_counter()
            costs.append((now - start) / number)  # with the set-ups between calls, if any
            if len(costs) == 1:
                self.build_timer()  # the first call may be what starts the GPU
            # A power of two, so that work done every 2**n calls falls equally often in each sample.
            wanted = fixed or 2 ** max(0, round(math.log2(sample_seconds / min(costs))))
            is_first_of_many = len(costs) == 1 and not fixed and costs[0] < SECOND_WARM_UP_BELOW_SECONDS
            if now >= warm_at and wanted <= 2 * number and not is_first_of_many:
                break
            number = min(wanted, 16 * number)
        self.number = wanted
        self.lead_in = max(1, wanted // 4) if min(costs) < LEAD_IN_BELOW_SECONDS and not fixed else 0
        return {"number": wanted, "value": value}

    def sample(self, number: int | None) -> float:
        if self.benchmark.type == "time":
            if self.timer is None:
                self.build_timer()
            if self.lead_in:
                self.time_calls(self.lead_in)
            value = self.time_calls(number or self.number)
        else:
            self.refresh()
            value = self.call() if self.is_peer else self.benchmark.run(*self.arguments)
            after_gpu(time.perf_counter)()
        if not math.isfinite(value):
            raise ValueError(f"the benchmark gave {value}, which is not a finite number")
        return float(value)


def import_errors(package: str) -> Iterator[tuple[str, str]]:
    try:
        module = importlib.import_module(package)
    except Exception as error:
        yield package.partition(".")[2] or package, describe_error(error)
        return
    for found in pkgutil.iter_modules(getattr(module, "__path__", []), package + "."):
        yield from import_errors(found.name)


def describe_cases(benchmark: Any, all_work: bool, errors: dict[str, str]) -> Iterator[dict[str, Any]]:
    setup_once = bool(attribute(benchmark, "setup_once"))
    work = attribute(benchmark, "work") if benchmark.type == "time" and (setup_once or all_work) else None
    choices = zip(itertools.product(*benchmark.params), itertools.product(*benchmark._params))  # noqa: B905
    for index, (labels, values) in enumerate(choices):
        name = f"{benchmark.name}({', '.join(labels)})" if labels else benchmark.name
        try:
            counts = work(*values)._asdict() if work else None
        except Exception as error:
            counts, errors[name] = None, f"work: {describe_error(error)}"
        yield {
            "name": name,
            "benchmark": benchmark.name,
            "index": index,
            "params": dict(zip(benchmark.param_names, labels)),  # noqa: B905 (Python 3.9 has no `strict`)
            "version": benchmark.version,
            "type": benchmark.type,
            "unit": benchmark.unit,
            "timeout": benchmark.timeout,
            "setup_once": setup_once,
            "cache_key": benchmark.setup_cache_key,
            "cache_timeout": benchmark.setup_cache_timeout,
            "work": counts,
            "peers": list(peers_of(benchmark)),
        }


class Requests:
    """Each public method answers the request of the same name."""

    case: PreparedCase

    def __init__(self, suite: str) -> None:
        self.suite = suite
        update_sys_path(suite)

    def discover(self, all_work: bool) -> dict[str, Any]:
        errors = dict(import_errors(os.path.basename(self.suite)))
        benchmarks = disc_benchmarks(self.suite, ignore_import_errors=True)
        cases = [case for benchmark in benchmarks for case in describe_cases(benchmark, all_work, errors)]
        return {"cases": cases, "errors": errors}

    def fill_cache(self, benchmark: str, folder: str) -> None:
        os.chdir(folder)
        try:
            cache = get_benchmark_from_name(self.suite, benchmark).do_setup_cache()
        except NotImplementedError as error:
            raise Skip(str(error) or "setup_cache raised NotImplementedError") from error
        with open(CACHE_FILE, "wb") as file:
            pickle.dump(cache, file)

    def load(self, benchmark: str) -> None:
        get_benchmark_from_name(self.suite, benchmark)

    def prepare(self, benchmark: str, index: int, peer: str | None, folder: str, attributes: dict) -> None:
        os.chdir(folder)
        found = get_benchmark_from_name(self.suite, benchmark, attributes)
        found.set_param_idx(index)
        if found.setup_cache_key is not None:
            with open(CACHE_FILE, "rb") as file:
                found.set_cache(pickle.load(file))
        self.case = PreparedCase(found, peer)

    def check_answer(self) -> None:
        self.case.check_answer()

    def calibrate(self, sample_seconds: float) -> dict[str, Any]:
        return self.case.calibrate(sample_seconds)

    def sample(self, number: int | None, affinities: list[tuple[int, list[int]]]) -> float:
        for thread, cpus in affinities:  # the parent confined them only for waking up
            with contextlib.suppress(ProcessLookupError):
                os.sched_setaffinity(thread, cpus)
        return self.case.sample(number)

    def profile(self, path: str) -> None:
        self.case.refresh()
        profiler = cProfile.Profile()
        profiler.runcall(self.case.call, *self.case.arguments)
        profiler.dump_stats(path)

    def release(self) -> int:
        self.case.tear_down()
        del self.case
        gc.collect()
        return get_maxrss()


def answer(requests: Requests, line: str) -> str:
    name, arguments = json.loads(line)
    try:
        # Work counts may be NumPy scalars.
        return json.dumps({"result": getattr(requests, name)(**arguments)}, default=lambda x: x.item())
    except (Skip, SkipNotImplemented) as error:
        return json.dumps({"skipped": str(error) or "the benchmark skipped itself"})
    except MissingPeer as error:
        return json.dumps({"missing": str(error)})
    except BaseException as error:
        traceback.print_exc()
        return json.dumps({"failed": describe_error(error)})


def main(suite: str, install: str, request_pipe: str, reply_pipe: str) -> None:
    if install:
        site.addsitedir(install)  # it already leads the path; this reads its .pth files
    requests = Requests(suite)
    with open(int(request_pipe)) as incoming, open(int(reply_pipe), "w") as outgoing:
        for pipe in (incoming, outgoing):
            os.set_inheritable(pipe.fileno(), False)
        for line in incoming:
            reply = answer(requests, line)
            sys.stdout.flush()
            sys.stderr.flush()
            print(reply, file=outgoing, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
