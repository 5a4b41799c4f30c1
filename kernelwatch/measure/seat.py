"""A contender's place at the machine: its own folders, its `setup_cache` results, and its processes."""

import contextlib
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec import Struct

from ..errors import UsageError
from ..model import Benchmark, Contender, Suite
from .differences import packages_of
from .pages import move_libraries
from .processes import Processes
from .worker import NotMeasured, Worker

KNOWN_RUNNERS = {"asv": ("asv_runner", ("0.3.2",)), "pytest": ("pytest-benchmark", ("4.", "5."))}
_TIDYING_SECONDS = 5.0


class Observation(Struct):
    """What a watched worker has come upon."""

    shares: str = ""  # "a port", "a file" or the like, which another contender's process would meet
    reached: str = ""  # a difference between the builds
    is_marked: bool = False
    inputs: list[str] = []
    overhead: float = 0.0


class _Loaded(Struct):
    holds: str
    can_fork: bool


@dataclass(frozen=True)
class Layout:
    """What moves a process's code and data. All contenders of a round share it, and the next has another."""

    hash_seed: int = 0
    padding: int = 0


@dataclass(frozen=True)
class Batch:
    """Benchmarks that one import can serve."""

    benchmarks: tuple[Benchmark, ...]
    is_watched: bool
    layout: Layout


