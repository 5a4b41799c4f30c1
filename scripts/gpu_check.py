"""Builds, tests, sanitizes and benchmarks the CUDA backend in under 8 minutes, and writes one report.

It needs neither a network nor git. What a GPU machine is not expected to have comes from the wheels folder.
"""

import argparse
import contextlib
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from .gpu_report import Outcome, render

ROOT = Path(__file__).parent.parent
WORK = ROOT / "build" / "gpu-check"
TOTAL_SECONDS = 460
_SECONDS_TO_WIND_UP = 10
_LINES_SHOWN = 5  # of the log of a step that stops the rest
_NOT_BROUGHT = ("numpy", "scipy", "plotly")  # the first two come with the machine; only the site uses Plotly
_BROUGHT_TO_TEST = ("hypothesis", "nanobind", "pytest", "pytest-xdist", "setuptools")

_PYTEST = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-rfE", "tests/cuda", "tests/recurrent", "-k"]
_SMALL_CASES = "cuda-gpu and ((every_boundary and float32) or (every_tile and True) or split or the_order)"
_OUR_KERNELS = ("add_contiguous", "sum_", "total_partials", "run_waves", "transpose", "_items")
BENCHMARKS = {
    "lstm": (
        r"^lstm\.LSTMTraining\.time_step\(('small', '\w+'|'\w+', 'fused'), 'cuda'",
        r"^lstm\.LSTMTrainingTF32\.time_step",
        r"^lstm\.LSTMInference\.time_forward\('small', \d+, 'cuda'",
    ),
    "bias": (r"^bias\.\w+\.time_(into_out|gradient)\(.*'cuda'",),
    "pipelines": (r"^data_gpu\.DeviceChain\.time_pass\('\w+', 50\)",),
}
_REHEARSED_CASE = r"^bias\.CornerGrad\.time_gradient\('tiny'"  # on the CPU, so that something is measured
_DESCRIBE_GPU = """
from kernels._runtime import cuda
cuda.require().show_config()
"""


class Step(NamedTuple):
    name: str
    command: list[str]
    seconds: float
    environment: dict[str, str] = {}
    is_needed: bool = False  # by all the later ones
    is_a_check: bool = False  # which times nothing, and so runs beside the other checks


