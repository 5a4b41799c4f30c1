"""Draws elements ahead of the consumer on other threads, for `prefetch` and `num_parallel_calls`."""

import contextvars
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator, Sequence
from queue import SimpleQueue

from ..elements import Element
from .calls import Caller
from .driver import Move, Pull, Resume, end, stream

_SECONDS_TO_STOP = 1.0  # that an abandoned iterator waits for calls under way; a longer one ends by itself
_END = object()


def read_ahead(upstream: Sequence[Resume], call: Caller | None, threads: int, depth: int, pull: Pull) -> Move:
    """A source of the elements of other stages, or of `call` of each. `depth` are under way or ready."""
    return _Results(_Work(upstream, call), threads, depth), end


class _Work:
    """What the threads share. They hold it only while they have something to do."""

    def __init__(self, upstream: Sequence[Resume], call: Caller | None) -> None:
        self.is_stopped: list[bool] = []
        self.context = contextvars.Context()  # the consumer's at its last draw, with its `np.errstate`
        self.allowed = 0  # how many elements may be drawn in all
        self.results: dict[int, tuple[Element, BaseException | None]] = {}  # by their number
        self.news: SimpleQueue[None] = SimpleQueue()
        self._elements = stream(upstream, self.is_stopped)
        self._call = call
        self._drawn = 0
        self._turn = threading.Lock()

    def __call__(self) -> None:
        while True:
            with self._turn:
                if self.is_stopped or self._drawn >= self.allowed:
                    return
                number, self._drawn = self._drawn, self._drawn + 1
                result = self._attempt(self._elements)
                if result[0] is _END:
                    self.is_stopped.append(True)
            if self._call and result[0] is not _END and result[1] is None:
                result = self._attempt(self._call([result[0]]))
            self.results[number] = result
            del result
            if self.news.empty():
                self.news.put(None)

    def _attempt(self, elements: Iterator[Element]) -> tuple[Element, BaseException | None]:
        try:
            return self.context.copy().run(next, elements, _END), None
        except BaseException as error:
            return None, error


class _Results:
    """Starts the threads at the first draw, and stops them at the end or when it is dropped."""

    def __init__(self, work: _Work, threads: int, depth: int) -> None:
        self._work, self._wanted_threads, self._depth = work, threads, depth
        self._tasks: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._given = 0
        self._process = os.getpid()
        weakref.finalize(
            self, _stop, weakref.ref(work), work.is_stopped, self._tasks, self._threads
        )  # or at exit

    def __iter__(self) -> "_Results":
        return self

    def __next__(self) -> Element:
        work, number = self._work, self._given
        work.context = contextvars.copy_context()
        while number not in work.results:
            self._allow(number + self._depth)
            work.news.get()
        if work.results[number][0] is _END:
            _stop(lambda: None, work.is_stopped, self._tasks, self._threads)
            raise StopIteration
        self._allow(number + 1 + self._depth)
        # No call from here on, so no signal's handler can run.
        element, error = work.results[number]
        del work.results[number]
        self._given += 1
        try:
            if error is not None:
                raise error
        finally:
            del error  # its traceback has this frame
        return element

    def _allow(self, count: int) -> None:
        """Let the threads draw until they have drawn `count` elements in all."""
        work = self._work
        if os.getpid() != self._process:
            raise RuntimeError("the threads that read ahead were not forked: start a new iterator")
        while len(self._threads) < self._wanted_threads:
            thread = threading.Thread(target=_serve, args=(self._tasks,), name="kernels.data", daemon=True)
            thread.start()
            self._threads.append(thread)
        more, work.allowed = count - work.allowed, max(count, work.allowed)
        for _ in range(min(max(more, 1), self._wanted_threads - self._tasks.qsize())):
            self._tasks.put(work)


def _serve(tasks: SimpleQueue) -> None:
    while (task := tasks.get()) is not None:
        task()
        del task
    tasks.put(None)  # for the next thread


def _stop(
    work: Callable[[], _Work | None],
    is_stopped: list[bool],
    tasks: SimpleQueue,
    threads: list[threading.Thread],
) -> None:
    is_stopped.append(True)
    tasks.put(None)
    deadline = time.monotonic() + _SECONDS_TO_STOP
    for thread in threads:
        if thread is not threading.current_thread():
            thread.join(max(0, deadline - time.monotonic()))
    if shared := work():
        shared.results.clear()  # an error's traceback would keep the earlier stages, and their threads
