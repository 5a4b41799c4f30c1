"""Starts one contender's workers, and keeps its own folders and its `setup_cache` results."""

import contextlib
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

from msgspec import Struct

from ...errors import CannotRun, UsageError
from ...model import Benchmark, Contender, Imported, Suite
from ..changes.differences import Differences, own_packages_of, packages_of
from ..changes.trail import Trail
from .layout import Layout, move_libraries
from .processes import Processes
from .witness import Observation, Witness
from .worker import NotMeasured, Worker

KNOWN_RUNNERS = {
    "asv": ("asv_runner", ("0.3.2",)),
    "pytest": ("pytest-benchmark", ("4.", "5.")),
    "statement": ("Python", ("3.",)),
}
_TIDYING_SECONDS = 5.0


class _Loaded(Struct):
    can_fork: bool
    seen: Observation
    imports: dict[str, Imported]


@dataclass(frozen=True)
class SharedImport:
    """The import of a suite's module that the cases of one batch are forked from."""

    benchmarks: tuple[Benchmark, ...]
    is_watched: bool
    layout: Layout
    cases: int = 1
    with_markers: bool = True  # if it is watched


class Launcher:
    def __init__(
        self, processes: Processes, suite: Suite, contender: Contender, differences: Differences | None = None
    ) -> None:
        self.suite, self.contender = suite, contender
        self._processes, self._home = processes, processes.new_folder()
        self.witness = Witness(suite, contender, differences, self._home, processes)
        processes.private_files.recall(suite.private_files)
        self.imported = Trail()  # what the process that the case's was taken from had met
        self._timed_packages = (
            sorted(own_packages_of(contender.installation)) if contender.installation else []
        )
        self._caches: dict[tuple[str, bool], tuple[Path, Observation | NotMeasured]] = {}
        self._cache_folder = self._home  # of the `setup_cache` that was last asked for
        self._folders = 0
        self._folder = self._home
        self._parent: Worker | None = None  # has imported the batch's module
        self._can_fork = False
        self._made_by_import: set[str] = set()
        (self._home / "tmp").mkdir()

    def start(self, shared: SharedImport, folder: Path | None = None) -> Worker:
        """A new process, which has been sent "start". `check_runner` takes its reply."""
        suite, contender, layout = self.suite, self.contender, shared.layout
        environ = {"PYTHONHASHSEED": str(layout.seed), **contender.environ}
        paths = [contender.path, environ.pop("PYTHONPATH", None)]
        environ |= {"TMPDIR": str(self._home / "tmp"), "KERNELWATCH_PADDING": "." * layout.padding}
        if any(paths):
            environ["PYTHONPATH"] = os.pathsep.join(map(str, filter(None, paths)))
        if suite.kind != "asv":
            environ.pop("PYTEST_XDIST_WORKER", None)  # of a pytest that runs us; it would turn benchmarks off
            environ["PYTHONSAFEPATH"] = "1"  # or a test's `python -m package` would run the checkout
        installed = contender.installation
        own = [str(self._home), *([str(installed.home)] if installed else [])]
        known = [str(suite.folder), *map(str, filter(None, paths))]
        changes = self.witness.changes(with_markers=shared.with_markers) if shared.is_watched else None
        worker = Worker.spawn(self._processes, contender.python, environ, folder or self._new_folder())
        worker.timeout = suite.import_timeout
        worker.send(
            "start",
            suite={
                "kind": suite.kind,
                "folder": str(suite.folder),
                "root": str(suite.root),
                "arguments": suite.arguments,
                "files": suite.files,
                "packages": sorted({*suite.packages, *packages_of(installed)})
                if installed and suite.kind == "pytest"
                else [],
            },
            layout=layout.seed,
            install=str(contender.path or ""),
            redirections=self._processes.private_files.places_for(contender.name) if installed else {},
            watching={"own": own, "known": known, "changes": changes} if shared.is_watched else None,
        )
        return worker

    def check_runner(self, worker: Worker) -> None:
        name, known = KNOWN_RUNNERS[self.suite.kind]
        try:
            version = worker.wait(str)
        except NotMeasured as error:
            raise CannotRun(f"{name} cannot be started in the environment to measure: {error}") from None
        if not version.startswith(known):
            raise UsageError(
                f"the measured environment has {name} {version}, and kernelwatch is known to work only with "
                + " and ".join(each.rstrip(".") for each in known)
            )

    def begin_loading(self, shared: SharedImport, benchmark: Benchmark) -> bool:
        """Start a process for the batch's module, unless there is one. `load` and `finish_loading` follow."""
        if self._parent and self._parent.is_alive:
            return False
        if self.contender.installation and not shared.is_watched:
            move_libraries(self.contender.installation)
        self._folder = self._cache_folder if benchmark.cache_key else self._new_folder()
        self._parent = self.start(shared, self._folder)
        return True

    def load(self, benchmark: Benchmark) -> None:
        assert self._parent
        self.check_runner(self._parent)
        # A fork's memory is not a new process's: it has yet to touch its libraries' pages.
        may_fork = benchmark.unit != "bytes"
        self._parent.send(
            "load", module=benchmark.module, may_fork=may_fork, timed_packages=self._timed_packages
        )

    def finish_loading(self) -> dict[str, Imported]:
        assert self._parent
        try:
            loaded = self._parent.wait(_Loaded)
        except NotMeasured:
            self.dismiss()
            raise
        self.imported, self._can_fork = self.witness.trail_of(loaded.seen), loaded.can_fork
        self._made_by_import = set(os.listdir(self._folder))
        return loaded.imports

    def take(self, benchmark: Benchmark, *, may_fork: bool) -> Worker:
        """A process that no other case has run in. Follow it with `give_back`."""
        assert self._parent
        # What the import wrote there, a case may change.
        if may_fork and self._can_fork and (benchmark.cache_key or not self._made_by_import):
            return self._parent.fork()
        worker, self._parent = self._parent, None
        return worker

    def give_back(self, worker: Worker, benchmark: Benchmark) -> None:
        if worker.is_alive:
            worker.timeout = _TIDYING_SECONDS
            with contextlib.suppress(NotMeasured):
                worker.request("exit")
        worker.close()
        if not benchmark.cache_key:
            _empty(self._folder)

    def fill_cache(self, shared: SharedImport, benchmark: Benchmark, *, again: bool) -> Observation | None:
        """Run `setup_cache`, once, in a process of its own. With `again`, one that shares things is rerun."""
        if benchmark.cache_key is None:
            return None
        marked, plain = ((benchmark.cache_key, with_markers) for with_markers in (True, False))
        has_marked = marked in self._caches and isinstance(self._caches[marked][1], Observation)
        is_marked = shared.with_markers and self.witness.has_markers if shared.is_watched else has_marked
        key = marked if is_marked else plain
        _, outcome = self._caches.get(key, (None, None))
        if outcome is None or (again and isinstance(outcome, Observation) and outcome.shares):
            self._caches[key] = self._run_setup_cache(replace(shared, with_markers=is_marked), benchmark)
            if not is_marked and not has_marked and isinstance(self._caches[key][1], Observation):
                self._caches.pop(marked, None)  # so that a failure under markers is seen to repeat
        self._cache_folder, outcome = self._caches[key]
        if isinstance(outcome, NotMeasured):
            raise outcome
        return outcome

    def _run_setup_cache(
        self, shared: SharedImport, benchmark: Benchmark
    ) -> tuple[Path, Observation | NotMeasured]:
        folder = self._new_folder()
        timeouts = (each.cache_timeout or each.timeout or self.suite.timeout for each in shared.benchmarks)
        with contextlib.closing(self.start(replace(shared, is_watched=True), folder)) as worker:
            self.check_runner(worker)
            try:
                worker.send("load", module=benchmark.module, may_fork=False, timed_packages=[])
                imported = worker.wait(_Loaded).seen
                worker.timeout = max(self.suite.attributes.get("timeout", 0), *timeouts)
                worker.request("fill_cache", target=benchmark.target)
                seen = worker.request("observe", Observation)
            except NotMeasured as error:
                return folder, error.during("setup_cache")
        seen.called += imported.called  # they may have run only in the first import
        return folder, seen

    def start_over(self) -> None:
        """With the private files that are known by now."""
        self.dismiss()
        self._caches.clear()

    def dismiss(self) -> None:
        """End the processes, so that the next case has a new import."""
        if self._parent:
            self._parent.close()
        self._parent = None

    def _new_folder(self) -> Path:
        self._folders += 1
        folder = self._home / f"{self._folders:06}"
        folder.mkdir()
        return folder


def _empty(folder: Path) -> None:
    for entry in os.scandir(folder) if folder.is_dir() else ():
        if entry.is_dir(follow_symlinks=False):
            shutil.rmtree(entry.path, ignore_errors=True)
        else:
            os.unlink(entry.path)
