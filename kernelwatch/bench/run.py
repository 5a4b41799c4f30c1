"""One `kernelwatch bench` run, from finding the cases to their results."""

import importlib.metadata
import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

from rich.console import Console
from rich.markup import escape
from rich.progress import MofNCompleteColumn, Progress

from ..errors import UsageError
from ..limits import Limits, did_no_work
from ..measure import Case, Failed, Target, select
from ..terminal import printable
from .contest import Contest
from .gpu_probes import measure_gpu_limits
from .probes import measure_host_limits
from .results import BenchRun, CaseResult

_PACKAGE = Path(__file__).parent.parent
_THREAD_VARIABLES = ("KERNELS_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_LIBRARIES = ("kernelwatch", "numpy", "torch", "tensorflow", "tensorboardx", "cupy")


def installed_target(suite: Path | None, threads: int) -> Target:
    """This installation's build under `suite`, by default the one that came with it."""
    in_wheel = (_PACKAGE / "suite").is_dir()
    suite = suite or (_PACKAGE / "suite" if in_wheel else _PACKAGE.parent / "benchmarks")
    if not (suite / "__init__.py").is_file():
        raise UsageError(f"{suite} is not an asv suite: it has no __init__.py")
    environment = dict.fromkeys(_THREAD_VARIABLES, str(threads))
    return Target(suite, install=None if in_wheel else _PACKAGE.parent, env=environment)


def new_run(machine: dict[str, str], threads: int) -> BenchRun:
    versions = {"python": platform.python_version()}
    for library in importlib.metadata.distributions():
        if library.name.lower().partition("-")[0].partition("_")[0] in _LIBRARIES:
            versions[library.name] = library.version
    date = datetime.now(UTC).isoformat(timespec="seconds")
    return BenchRun(date, machine, threads, versions, limits={}, cases=[])


def measure(run: BenchRun, contest: Contest, patterns: Sequence[str] | None, console: Console) -> None:
    """Add each case to `run` as it finishes, so that an interruption keeps what was measured."""
    cases = _find_cases(run, contest.target, patterns)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    # It is drawn between cases only: a thread that redraws it would share the cores being timed.
    with Progress(*columns, console=console, transient=True, auto_refresh=False) as progress:
        task = progress.add_task("", total=len(cases))
        for case in cases:
            progress.update(task, description=escape(printable(case.name)), refresh=True)
            result = contest.run(case)
            run.cases.append(result)
            if result.seconds and result.work:
                device = result.work.get("device", "cpu")
                if device not in run.limits:
                    progress.update(task, description="Measuring this machine's limits", refresh=True)
                    run.limits[device] = _measure_limits(device, run.threads)
                if did_no_work(result.work, result.seconds, run.limits[device]):
                    result.fail("did no work: its rate is far beyond this machine's limits")
            progress.advance(task)


def _find_cases(run: BenchRun, target: Target, patterns: Sequence[str] | None) -> list[Case]:
    try:
        suite = target.discover()
    except Failed as error:
        raise UsageError(f"the suite in {target.suite} cannot be read: {error}") from None
    run.cases += [CaseResult(name, "", "", None, "failed", reason) for name, reason in suite.errors.items()]
    cases = select(suite.cases, patterns)
    if not cases and not suite.errors:
        example = f"; one is called {suite.cases[0].name}" if suite.cases else ""
        raise UsageError(f"no case matches {' or '.join(patterns or ['anything'])}{example}")
    return cases


def _measure_limits(device: str, threads: int) -> Limits:
    if device == "gpu":
        return measure_gpu_limits()
    if device != "cpu":
        raise UsageError(f"there is no probe for the device {device!r}")
    return measure_host_limits(threads)
