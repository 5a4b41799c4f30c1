"""Takes samples of one call. How many, and when, is for the other end to say."""

from __future__ import annotations

import inspect
import math
import resource
import sys
import timeit
from collections.abc import Callable, Sequence
from time import perf_counter, process_time, thread_time
from typing import Any

from . import system
from .channel import Refusal

# Sums and ratios of larger values would overflow.
_LARGEST_VALUE = 1e150
_HELPERS_SHARE = 0.05  # of the CPU time, above which other threads count as working

_event_loops: list[Any] = []


def finish(result: Any, function: Any) -> Any:
    """Run the body of `function`, if calling it only made `result`, a coroutine or a generator."""
    if inspect.iscoroutine(result):
        return _run(result)
    if inspect.isasyncgen(result) and _is_body(result.ag_code, function):
        return _run(_exhaust(result))
    if inspect.isgenerator(result) and _is_body(result.gi_code, function):
        for _ in result:
            pass
        return None
    return result


def _is_body(code: Any, function: Any) -> bool:
    """A generator that an ordinary function returns is its result, and may have no end."""
    while hasattr(function, "func"):  # functools.partial
        function = function.func
    function = inspect.unwrap(function)
    return code.co_name == getattr(function, "__name__", "") or code.co_name.startswith(("time_", "peakmem_"))


def _run(coroutine: Any) -> Any:
    if not _event_loops:
        import asyncio

        _event_loops.append(asyncio.new_event_loop())
        asyncio.set_event_loop(_event_loops[0])
    return _event_loops[0].run_until_complete(coroutine)


async def _exhaust(generator: Any) -> None:
    async for _ in generator:
        pass


def _gpu_waits() -> list[Callable[[], object]]:
    """What to call to wait for each GPU library that this process has put to use."""
    waits = []
    cupy, torch = sys.modules.get("cupy"), sys.modules.get("torch")
    if cupy and cupy.cuda.is_available() and cupy.cuda.driver.ctxGetCurrent():
        waits.append(cupy.cuda.runtime.deviceSynchronize)
    if torch and torch.cuda.is_initialized():
        waits.append(torch.cuda.synchronize)
    return waits


def _after(waits: Sequence[Callable[[], object]], clock: Callable[[], float]) -> Callable[[], float]:
    """Make `clock` wait for queued GPU work, which would otherwise run in another contender's sample."""

    def waiting_clock() -> float:
        for wait in waits:
            wait()
        return clock()

    return waiting_clock if waits else clock


def _seconds_of_other_threads() -> float:
    return process_time() - thread_time()


def checked(value: Any) -> float:
    if not hasattr(value, "__float__") or isinstance(value, str):
        raise Refusal(f"the benchmark gave a {type(value).__name__}, which is not a number")
    if not abs(float(value)) < _LARGEST_VALUE:
        raise Refusal(f"the benchmark gave {float(value)}, which is not a finite number below 1e150")
    return float(value)


class SampledCall:
    """A call whose result is the value. `renew` gives it untouched inputs."""

    def __init__(self, call: Callable[[], Any], renew: Callable[[], None] | None = None) -> None:
        self.call = call
        self.uses_gpu = False
        self.first_setup_seconds = 0.0  # part of the first call's cost, as a renewal is of each later one's
        self.overhead: Callable[[], float] = float  # the seconds that watching has cost so far
        self.around: Callable[[bool], None] = lambda is_timing: None  # told when timing starts and stops
        self._timed_overhead = 0.0  # in this turn
        self._renew = renew
        self._is_used = False
        self._turns = 0
        self._has_helpers = False  # other threads have worked; idle ones do not count
        self._helped, self._last_seconds = 0.0, math.inf

    def use(self) -> None:
        if self._is_used and self._renew:
            self._renew()
        self._is_used = True

    def sample(self, number: int) -> float:
        self.use()
        value = finish(self.call(), self.call)
        _after(_gpu_waits(), float)()
        return value

    def turn(self, number: int, count: int) -> dict[str, Any]:
        before = self._helped if self._turns else _seconds_of_other_threads()
        start, self._timed_overhead = perf_counter(), 0.0
        prepaid = self.first_setup_seconds if self._renew and not self._is_used else 0.0
        values = [checked(self.sample(number)) for _ in range(count)]
        seconds, self._helped = perf_counter() - start, _seconds_of_other_threads()
        # A thread that is still running may be counted only by the next turn.
        self._has_helpers |= self._helped - before > _HELPERS_SHARE * min(seconds, self._last_seconds) + 1e-4
        self._turns, self._last_seconds = self._turns + 1, seconds
        is_threaded = self._has_helpers or self.uses_gpu or system.has_children()
        overhead = self._timed_overhead / number
        return {
            "values": values,
            "seconds": seconds + prepaid,
            "is_threaded": is_threaded,
            "overhead": overhead,
        }


class RawTimed(SampledCall):
    """asv's `timeraw_`, whose timer starts a process for each sample."""

    def __init__(self, timer: Any) -> None:
        super().__init__(lambda: timer.timeit(1))
        self._timer = timer

    def sample(self, number: int) -> float:
        self.around(True)
        seconds = self._timer.timeit(number)
        self.around(False)
        return seconds / number


