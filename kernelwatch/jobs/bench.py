"""Times the installed build beside its peers, and measures the machine's limits."""

import importlib.metadata
import math
import os
import platform
import statistics
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from ..building.git import state_of
from ..errors import UsageError
from ..limits import Limits, did_no_work
from ..measure.finding.selection import Selection
from ..measure.probes.gpu import measure_gpu_limits
from ..measure.probes.host import measure_host_limits
from ..measure.rounds.processes import Processes
from ..measure.rounds.worker import NOT_INSTALLED
from ..measure.schedule.goals import Values
from ..measure.schedule.state import CaseState, Seen
from ..model import Contender, Measurement, Suite
from ..store.bench import BenchRun, CaseResult, PeerResult
from ..terminal import saying_while
from ..verdict import Evidence
from ..verdict.intervals import combine, ratio_interval
from .measuring import find_cases, measure
from .options import Options

_OURS = ""  # no peer can have this name
_PACKAGE = Path(__file__).parents[1]
_THREAD_VARIABLES = (
    *(f"{library}_NUM_THREADS" for library in ("KERNELS", "OMP", "OPENBLAS", "MKL", "NUMBA")),
    "POLARS_MAX_THREADS",
)
_LIBRARIES = (
    "kernelwatch",
    "numpy",
    "torch",
    "tensorflow",
    "tensorboardx",
    "cupy",
    "onnxruntime",
    "polars",
    "numba",
)
_FEWEST_ROUNDS, _MOST_ROUNDS, _ROUND_SECONDS = 3, 10, 0.15


class Bench:
    """`run` holds whatever has been measured, however `measure` ends."""

    def __init__(self, suite: Path | None, machine: dict[str, str], threads: int) -> None:
        in_wheel = (_PACKAGE / "suite").is_dir()
        folder = (suite or (_PACKAGE / "suite" if in_wheel else _PACKAGE.parent / "benchmarks")).resolve()
        if not suite and not (in_wheel or (_PACKAGE.parent / "setup.py").exists()):
            raise UsageError("the built-in suite comes with the kernels: install the whole of kernelwatch")
        self._suite = Suite(folder, folder.parent)
        environ = {**os.environ, **dict.fromkeys(_THREAD_VARIABLES, str(threads))}
        self._ours = Contender(
            _OURS, Path(sys.executable), environ, path=None if in_wheel else _PACKAGE.parent
        )
        commit, edited = state_of(Path.cwd() if in_wheel and not suite else folder.parent)
        self.run = BenchRun(
            date=datetime.now(UTC).isoformat(timespec="seconds"),
            machine=machine,
            threads=threads,
            versions=_versions(),
            limits={},
            cases=[],
            commit=commit if suite or not in_wheel or _is_installed_from_here() else "",
            edited=edited,
        )
        self.missing_peers: dict[str, str] = {}

    def measure(self, selection: Selection, seconds: float, *, with_peers: bool) -> int:
        """`seconds` are for each case and contender. Returns the signal that interrupted it, or 0."""
        with Processes() as processes:
            states = find_cases(processes, self._suite, [self._ours], Options(selection))
            if not states:
                raise UsageError(f"no case matches {selection or 'anything'}")
            # Watched, a peer whose import starts a process would be imported anew for every case.
            states = [replace(_with_peers(each) if with_peers else each, seen=Seen()) for each in states]
            peers = sorted({name for state in states for name in state.cases} - {_OURS})
            contenders = [self._ours, *(replace(self._ours, name=name, peer=name) for name in peers)]
            goal = Values(min(max(_FEWEST_ROUNDS, round(seconds / _ROUND_SECONDS)), _MOST_ROUNDS), seconds)
            states, interruption = measure(
                "Measuring", processes, self._suite, contenders, states, goal, Options(jobs=1)
            )
        states.sort(key=_place_in_suite)
        self.run.cases = [
            self._result(each) for each in states if each.measurement.rounds or _OURS not in each.live
        ]
        if not interruption:
            self._add_limits()
        return interruption

    def _result(self, state: CaseState) -> CaseResult:
        measurement = state.measurement
        result = CaseResult(
            state.name, measurement.version, measurement.unit, state.case.work if state.cases else None
        )
        if problem := measurement.problems.get(_OURS):
            result.status, result.reason = problem.kind, problem.reason
            return result
        result.samples, result.number = measurement.values_of(_OURS), measurement.rounds[-1][_OURS].number
        result.value = statistics.median(result.samples)
        for name in list(state.cases)[1:]:
            problem = measurement.problems.get(name)
            if problem and problem.reason.startswith(NOT_INSTALLED):
                self.missing_peers[name] = problem.reason.removeprefix(NOT_INSTALLED)
            elif problem and problem.kind == "failed":
                result.peer_problems[name] = problem.reason
            elif not problem and result.value > 0 and measurement.values_of(name):
                result.peers[name] = _peer_result(measurement, name, result.value)
        return result

    def _add_limits(self) -> None:
        limits = self.run.limits
        for case in self.run.cases:
            if case.seconds and case.work:
                if case.work.device not in limits:
                    limits[case.work.device] = _measure_limits(case.work.device, self.run.threads)
                if did_no_work(case.work, case.seconds, limits[case.work.device]):
                    case.fail("did no work: its rate is far beyond this machine's limits")


def _with_peers(state: CaseState) -> CaseState:
    return (
        replace(state, cases=dict.fromkeys([_OURS, *state.benchmark.peers], state.case))
        if state.cases
        else state
    )


def _place_in_suite(state: CaseState) -> tuple[str, list[int]]:
    if not state.cases:
        return state.name, []
    return state.benchmark.name, list(map(list.index, state.benchmark.params, state.case.values))


def _peer_result(measurement: Measurement, peer: str, ours: float) -> PeerResult:
    value = statistics.median(measurement.values_of(peer))
    if measurement.unit != "seconds":
        return PeerResult(value, value / ours)
    found = combine(Evidence.of(measurement, _OURS, peer).changes, 0.05)
    return PeerResult(value, math.exp(found.change), *ratio_interval(found.change, found.half_width(0.05)))


def _measure_limits(device: str, threads: int) -> Limits:
    if device not in ("cpu", "gpu"):
        raise UsageError(f"there is no probe for the device {device!r}")
    with saying_while(f"Measuring the limits of the {device.upper()}"):
        return measure_gpu_limits() if device == "gpu" else measure_host_limits(threads)


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for library in importlib.metadata.distributions():
        if library.name.lower().partition("-")[0].partition("_")[0] in _LIBRARIES:
            versions[library.name] = library.version
    return versions


def _is_installed_from_here() -> bool:
    """A wheel knows no commit, but it may have been built from the checkout that it is run in."""
    installed = _PACKAGE.parent
    sources = [path.relative_to(installed) for path in (installed / "kernels").rglob("*.py")]
    return all(path.is_file() and path.read_bytes() == (installed / path).read_bytes() for path in sources)
