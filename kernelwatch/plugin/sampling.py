"""Has asv take its samples from kernelwatch's worker, which knows `setup_once` and `check_answer`."""

import math
import os
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from asv import runner, util
from asv.benchmarks import Benchmarks
from asv.config import Config
from asv.console import log
from asv.environment import Environment
from asv.repo import Repo
from asv.results import Results

from ..measure.cases import Case, Failed, NotMeasured, Skipped, Suite
from ..measure.placement import last_cpu
from ..measure.worker import Worker
from ..store.work import case_names
from ..terminal import printable
from ..verdict import Problem
from .environments import has_project, target_in
from .patching import wrap
from .results import Outcome

SAMPLE_SECONDS = 0.01  # asv's
# A benchmark that sets no `repeat` gets asv's ten samples, but a second where asv allows twenty: these
# times only give the level, and verdicts come from pairs.
DEFAULT_SAMPLES = 10
DEFAULT_SECONDS = 1.0
_SHARED_WORKER_BYTES = 2**30

# What the latest call of asv's `run_benchmarks` found, by case.
latest_outcomes: dict[str, Outcome] = {}


def install() -> None:
    wrap(Benchmarks, "discover", _discover)
    wrap(runner, "format_benchmark_result", _format_result)
    runner.get_spawner = lambda env, benchmark_dir, launch_method: Sampler(env, benchmark_dir)
    runner._run_benchmark_single_param = _run_case


class Sampler:
    """Stands in for asv's `Spawner`."""

    def __init__(self, env: Environment, suite: str) -> None:
        self._target = target_in(env, suite)
        self._suite = Suite([], {})
        self._worker: Worker | None = None
        self._cases_in_worker: set[str] = set()
        self._seconds: dict[str, float] = {}  # spent on each case's samples
        self.outcomes = latest_outcomes
        self.outcomes.clear()

    def preimport(self) -> tuple[bool, str]:
        try:
            self._suite = self._target.discover(all_work=False)
        except Failed as error:
            self._suite = Suite([], {"": str(error)})
        return True, ""

    def create_setup_cache(self, benchmark: str, timeout: float, attributes: str) -> tuple[str, None]:
        """The worker runs `setup_cache` when it is first needed, so its failure gets a reason."""
        return str(self._target.new_folder()), None

    def close(self) -> None:
        with self._target:
            self._end_worker()
        problems = Counter(found for found in self.outcomes.values() if isinstance(found, Problem))
        for problem, count in problems.items():
            log.warning(printable(f"{count} {problem.kind}: {problem.reason}"))

    def measure(
        self, benchmark: dict[str, Any], index: int, attributes: dict[str, Any], profile: bool
    ) -> runner.BenchmarkResult:
        name = case_names(benchmark["name"], benchmark["params"])[index]
        earlier = self.outcomes.get(name, [])
        try:
            if isinstance(earlier, Problem):  # a later round must not cover it up, or wait for it again
                raise (Skipped if earlier.kind == "skipped" else Failed)(earlier.reason)
            settings = {**benchmark, **attributes}
            if earlier and not settings.get("repeat") and self._seconds[name] > DEFAULT_SECONDS:
                return _result(True, [], settings.get("number", 0))
            case = replace(self._case(name), timeout=settings["timeout"])
            worker = self._worker_for(case, attributes.get("cpu_affinity"))
            worker.prepare(case, attributes=attributes)
            output = worker.process.output()
            # Checking afterwards keeps the check's memory out of a process's peak.
            if case.type == "time" and not earlier:
                worker.check_answer()
            start = time.monotonic()
            number, samples = _sample(worker, case, settings)
            self._seconds[name] = self._seconds.get(name, 0) + time.monotonic() - start
            output += worker.process.output()
            if case.type != "time":
                worker.check_answer()
            profiled = self._profile(worker) if profile else None
            if worker.release() > _SHARED_WORKER_BYTES or not _may_share_worker(case):
                self._end_worker()
        except NotMeasured as error:
            return self._without_value(name, error)
        self.outcomes[name] = earlier + samples
        found = _result(True, samples, number) if case.type == "time" else _result(samples[0])
        return found._replace(stderr=output.strip(), profile=profiled)

    def _without_value(self, name: str, error: NotMeasured) -> runner.BenchmarkResult:
        if isinstance(error, Skipped):
            self.outcomes[name] = Problem("skipped", str(error))
            return _result(math.nan)
        self._end_worker()
        self.outcomes[name] = Problem("failed", str(error))
        status = util.TIMEOUT_RETCODE if str(error).startswith("timed out") else 1
        return _result(None)._replace(errcode=status, stderr=f"{name}: {error}\n{error.output}".strip())

    def _case(self, name: str) -> Case:
        for case in self._suite.cases:
            if case.name == name:
                return case
        for module, reason in self._suite.errors.items():
            if not self._suite.cases or name.startswith(f"{module}."):
                raise Failed(reason)
        raise Skipped("the suite has no such case with this build")

    def _worker_for(self, case: Case, cpus: list[int] | None) -> Worker:
        """Each round gets a fresh process; within one, only cases that declare `setup_once` share it."""
        if case.name in self._cases_in_worker or not _may_share_worker(case):
            self._end_worker()
        if self._worker is None:
            self._worker = Worker(self._target)
            if cpus:
                os.sched_setaffinity(self._worker.process.pid, cpus)
        self._cases_in_worker.add(case.name)
        return self._worker

    def _end_worker(self) -> None:
        if self._worker:
            self._worker.close()
        self._worker = None
        self._cases_in_worker.clear()

    def _profile(self, worker: Worker) -> bytes:
        path = self._target.new_folder() / "profile"
        worker.request("profile", path=str(path))
        return path.read_bytes()


