"""The requests that a worker answers, stage by stage: started, with a module loaded, and with a case open.

A stage is served from inside the one before, because pytest calls us and not the other way round. The reply
to a stage's "close" is the result of the request that began it.
"""

from __future__ import annotations

import atexit
import contextlib
import gc
import importlib
import os
import random
import site
import sys
from typing import Any

from . import forking, system
from .channel import Channel
from .timing import Sampled, finish
from .watch import Watch


def main(descriptor: int) -> None:
    channel = Channel(descriptor)
    channel.serve(Started(channel))


class Started:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.watch: Watch | None = None
        self.files_at_start: set[int] = set()

    def start(self, suite: dict[str, Any], install: str, watching: dict[str, Any] | None) -> str:
        """Returns the version of the library that runs the suite."""
        if install:
            site.addsitedir(install)  # it already leads the path; this reads its .pth files

        def begin_watching() -> None:
            self.files_at_start = set(system.open_files())
            self.watch = Watch(**watching) if watching else None

        # What a suite draws without a seed is then equal on both sides, and new in each round.
        random.seed(os.environ["PYTHONHASHSEED"])
        kind = importlib.import_module(f"{__package__}.{suite['kind']}_suite")
        sys.dont_write_bytecode = True  # the suite lies in the user's working tree
        self.suite = kind.Suite(suite, begin_watching)
        return kind.VERSION

    def unseen(self) -> contextlib.AbstractContextManager:
        return self.watch.unseen() if self.watch else contextlib.nullcontext()

    def held(self) -> str:
        return self.watch.held_after_import(self.files_at_start) if self.watch else ""

    def discover(self, module: str) -> dict[str, Any]:
        return {**self.suite.discover(module), "holds": self.held()}

    def observe(self) -> dict[str, Any]:
        return self.watch.report() if self.watch else {}

    def load(self, module: str, targets: list[str], may_fork: bool) -> None:
        def serve() -> None:
            holds = self.held()
            with self.unseen():
                can_fork = may_fork and not holds and forking.can_fork(self.files_at_start)
            if can_fork and hasattr(gc, "freeze"):
                gc.freeze()  # or a copy's first collection would write to every page
            self.channel.reply({"holds": holds, "can_fork": can_fork})
            self.channel.serve(Loaded(self))

        self.suite.load(module, targets, serve)


class Loaded:
    def __init__(self, started: Started) -> None:
        self._started = started
        self._channel = started.channel
        self.observe = started.observe

    def fork(self) -> int:
        """Both processes reply, each on its own channel."""
        descriptor, output = self._channel.files
        with self._started.unseen():
            child = forking.fork(output)
        if child:
            os.close(descriptor)
        else:
            self._channel.adopt(descriptor)
        return child

    def status(self, child: int, waits: bool) -> int | None:
        """A child's exit status as `subprocess` gives it, or None while it runs."""
        ended, status = os.waitpid(child, 0 if waits else os.WNOHANG)
        if not ended:
            return None
        return -os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)

    def fill_cache(self, target: str) -> None:
        self._start_case()
        self._started.suite.fill_cache(target)

    def open(self, case: dict[str, Any]) -> int:
        """Returns the most bytes that the process has held."""

        def serve(sampled: Sampled, settings: dict[str, Any], check: Any = None) -> None:
            opened = Opened(self._started, sampled, check, case.get("profiler"))
            self._channel.reply(settings)
            self._channel.serve(opened)

        self._start_case()
        # Moves what the case allocates, or one build's arrays could lie better in every round.
        self._ballast = [bytes(size) for size in case["ballast"]]
        self._started.suite.run(case, serve)
        return system.peak_memory()

    def collect_garbage(self) -> None:
        gc.collect()

    def exit(self) -> None:
        atexit._run_exitfuncs()

    def _start_case(self) -> None:
        if self._started.watch:
            self._started.watch.start_case()


class Opened:
    def __init__(self, started: Started, sampled: Sampled, check: Any, profiling: Any) -> None:
        self._sampled, self._check = sampled, check
        self.turn = sampled.turn
        self.observe = started.observe
        if profiling:
            with started.unseen():
                from .profiler import Profiler

                profiler = Profiler(sampled, **profiling)
            self.turn, self.recording = profiler.turn, profiler.recording

    def check(self) -> None:
        if self._check:
            self._sampled.use()
            finish(self._check(), self._check)

    def profile_calls(self, path: str) -> None:
        """One call under cProfile, for `asv run --profile`."""
        import cProfile

        self._sampled.use()
        profiler = cProfile.Profile()
        profiler.runcall(self._sampled.call)
        profiler.dump_stats(path)