class Seat:
    def __init__(
        self, processes: Processes, suite: Suite, contender: Contender, changes: dict[str, Any] | None = None
    ) -> None:
        self.suite, self.contender = suite, contender
        self._processes, self._changes = processes, changes
        self._home = processes.new_folder()
        self._caches: dict[str, tuple[Path, Observation | NotMeasured]] = {}
        self._folders = 0
        self._folder = self._home
        self._parent: Worker | None = None  # has imported the batch's module
        self._loaded: _Loaded | None = None
        self._spare: Worker | None = None  # has run a case, and may run another
        (self._home / "tmp").mkdir()

    def start(self, layout: Layout, is_watched: bool, folder: Path | None = None) -> Worker:
        """A new process, which has been sent "start". `check_runner` takes its reply."""
        suite, contender = self.suite, self.contender
        environ = {"PYTHONHASHSEED": str(layout.hash_seed), **contender.environ}
        paths = [contender.path, environ.pop("PYTHONPATH", None)]
        environ |= {"TMPDIR": str(self._home / "tmp"), "KERNELWATCH_PADDING": "." * layout.padding}
        if any(paths):
            environ["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, paths)))
        if suite.kind == "pytest":
            environ.pop("PYTEST_XDIST_WORKER", None)  # of a pytest that runs us; it would turn benchmarks off
            environ["PYTHONSAFEPATH"] = "1"  # or a test's `python -m package` would run the checkout
        installed = contender.installation
        own = [str(self._home), *([str(installed.home)] if installed else [])]
        known = [str(suite.folder), *map(str, filter(None, paths))]
        worker = Worker.spawn(self._processes, contender.python, environ, folder or self._new_folder())
        worker.timeout = suite.import_timeout
        worker.send(
            "start",
            suite={
                "kind": suite.kind,
                "folder": str(suite.folder),
                "root": str(suite.root),
                "arguments": suite.arguments,
                "packages": sorted({*suite.packages, *packages_of(installed)})
                if installed and suite.kind == "pytest"
                else [],
            },
            install=str(contender.path or ""),
            watching={"own": own, "known": known, "changes": self._changes} if is_watched else None,
        )
        return worker

    def check_runner(self, worker: Worker) -> None:
        name, known = KNOWN_RUNNERS[self.suite.kind]
        try:
            version = worker.wait(str)
        except NotMeasured as error:
            raise UsageError(f"{name} cannot be started in the environment to measure: {error}") from None
        if not version.startswith(known):
            raise UsageError(
                f"the measured environment has {name} {version}, and kernelwatch is known to work only with "
                + " and ".join(each.rstrip(".") for each in known)
            )

    def begin_loading(self, batch: Batch, benchmark: Benchmark) -> None:
        """Start to import the batch's module, unless a process has. `take` waits for it."""
        if self._spare and _may_share_process(benchmark):
            return
        self._close_spare()
        if not (self._parent and self._parent.is_alive):
            if self.contender.installation and not batch.is_watched:
                move_libraries(self.contender.installation)
            self._folder = self._caches[benchmark.cache_key][0] if benchmark.cache_key else self._new_folder()
            self._parent, self._loaded = self.start(batch.layout, batch.is_watched, self._folder), None
            # A fork's memory is not a new process's: it has yet to touch its libraries' pages.
            targets = list(dict.fromkeys(each.target for each in batch.benchmarks))
            self.check_runner(self._parent)
            self._parent.send(
                "load", module=benchmark.module, targets=targets, may_fork=benchmark.unit != "bytes"
            )

    def take(self, benchmark: Benchmark, *, may_fork: bool) -> Worker:
        """A process that is ready to open a case. Follow it with `give_back`."""
        if self._spare:
            worker, self._spare = self._spare, None
            return worker
        assert self._parent
        if self._loaded is None:
            try:
                self._loaded = self._parent.wait(_Loaded)
            except NotMeasured:
                self.dismiss()
                raise
            self._made_by_import = set(os.listdir(self._folder))
        # What the import wrote there, a case may change.
        if may_fork and self._loaded.can_fork and (benchmark.cache_key or not self._made_by_import):
            return self._parent.fork()
        worker, self._parent = self._parent, None
        return worker

    def give_back(self, worker: Worker, benchmark: Benchmark, *, may_stay: bool) -> None:
        if may_stay and worker.is_alive and _may_share_process(benchmark):
            with contextlib.suppress(NotMeasured):
                worker.request("collect_garbage")
                worker.suspend()
                self._spare = worker
                return
        if worker.is_alive:
            worker.timeout = _TIDYING_SECONDS
            with contextlib.suppress(NotMeasured):
                worker.request("exit")
        worker.close()
        if not benchmark.cache_key:
            _empty(self._folder)

    def fill_cache(self, batch: Batch, benchmark: Benchmark, *, again: bool) -> Observation:
        """Run `setup_cache`, once, in a process of its own. With `again`, one that shares things is rerun."""
        if benchmark.cache_key is None:
            return Observation()
        _, outcome = self._caches.get(benchmark.cache_key, (None, None))
        if outcome is None or (again and isinstance(outcome, Observation) and outcome.shares):
            folder = self._new_folder()
            timeouts = (each.cache_timeout or each.timeout or self.suite.timeout for each in batch.benchmarks)
            with contextlib.closing(self.start(batch.layout, True, folder)) as worker:
                self.check_runner(worker)
                try:
                    worker.request("load", module=benchmark.module, targets=[], may_fork=False)
                    worker.timeout = max(self.suite.attributes.get("timeout", 0), *timeouts)
                    worker.request("fill_cache", target=benchmark.target)
                    outcome = worker.request("observe", Observation)
                    outcome.is_marked = False  # nothing was timed in that process
                except NotMeasured as error:
                    outcome = error.during("setup_cache")
            self._caches[benchmark.cache_key] = folder, outcome
        if isinstance(outcome, NotMeasured):
            raise outcome
        return outcome

    def dismiss(self) -> None:
        """End the processes, so that the next case has a new import."""
        self._close_spare()
        if self._parent:
            self._parent.close()
        self._parent = None

    def _close_spare(self) -> None:
        if self._spare:
            self._spare.close()
        self._spare = None

    def _new_folder(self) -> Path:
        self._folders += 1
        folder = self._home / f"{self._folders:06}"
        folder.mkdir()
        return folder


def _may_share_process(benchmark: Benchmark) -> bool:
    """A module's `setup_once` timings follow each other in a process. Others get their own, as in asv."""
    return benchmark.setup_once and benchmark.type == "time"


def _empty(folder: Path) -> None:
    for entry in os.scandir(folder) if folder.is_dir() else ():
        if entry.is_dir(follow_symlinks=False):
            shutil.rmtree(entry.path, ignore_errors=True)
        else:
            os.unlink(entry.path)
