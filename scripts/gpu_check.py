"""Builds, tests, sanitizes and benchmarks the CUDA backend in under 8 minutes, and writes one report.

It needs neither a network nor git. Packages that the machine lacks are taken from the wheels folder.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path
from typing import NamedTuple

from .gpu_report import Outcome, render

ROOT = Path(__file__).parent.parent
WORK = ROOT / "build" / "gpu-check"
TOTAL_SECONDS = 460
_SECONDS_TO_WIND_UP = 10
_BROUGHT = ("asv", "asv-runner", "filelock", "google-crc32c", "hypothesis", "nanobind", "setuptools")

_PYTEST = [sys.executable, "-m", "pytest", "-q", "--tb=short", "-rfE", "tests/cuda", "tests/recurrent", "-k"]
_SMALL_CASES = "cuda-gpu and ((every_boundary and float32) or (every_tile and True) or keep_the_order)"
_OUR_KERNELS = ("add_contiguous", "sum_columns", "sum_planes", "total_partials", "_wave", "_items")
_BENCHMARKS = (
    r"^lstm\.LSTMTraining\.time_step\(('small', '\w+'|'\w+', 'fused'), 'cuda'",
    r"^lstm\.LSTMTrainingTF32\.time_step",
    r"^lstm\.LSTMInference\.time_forward\('small', \d+, 'cuda'",
    r"^data_gpu\.DeviceChain\.time_pass\('\w+', 50\)",
    r"^bias\.\w+\.time_(into_out|gradient)\(.*'cuda'",
)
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


def requirements() -> list[str]:
    """What a GPU machine is not expected to have, at the versions that pyproject.toml asks for."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = project["dependencies"] + project["optional-dependencies"]["dev"]
    return [line for line in listed if re.split(r"[^\w-]", line)[0] in _BROUGHT]


def plan(wheels: Path) -> list[Step]:
    python = sys.executable
    install = [python, "-m", "pip", "install", "--quiet", "--no-index", "--find-links", str(wheels)]
    install += ["--target", str(WORK / "packages"), *requirements()]
    sanitizer = ["compute-sanitizer", "--error-exitcode", "1", "--report-api-errors", "no"]
    sanitizer += [part for name in _OUR_KERNELS for part in ("--kernel-name", f"kns={name}")]
    bench = [python, "-m", "kernelwatch", "bench", "--peers", "--json", str(WORK / "bench.json")]
    bench += ["--seconds", "0.2", *(part for pattern in _BENCHMARKS for part in ("-b", pattern))]
    unpooled = {"KERNELS_TEST_WITHOUT_POOL": "1"}  # a pool would hide an overrun into its own memory
    return [
        *([Step("wheels", install, 40, is_needed=True)] if wheels.is_dir() else []),
        Step("build", [python, "setup.py", "--quiet", "build_ext", "--inplace"], 180, is_needed=True),
        Step("gpu", [python, "-c", _DESCRIBE_GPU], 30, is_needed=True),
        Step("tests", [*_PYTEST, "cuda-gpu"], 150),
        Step("memcheck", [*sanitizer, "--tool", "memcheck", *_PYTEST, _SMALL_CASES], 45, unpooled),
        Step("racecheck", [*sanitizer, "--tool", "racecheck", *_PYTEST, _SMALL_CASES], 60),
        Step("benchmarks", bench, TOTAL_SECONDS),
    ]


def run_steps(steps: list[Step], seconds: float, folder: Path) -> list[Outcome]:
    deadline, outcomes, blocked = time.monotonic() + seconds, [], False
    for step in steps:
        start = time.monotonic()
        allowed = min(step.seconds, deadline - start)
        if blocked or allowed <= 0:
            outcomes.append(Outcome(step.name, "not run", 0, ""))
            continue
        print(f"{step.name}: ", end="", flush=True)
        log = folder / f"{step.name}.log"
        status = _run(step, allowed, log)
        outcomes.append(Outcome(step.name, status, time.monotonic() - start, log.read_text(errors="replace")))
        print(status, flush=True)
        blocked = step.is_needed and status != "passed"
    return outcomes


def _run(step: Step, seconds: float, log: Path) -> str:
    # The benchmark workers ignore PYTHONPATH, and read asv's variable.
    paths = dict.fromkeys(["PYTHONPATH", "ASV_PYTHONPATH"], str(WORK / "packages"))
    environment = os.environ | paths | {"KERNELS_REQUIRE_GPU": "1", "COLUMNS": "160"} | step.environment
    with log.open("w") as output:
        if shutil.which(step.command[0]) is None:
            print(f"{step.command[0]} is not on the PATH", file=output)
            return "failed"
        process = subprocess.Popen(
            step.command, cwd=ROOT, env=environment, stdout=output, stderr=output, start_new_session=True
        )
        try:
            return "passed" if process.wait(seconds) == 0 else "failed"
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGINT)  # on which pytest and the benchmarks write what they have
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_WIND_UP)
            return "out of time"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def download(wheels: Path, python_version: str) -> int:
    command = [
        sys.executable,
        "-m",
        "pip",
        "download",
        "--quiet",
        "--only-binary=:all:",
        "--dest",
        str(wheels),
    ]
    return subprocess.call([*command, "--python-version", python_version, *requirements()])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wheels", type=Path, default=ROOT / "wheels", metavar="FOLDER")
    parser.add_argument("--report", type=Path, default=WORK / "report.md", metavar="FILE")
    parser.add_argument("--download-for", metavar="3.12", help="only fill the wheels folder, for that Python")
    args = parser.parse_args()
    if args.download_for:
        return download(args.wheels, args.download_for)
    shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(parents=True)
    args.report.parent.mkdir(parents=True, exist_ok=True)
    outcomes = run_steps(plan(args.wheels.absolute()), TOTAL_SECONDS, WORK)
    results = WORK / "bench.json"
    args.report.write_text(render(outcomes, json.loads(results.read_text()) if results.exists() else None))
    print(f"The report is {args.report}")
    return 0 if all(outcome.status == "passed" for outcome in outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