class Timed(SampledCall):
    """A call whose seconds are the value."""

    def __init__(
        self,
        function: Callable,
        arguments: Sequence[Any] = (),
        keywords: dict[str, Any] | None = None,
        *,
        clock: Callable[[], float] | None = None,
        renew: Callable[[], None] | None = None,
        collects_garbage: bool = False,
        keeps_result: bool = False,
    ) -> None:
        super().__init__(lambda: self._function(*self._arguments, **self._keywords), renew)
        self.kept: list[Any] = [None]  # with `keeps_result`, what the latest call returned
        self.samples, self.latest = 0, 0.0
        self.renews_each_call = True  # or each sample
        self.is_deferred = False  # calling it only makes a coroutine or a generator
        self._function, self._arguments, self._keywords = function, arguments, keywords or {}
        self._clock = clock or perf_counter
        self._collects_garbage, self._keeps_result = collects_garbage, keeps_result
        self._loop: Callable[[int], float] = self._first_calls
        self._least_undisturbed = 0.0  # seconds a call by the clock, of the samples that kept their core
        self._bound: list[Any] = [function, *arguments, self._keywords]

    def rebind(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> None:
        has_new_shape = (len(arguments), bool(keywords)) != (len(self._arguments), bool(self._keywords))
        self._arguments, self._keywords = arguments, keywords
        self._bound[1:] = [*arguments, keywords]
        if has_new_shape:
            self._loop = self._first_calls

    def sample(self, number: int) -> float:
        total = 0.0
        for calls in [1] * number if self._renew and self.renews_each_call else [number]:
            self.use()
            total += self._seconds(calls)
        self.samples, self.latest = self.samples + 1, total / number
        return self.latest

    def _seconds(self, number: int) -> float:
        self.around(True)
        self._timed_overhead -= self.overhead()
        before = resource.getrusage(resource.RUSAGE_SELF)
        busy = thread_time()
        seconds = self._loop(number)
        busy = thread_time() - busy
        after = resource.getrusage(resource.RUSAGE_SELF)
        self._timed_overhead += self.overhead()
        self.around(False)
        if after.ru_nivcsw == before.ru_nivcsw:
            self._least_undisturbed = min(self._least_undisturbed or math.inf, seconds / number)
        # A lone thread that never waited was off its core only while something else had it.
        if (
            busy < seconds
            and self._clock is perf_counter
            and system.HAS_PROC
            and not self.uses_gpu
            and after.ru_nvcsw == before.ru_nvcsw
            and (system.thread_count() == 1 or (self._turns > 1 and not self._has_helpers))
            and not system.has_children()
        ):
            # A virtual machine may deduct stolen time from a later sample, whose CPU time is then too short.
            return min(seconds, max(busy, self._least_undisturbed * number))
        return seconds

    def _first_calls(self, number: int) -> float:
        """The first call shows what kind of function this is, and may be what starts the GPU."""
        function, is_coroutine = self._function, False

        def first(*arguments: Any, **keywords: Any) -> Any:
            nonlocal is_coroutine
            made = function(*arguments, **keywords)
            result = made if self._keeps_result else finish(made, function)
            self.is_deferred = result is not made
            is_coroutine = self.is_deferred and inspect.iscoroutine(made)
            return result

        self._bound[0] = first
        seconds = self._timer()(1)
        self._bound[0] = first if self.is_deferred else function
        self._loop = (lambda count: _run(self._awaited_calls(count))) if is_coroutine else self._timer()
        return seconds + (self._loop(number - 1) if number > 1 else 0)

    def _timer(self) -> Callable[[int], float]:
        """A loop whose callee and arguments are local variables, so that it adds no call of its own."""
        names = "".join(f"argument{index}, " for index in range(len(self._arguments)))
        setup = f"call, {names}keywords = bound" + ("; import gc; gc.enable()" * self._collects_garbage)
        statement = f"call({names}{'**keywords' if self._keywords else ''})"
        if self._keeps_result:
            setup, statement = f"{setup}; last = kept; last[0] = None", f"last[0] = {statement}"
        waits = _gpu_waits()
        self.uses_gpu = bool(waits)
        namespace = {"bound": self._bound, "kept": self.kept}
        return timeit.Timer(statement, setup, _after(waits, self._clock), namespace).timeit

    async def _awaited_calls(self, number: int) -> float:
        function, arguments, keywords = self._function, self._arguments, self._keywords
        start = self._clock()
        for _ in range(number):
            await function(*arguments, **keywords)
        return self._clock() - start


class StatementTimed(Timed):
    """As in `timeit`, the set-up's names are local variables of the loop."""

    def __init__(self, statement: str, namespace: dict[str, Any]) -> None:
        super().__init__(lambda: self._loop(1))
        names = namespace.keys() & compile(statement, "<statement>", "exec", dont_inherit=True).co_names
        setup = "".join(f"{name} = globals()[{name!r}]\n" for name in sorted(names))
        waits = _gpu_waits()
        self.uses_gpu = bool(waits)
        self._loop = timeit.Timer(statement, setup or "pass", _after(waits, self._clock), namespace).timeit