def _may_share_worker(case: Case) -> bool:
    return case.setup_once and case.type == "time"


def _result(
    value: float | None, samples: list[float] | None = None, number: int | None = None
) -> runner.BenchmarkResult:
    return runner.BenchmarkResult([value], [samples], [number], errcode=0, stderr="", profile=None)


def _sample(worker: Worker, case: Case, settings: dict[str, Any]) -> tuple[int, list[float]]:
    """The calls a sample, and one round's samples."""
    start = time.monotonic()
    number, value = worker.calibrate(SAMPLE_SECONDS)
    is_quick = (settings.get("number"), settings.get("repeat"), settings.get("warmup_time")) == (1, 1, 0)
    if case.type != "time" or is_quick:
        return number, [value]
    repeat, rounds = settings.get("repeat"), int(settings.get("rounds", 1))
    if isinstance(repeat, list | tuple):
        least, most, seconds = repeat
    elif repeat:
        least, most, seconds = repeat, repeat, math.inf
    else:
        least, most, seconds = 1, math.ceil(DEFAULT_SAMPLES / rounds), DEFAULT_SECONDS / rounds
    samples: list[float] = []
    while len(samples) < max(1, least) or (len(samples) < most and time.monotonic() - start < seconds):
        samples.append(worker.sample(cpu=last_cpu(worker.process.pid)))
    return number, samples


def _run_case(
    benchmark: dict[str, Any], sampler: Sampler, index: int, profile: bool, extra_params: dict, cwd: str
) -> runner.BenchmarkResult:
    try:
        return sampler.measure(benchmark, index, extra_params, profile)
    except KeyboardInterrupt:
        raise util.UserError("Interrupted.") from None


def _format_result(format_grid: Callable, results: Results, benchmark: dict[str, Any]) -> tuple[str, str]:
    """List the few cases that ran, where asv would hide them in a grid of n/a."""
    status, grid = format_grid(results, benchmark)
    name, params = benchmark["name"], benchmark["params"]
    values = zip(case_names("", params), results.get_result_value(name, params), strict=True)
    shown = {case: value for case, value in values if not util.is_nan(value)}
    if not params or 2 * len(shown) >= math.prod(map(len, params)):
        return status, grid
    lines = [f"{case}: {util.human_value(value, benchmark['unit'])}" for case, value in shown.items()]
    return status if shown else "n/a", "\n".join(lines)


def _discover(
    discover: Callable, conf: Config, repo: Repo, environments: list[Environment], *rest: Any, **options: Any
) -> Benchmarks:
    """Add each case's `work` to what asv keeps in benchmarks.json."""
    benchmarks = discover(conf, repo, environments, *rest, **options)
    env = [env for env in environments if has_project(env)][-1]
    with target_in(env, conf.benchmark_dir) as target:
        suite = target.discover(all_work=False)
    for name, reason in suite.errors.items():
        log.warning(printable(f"{name}: {reason}"))
    if suite.errors and options.get("check"):
        raise util.UserError("Benchmark suite check failed.")
    work = {case.name: case.work for case in suite.cases if case.work}
    for name, benchmark in benchmarks._all_benchmarks.items():
        if any(stated := [work.get(case) for case in case_names(name, benchmark["params"])]):
            benchmark["work"] = stated
    return benchmarks
