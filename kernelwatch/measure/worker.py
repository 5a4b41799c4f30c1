"""The parent's handle on a process that runs benchmarks."""

import os
import re
import sys
import tempfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from ..limits import Work, assumed_limits, did_no_work
from .cases import Case, Failed, NotMeasured, PeerMissing, Skipped, Suite
from .placement import confine_threads
from .process import GuardedProcess, ProcessEnded

WORKER_SCRIPT = Path(__file__).with_name("standalone_worker.py")
DEFAULT_TIMEOUT = 60.0  # asv's
SAMPLE_SECONDS = 0.001  # shorter than a scheduler's time slice, so that most samples run undisturbed
MAX_REASON_LENGTH = 300
_ERRORS = {"skipped": Skipped, "missing": PeerMissing, "failed": Failed}
_FOLDERS_OF_A_PATH = re.compile(r"(?<![\w./])/(?:[^\s/'\"]+/)+")


class Calibration(NamedTuple):
    number: int  # the calls that make one sample
    value: float  # of the last warm-up sample


class Target:
    """A suite, and the build that it is to run against.

    `install` is a folder of packages that goes first on the import path. The caller's own
    `PYTHONPATH` and working directory never do, so a working tree cannot stand in for the build.
    """

    def __init__(
        self,
        suite: Path,
        python: str | Path = sys.executable,
        install: Path | None = None,
        env: Mapping[str, str] | None = None,
        default_timeout: float = DEFAULT_TIMEOUT,
    ) -> None:
        self.suite = Path(suite).absolute()
        self.python = str(python)
        self.install = str(Path(install).absolute()) if install else ""
        self.env = dict(env or {})
        self.default_timeout = default_timeout
        self._caches: dict[str, Path | NotMeasured] = {}

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory:
        return tempfile.TemporaryDirectory(prefix="kernelwatch-", ignore_cleanup_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._scratch.cleanup()

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._scratch.name))

    def environment(self) -> dict[str, str]:
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | self.env
        paths = [self.install, self.env.get("PYTHONPATH"), env.get("ASV_PYTHONPATH")]
        return env | {"PYTHONPATH": os.pathsep.join(filter(None, paths))}

    def discover(self, all_work: bool = True) -> Suite:
        """List the suite's cases. Raises `Failed` if it cannot be read at all.

        Without `all_work`, only classes that declare `setup_once` are asked for their `work`: in a suite that
        knows nothing of our conventions, a method of that name may do anything.
        """
        with Worker(self) as worker:
            found = worker.request("discover", all_work=all_work)
        errors = {name: one_line(reason) for name, reason in found["errors"].items()}
        return Suite([Case(**fields) for fields in found["cases"]], errors)

    def cache_folder(self, case: Case) -> Path | None:
        """Where the case's `setup_cache` left its results. It runs once, in a process of its own."""
        if case.cache_key is None:
            return None
        if case.cache_key not in self._caches:
            self._caches[case.cache_key] = folder = self.new_folder()
            try:
                with Worker(self) as worker:
                    worker.timeout = case.cache_timeout or case.timeout or self.default_timeout
                    worker.request("fill_cache", benchmark=case.benchmark, folder=str(folder))
            except NotMeasured as error:
                self._caches[case.cache_key] = type(error)(f"setup_cache: {error}", error.output)
        cache = self._caches[case.cache_key]
        if isinstance(cache, NotMeasured):
            raise cache
        return cache


def one_line(reason: str) -> str:
    """Make a reason fit for a table and for records that are shared, which name no local folder."""
    return _FOLDERS_OF_A_PATH.sub("", " ".join(reason[: 10 * MAX_REASON_LENGTH].split()))[:MAX_REASON_LENGTH]


class Worker:
    """A freshly spawned process that holds one case at a time, and is suspended between requests.

    Any request may raise `Skipped` or `Failed`; each may take as long as the case's `timeout`.
    After `Failed`, close the worker and start another.
    """

    def __init__(self, target: Target) -> None:
        self.target = target
        self.timeout = target.default_timeout
        self._work: Work | None = None
        self._folder = target.new_folder()
        command = [target.python, str(WORKER_SCRIPT), str(target.suite), target.install]
        self.process = GuardedProcess(command, target.environment(), self._folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self.process.close()

    def prepare(
        self,
        case: Case,
        peer: str | None = None,
        *,
        folder: Path | None = None,
        attributes: Mapping[str, object] | None = None,
    ) -> None:
        """Run the case's `setup`, or make one of its peers.

        `folder` is the working directory, for a caller that has run `setup_cache` there itself.
        `attributes` override the benchmark's own, like asv's `--attribute`.
        """
        self.start_preparing(case, peer, folder=folder, attributes=attributes)
        self.wait()

    def start_preparing(
        self,
        case: Case,
        peer: str | None = None,
        *,
        folder: Path | None = None,
        attributes: Mapping[str, object] | None = None,
    ) -> None:
        """The first half of `prepare`, so that several workers can set up at once. `wait` is the second."""
        self.timeout = case.timeout or self.target.default_timeout
        self._work = case.work
        self._send(
            "prepare",
            benchmark=case.benchmark,
            index=case.index,
            peer=peer,
            folder=str(folder or self.target.cache_folder(case) or self._folder),
            attributes=dict(attributes or {}),
        )

    def start_loading(self, case: Case) -> None:
        """Begin to import the case's module, without setting it up. Follow it with `wait`."""
        self.timeout = case.timeout or self.target.default_timeout
        self._send("load", benchmark=case.benchmark)

    def check_answer(self) -> None:
        """Run the class's `check_answer`, if it has one."""
        try:
            self.request("check_answer")
        except Failed as error:
            raise Failed(f"check_answer: {error}", error.output) from None

    def calibrate(self, sample_seconds: float = SAMPLE_SECONDS) -> Calibration:
        """Warm up, and choose the number of calls in a sample."""
        found = Calibration(**self.request("calibrate", sample_seconds=sample_seconds))
        if work := self._work:
            fastest = assumed_limits(str(work.get("device")), os.cpu_count() or 1)
            if did_no_work(work, found.value, fastest):
                raise Failed("did no work: its rate is far beyond any hardware")
        return found

    def sample(self, number: int | None = None, cpu: int | None = None) -> float:
        """Seconds per call over `number` calls (by default, as calibrated), or the tracked value.

        The main thread wakes on `cpu` and the others elsewhere. None is held there during the sample.
        """
        affinities = [] if cpu is None else confine_threads(self.process.pid, cpu)
        return self.request("sample", number=number, affinities=affinities)

    def release(self) -> int:
        """Run `teardown` and free the case. Returns the most bytes that the process has ever held."""
        return self.request("release")

    def request(self, name: str, **arguments: object) -> Any:
        self._send(name, **arguments)
        return self.wait()

    def wait(self) -> Any:
        try:
            ((outcome, content),) = self.process.receive(self.timeout).items()
        except ProcessEnded as error:
            outcome, content = "failed", str(error)
        if outcome in _ERRORS:
            raise _ERRORS[outcome](one_line(content), self.process.output())
        return content

    def _send(self, name: str, **arguments: object) -> None:
        try:
            self.process.send([name, arguments])
        except ProcessEnded as error:
            raise Failed(str(error)) from None