def requirements() -> list[str]:
    """What a GPU machine is not expected to have, at the versions that pyproject.toml asks for."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    brought = [line for line in project["dependencies"] if _package(line) not in _NOT_BROUGHT]
    return brought + [
        line for line in project["optional-dependencies"]["dev"] if _package(line) in _BROUGHT_TO_TEST
    ]


def _package(requirement: str) -> str:
    return re.split(r"[^\w-]", requirement)[0]


def plan(wheels: Path, *, rehearses: bool = False, stores: bool = False) -> list[Step]:
    """The most telling steps come first, since time may run out. A rehearsal skips what needs a GPU."""
    python = sys.executable
    install = [
        python,
        "-m",
        "pip",
        "--isolated",
        "install",
        "--quiet",
        "--no-index",
        "--find-links",
        str(wheels),
    ]
    install += ["--target", str(WORK / "packages"), *requirements()]
    on_gpu = {} if rehearses else {"KERNELS_REQUIRE_GPU": "1"}

    def sanitized(tool: str, seconds: float, **environment: str) -> Step:
        sanitizer = [
            "compute-sanitizer",
            "--tool",
            tool,
            "--error-exitcode",
            "1",
            "--report-api-errors",
            "no",
        ]
        sanitizer += [part for name in _OUR_KERNELS for part in ("--kernel-name", f"kns={name}")]
        command = [*([] if rehearses else sanitizer), *_PYTEST, _SMALL_CASES]
        return Step(tool, command, seconds, on_gpu | environment, is_a_check=True)

    def timed(name: str, seconds: float) -> Step:
        patterns = (*BENCHMARKS[name], _REHEARSED_CASE) if rehearses else BENCHMARKS[name]
        bench = [python, "-m", "kernelwatch", "bench", "--peers", "--json", str(WORK / f"{name}.json")]
        bench += ["--seconds", "0.2", *(part for pattern in patterns for part in ("-b", pattern))]
        return Step(name, bench + ["--store"] * stores, seconds)

    return [
        Step("wheels", install, 60, is_needed=True),
        Step("build", [python, "setup.py", "--quiet", "build_ext", "--inplace"], 240, is_needed=True),
        Step("gpu", [python, "-c", "import cupy" if rehearses else _DESCRIBE_GPU], 30, is_needed=True),
        Step("tests", [*_PYTEST, "cuda-gpu", "--numprocesses", "6"], 120, on_gpu, is_a_check=True),
        sanitized("memcheck", 120, KERNELS_TEST_WITHOUT_POOL="1"),  # a pool would hide an overrun into itself
        sanitized("racecheck", 120),
        timed("lstm", 150),
        timed("bias", 90),
        timed("pipelines", 45),
    ]


def only(names: list[str], steps: list[Step]) -> list[Step]:
    """Those steps and the ones that they need. Each may take all the time that is left."""
    last = max(index for index, step in enumerate(steps) if step.name in names)
    chosen = [step for step in steps[: last + 1] if step.is_needed or step.name in names]
    return [step._replace(seconds=TOTAL_SECONDS) for step in chosen]


def run_steps(steps: list[Step], seconds: float, folder: Path) -> list[Outcome]:
    deadline, outcomes, running = time.monotonic() + seconds, list[Outcome](), set[subprocess.Popen]()

    def run(step: Step) -> Outcome:
        start = time.monotonic()
        allowed = min(step.seconds, deadline - start)
        if allowed <= 0:
            return Outcome(step.name, "not run", 0, "")
        log = folder / f"{step.name}.log"
        status = _run(step, allowed, log, running)
        print(f"{step.name}: {status}", flush=True)
        return Outcome(step.name, status, time.monotonic() - start, log.read_text(errors="replace"))

    for _, together in itertools.groupby(steps, lambda step: step.is_a_check or step.name):
        with ThreadPoolExecutor() as pool:
            try:
                outcomes += pool.map(run, together)
            finally:  # Ctrl-C reaches only this thread
                for process in running.copy():
                    _kill(process)
        if steps[len(outcomes) - 1].is_needed and outcomes[-1].status != "passed":
            print(*outcomes[-1].log.splitlines()[-_LINES_SHOWN:], sep="\n", flush=True)
            break
    return outcomes + [Outcome(step.name, "not run", 0, "") for step in steps[len(outcomes) :]]


def _run(step: Step, seconds: float, log: Path, running: set[subprocess.Popen]) -> str:
    # The benchmark workers ignore PYTHONPATH, and read asv's variable.
    paths = dict.fromkeys(["PYTHONPATH", "ASV_PYTHONPATH"], str(WORK / "packages"))
    environment = os.environ | paths | {"COLUMNS": "160"} | step.environment
    with log.open("w") as output:
        if shutil.which(step.command[0]) is None:
            print(f"{step.command[0]} is not on the PATH", file=output)
            return "failed"
        process = subprocess.Popen(
            step.command, cwd=ROOT, env=environment, stdout=output, stderr=output, start_new_session=True
        )
        running.add(process)
        try:
            return "passed" if process.wait(seconds) == 0 else "failed"
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT)  # on which pytest and the benchmarks write what they have
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_WIND_UP)
            return "out of time"
        finally:
            running.remove(process)
            _kill(process)
            process.wait()


def _kill(process: subprocess.Popen) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def download(wheels: Path, python_version: str) -> int:
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--only-binary=:all:"]
    return subprocess.call(
        [*command, "--dest", str(wheels), "--python-version", python_version, *requirements()]
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wheels", type=Path, default=ROOT / "wheels", metavar="FOLDER")
    parser.add_argument("--report", type=Path, default=WORK / "report.md", metavar="FILE")
    parser.add_argument("--download-for", metavar="3.12", help="only fill the wheels folder, for that Python")
    parser.add_argument(
        "--only",
        action="append",
        choices=(names := [step.name for step in plan(Path())]),
        metavar="STEP",
        help=f"run just this step and those that it needs; may be repeated. The steps: {', '.join(names)}",
    )
    parser.add_argument("--rehearse", action="store_true", help="try all that works without a GPU")
    parser.add_argument("--store", action="store_true", help="keep the timings in results/; needs git")
    args = parser.parse_args()
    if args.download_for:
        return download(args.wheels, args.download_for)
    if not any(args.wheels.glob("*.whl")):
        parser.error(
            f"{args.wheels} has no wheels: run `make gpu-wheels` where there is a network, and copy it here"
        )
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True)
    args.report.parent.mkdir(parents=True, exist_ok=True)
    steps = plan(args.wheels.absolute(), rehearses=args.rehearse, stores=args.store)
    outcomes = run_steps(only(args.only, steps) if args.only else steps, TOTAL_SECONDS, WORK)
    results = [WORK / f"{name}.json" for name in BENCHMARKS]
    runs = [json.loads(path.read_text()) for path in results if path.exists()]
    args.report.write_text(render(outcomes, runs, is_rehearsal=args.rehearse))
    print(f"The report is {args.report}")
    return 0 if all(outcome.status == "passed" for outcome in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
