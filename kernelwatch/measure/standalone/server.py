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
from .channel import Channel, as_text
from .importlib_bootstrap_timer import ImportTimer
from .layout import take_layout
from .redirection import redirect
from .timing import SampledCall, finish
from .watch import Watch
from .weighing import Weighing

with contextlib.suppress(ImportError):  # a Python may have been built without ctypes
    from .profiler import Profiler


def main(descriptor: int) -> None:
    channel = Channel(descriptor)
    channel.serve(Started(channel))


class Started:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.watch: Watch | None = None
        self.files_at_start: set[int] = set()

    def start(
        self,
        suite: dict[str, Any],
        layout: int,
        install: str,
        redirections: dict[str, str],
        watching: dict[str, Any] | None,
    ) -> str:
        """Returns the version of the library that runs the suite."""
        self._spacers = take_layout(layout)
        if install:
            site.addsitedir(install)  # it already leads the path; this reads its .pth files

        def begin_watching() -> None:
            self.files_at_start = set(system.open_files())
            if self.watch:
                self.watch.begin_listening()

        # What a suite draws without a seed is then equal on both sides, and new in each round.
        random.seed(os.environ["PYTHONHASHSEED"])
        kind = importlib.import_module(f"{__package__}.{suite['kind']}_suite")
        sys.dont_write_bytecode = True  # the suite lies in the user's working tree
        # freezegun and pyfakefs put their fakes into every module that they find there.
        for name in [each for each in sys.modules if each.partition(".")[0] == __package__]:
            del sys.modules[name]
        if redirections:
            redirect(redirections)
        self.watch = Watch(**watching) if watching else None
        self.suite = kind.Suite(suite, begin_watching)
        if self.watch:
            self.watch.origins.is_of_suite = self.suite.holds
        return kind.VERSION

    def unseen(self) -> contextlib.AbstractContextManager:
        return self.watch.unseen() if self.watch else contextlib.nullcontext()

    def uncounted(self) -> contextlib.AbstractContextManager:
        return self.watch.uncounted() if self.watch else contextlib.nullcontext()

    def held(self) -> str:
        return self.watch.held_after_import(self.files_at_start) if self.watch else ""

    def discover(self, module: str) -> dict[str, Any]:
        return {**self.suite.discover(module), "holds": self.held()}

    def observe(self) -> dict[str, Any]:
        return self.watch.report() if self.watch else {}

    def load(self, module: str, may_fork: bool, timed_packages: list[str]) -> None:
        def serve() -> None:
            imports = timer.stop()
            holds = self.held()
            seen = self.watch.report(with_sharing=False) if self.watch else {}
            with self.unseen():
                can_fork = may_fork and not holds and forking.can_fork(self.files_at_start)
            if can_fork and hasattr(gc, "freeze"):
                gc.freeze()  # or a copy's first collection would write to every page
            self.channel.reply({"can_fork": can_fork, "seen": seen, "imports": imports})
            self.channel.serve(Loaded(self))

        timer = ImportTimer(timed_packages)
        self.suite.load(module, serve)


class Loaded:
    def __init__(self, started: Started) -> None:
        self._started = started
        self._channel = started.channel
        self._chance = random.getstate()
        self.observe = started.observe

    def fork(self) -> int:
        """Both processes reply, each on its own channel."""
        descriptor, output = self._channel.files
        with self._started.unseen():
            child = forking.fork(output, self._chance)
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
        self._start_case([])
        self._started.suite.fill_cache(target)

    def open(self, case: dict[str, Any]) -> None:
        def serve(sampled: SampledCall, settings: dict[str, Any], check: Any = None) -> None:
            opened = Opened(self._started, sampled, check, case["profiler"], case["weighing"])
            self._channel.reply(settings)
            self._channel.serve(opened)
            opened.let_go()

        self._start_case(case["made_by_cache"])
        # Moves what the case allocates, or one build's arrays could lie better in every round.
        self._ballast = [bytes(size) for size in case["ballast"]]
        self._started.suite.run(case, serve)

    def exit(self) -> None:
        atexit._run_exitfuncs()

    def _start_case(self, made_by_cache: list[str]) -> None:
        if self._started.watch:
            self._started.watch.start_case(made_by_cache)


class Opened:
    def __init__(
        self, started: Started, sampled: SampledCall, check: Any, profiling: Any, weighing: str
    ) -> None:
        self._sampled, self._check, self._watch = sampled, check, started.watch
        self._turn = sampled.turn
        self._cpus: set[int] = set()  # those that it may use, while it waits on one of them
        self.observe = started.observe
        if started.watch:
            sampled.overhead = started.watch.overhead
        self._weighing = Weighing(started.uncounted, traces=weighing == "functions")
        if weighing and system.HAS_MEMORY_SIZES:
            sampled.around = self._weighing.around
        self.recording = self._weighing.recording
        if profiling:
            with started.unseen():
                profiler = Profiler(sampled, **profiling)
            self._turn, self.recording = profiler.turn, profiler.recording

    def turn(self, number: int, count: int, cpu: int | None) -> dict[str, Any]:
        """Waiting on `cpu` makes the next turn begin there, and the system leaves a busy process in place.

        The calls themselves are never held to it: they may size a pool by the cores that they may use.
        """
        if not self._cpus:
            self._wait_on(cpu)
        self.let_go()
        turn = {**self._turn(number, count), "memory": self._weighing.bytes}
        self._wait_on(cpu)
        return turn

    def _wait_on(self, cpu: int | None) -> None:
        if cpu is not None and cpu in os.sched_getaffinity(0):  # a benchmark may have chosen its own
            self._cpus = os.sched_getaffinity(0)
            os.sched_setaffinity(0, {cpu})

    def let_go(self) -> None:
        if self._cpus:
            os.sched_yield()  # to the tool, so that this is the core's only work and is not moved off it
            os.sched_setaffinity(0, self._cpus)
            self._cpus = set()

    def check(self) -> None:
        if self._check:
            self._sampled.use()
            finish(self._check(), self._check)

    def files_in_a_call(self) -> list[str]:
        files: set[str] = set()
        self.let_go()
        self._sampled.use()
        assert self._watch
        self._watch.origins.files_of_children()  # those of its set-up
        sys.setprofile(lambda frame, event, argument: files.add(frame.f_code.co_filename))
        try:
            finish(self._sampled.call(), self._sampled.call)
        finally:
            sys.setprofile(None)
        return [
            as_text(os.path.realpath(path)) for path in [*files, *self._watch.origins.files_of_children()]
        ]

    def profile_calls(self, path: str) -> None:
        """One call under cProfile, for `asv run --profile`."""
        import cProfile

        self.let_go()
        self._sampled.use()
        profiler = cProfile.Profile()
        profiler.runcall(self._sampled.call)
        profiler.dump_stats(path)
