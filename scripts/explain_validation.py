"""Plants 20 slowdowns in the kernels, half in Python, and counts how often `explain` names each first.

    python -m scripts.explain_validation [--folder DIR] [NUMBER ...]

One patched build holds them all, and `--head-env` switches one on. Each is sized to slow a case of the suite
by 10 to 40%. A folder that is given keeps the build and the outcomes, so a run can be made in parts.
"""

import argparse
import ast
import itertools
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy

REPOSITORY = Path(__file__).parents[1]
REVISION = "a840604"  # the one whose functions and cases are named below
SLOWDOWN, LEAST_SLOWDOWN, MOST_SLOWDOWN, TARGET = 0.18, 0.10, 0.40, 18


class Plant(NamedTuple):
    file: str  # under kernels/
    function: str
    kind: str
    case: str


OPTIMIZER, RUN = "graph.Optimizer.time_optimize(100)", "graph.CachedRun.time_run"
ADD = "bias.BiasAdd.time_into_out('32x32x32x128', 'native')"
GRADIENT = "bias.BiasAddGrad.time_gradient('32x32x32x128', 'native')"
ENCODE, BATCHES = "summary.ScalarSummary.time_encode", "data.Batches.time_pass"
LSTM = "lstm.LSTMInference.time_forward"
PLANTS = [
    Plant("rewrite.py", "rewrite", "loop", OPTIMIZER),
    Plant("rewrite.py", "dependency_order", "builtin", OPTIMIZER),
    Plant("graph/passes.py", "_needed", "sleep", OPTIMIZER),
    Plant("graph/session.py", "Session.run", "loop", f"{RUN}(100)"),
    Plant("graph/session.py", "_feed", "builtin", f"{RUN}(100)"),
    Plant("summary/writer.py", "EventWriter.add_scalar", "builtin", "summary.EventFile.time_write(2000)"),
    Plant("summary/encode.py", "scalar_summary", "loop", f"{ENCODE}('Base')"),
    Plant("bias/__init__.py", "bias_add", "loop", ADD),
    Plant("_rnn/layers.py", "Layers._run", "comprehension", f"{LSTM}('small', 1, 'native')"),
    Plant("data/run/fused.py", "FusedStage._go_on", "loop", f"{BATCHES}('integers')"),
    Plant("bias/add_simd.cpp", "Add::add", "loop", ADD),
    Plant("bias/add.cpp", "bias_add", "libm", ADD),
    Plant("bias/gradient_simd.cpp", "Gradient::add_columns", "helpers_only", GRADIENT),
    Plant("bias/gradient.cpp", "bias_add_grad", "sleep", GRADIENT),
    Plant("summary/encoder_simd.cpp", "measure", "memset", f"{ENCODE}('LargeShape')"),
    Plant("summary/encoder_simd.cpp", "round_values", "loop", f"{ENCODE}('LargeShape')"),
    Plant("_runtime/gemm/tile.h", "multiply_tiles", "loop", f"{LSTM}('small', 64, 'native')"),
    Plant("lstm/cell_simd.cpp", "forward", "libm", f"{LSTM}('small', 64, 'native')"),
    Plant("data/backends/native/machine.cpp", "Machine::run_tile", "loop", f"{BATCHES}('integers')"),
    Plant("data/backends/native/block_run.cpp", "BlockRun::finish", "memset", f"{BATCHES}('images')"),
]

_PYTHON = {
    "loop": "for _step in range({size}): _step * _step",
    "builtin": "sum(range({size}))",
    "comprehension": "[_step * _step for _step in range({size})]",
    "sleep": "__import__('time').sleep({size} * 1e-6)",
}
_LOOP = 'for (long step = 0, last = {size}; step < last; ++step) asm volatile("");'
_NATIVE = {
    "loop": _LOOP,
    "helpers_only": f"if (gettid() != getpid()) {_LOOP}",
    "libm": "for (long step = 0; step < {size}; ++step) {{ volatile double x = step; x = std::sin(x); }}",
    "memset": "for (long step = 0; step < {size}; ++step) {{ char page[4096]; volatile size_t bytes = 4096;"
    ' std::memset(page, 1, bytes); asm volatile("" :: "r"(page) : "memory"); }}',
    "sleep": "usleep({size});",
}
_HEADERS = "".join(f"#include <{name}>\n" for name in ("unistd.h", "cmath", "cstdlib", "cstring"))
_TIMING = """
import importlib, sys, timeit
module, owner, method, arguments = {!r}, {!r}, {!r}, {}
case = getattr(importlib.import_module("benchmarks." + module), owner)()
case.setup(*arguments)
call = lambda: getattr(case, method)(*arguments)
number = max(1, int(0.002 / min(timeit.repeat(call, number=1, repeat=2))))
seconds = []
while sum(seconds) < 0.2 or len(seconds) < 3:
    seconds.append(timeit.timeit(call, number=number))
print(min(seconds) / number)
"""


def with_python_plant(source: str, plant: Plant, variable: str) -> str:
    scope: Any = ast.parse(source)
    for name in plant.function.split("."):
        scope = [node for node in scope.body if getattr(node, "name", "") == name][-1]
    first, lines = scope.body[bool(ast.get_docstring(scope))], source.splitlines(keepends=True)
    lines.insert(first.lineno - 1, f"{' ' * first.col_offset}if {variable}:\n")
    lines.insert(first.lineno, f"{' ' * first.col_offset}    {_PYTHON[plant.kind].format(size=variable)}\n")
    return "".join(lines) + f"{variable} = int(__import__('os').environ.get('{variable}', 0))\n"


def with_native_plant(source: str, plant: Plant, variable: str) -> str:
    name = plant.function.rpartition("::")[2]
    found = re.search(rf"^[^(\n]*\w [\w:]*\b{name}\([^;{{]*\{{", source, re.MULTILINE)
    assert found, f"{plant.file} has no {name}"
    size = f'static const long {variable} = getenv("{variable}") ? atol(getenv("{variable}")) : 0;\n'
    work = f" if ({variable}) {{ {_NATIVE[plant.kind].format(size=variable)} }}"
    before, after = (
        source[: found.start()],
        source[found.start() : found.end()] + work + source[found.end() :],
    )
    return f"#ifndef HAS_{variable}\n#define HAS_{variable}\n{_HEADERS}{size}#endif\n{before}{after}"


class PlantedProject:
    """An asv project whose one commit installs a path to the patched kernels."""

    def __init__(self, folder: Path) -> None:
        self._root, self._libraries = folder / "project", folder / "libraries"
        self._environ = os.environ | {"KERNELS_NUM_THREADS": "2", "OPENBLAS_NUM_THREADS": "1"}
        if not (folder / "ready").exists():
            self._build(folder / "source")
            self._create(folder / "source")
            (folder / "ready").touch()

    def _build(self, source: Path) -> None:
        source.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", REVISION], cwd=REPOSITORY)
        subprocess.run(["tar", "-x", "-C", source], input=archive, check=True)
        for number, plant in enumerate(PLANTS, 1):
            path = source / "kernels" / plant.file
            patch = with_python_plant if path.suffix == ".py" else with_native_plant
            path.write_text(patch(path.read_text(), plant, f"PLANT_{number}"))
        subprocess.run([sys.executable, "setup.py", "-q", "build_ext", "--inplace"], cwd=source, check=True)

    def _create(self, source: Path) -> None:
        self._libraries.mkdir()
        packages = Path(numpy.__path__[0]).parent
        for path in [source / "kernels", *packages.glob("numpy*"), *packages.glob("google_crc32c*")]:
            (self._libraries / path.name).symlink_to(path)
        self._root.mkdir()
        (source / "benchmarks").rename(self._root / "benchmarks")
        (self._root / "libraries.pth").write_text(str(self._libraries))
        install = "import shutil, sysconfig; shutil.copy('libraries.pth', sysconfig.get_path('purelib'))"
        settings = {"version": 1, "project": "planted", "repo": ".", "branches": ["HEAD"]}
        settings |= {"environment_type": "virtualenv", "build_command": [], "uninstall_command": []}
        settings |= {"install_command": [f'python -c "{install}"'], "build_cache_size": 50}
        (self._root / "asv.conf.json").write_text(json.dumps(settings))
        self._run("git", "init", "--quiet")
        self._run("git", "add", ".")
        self._run(
            "git", "-c", "user.name=-", "-c", "user.email=-@example.invalid", "commit", "-qm", "Planted"
        )

    def size_for(self, plant: Plant, variable: str) -> int:
        """From a size that quadruples the time, where the noise of two short timings matters little."""
        name, _, arguments = plant.case.partition("(")
        code = _TIMING.format(*name.split("."), f"({arguments[:-1]},)")

        def seconds(size: int) -> float:
            variables = {variable: str(size), "PYTHONPATH": str(self._libraries)}
            return float(self._run(sys.executable, "-c", code, **variables))

        plain, size = min(seconds(0), seconds(0)), 30
        while (added := seconds(size) / plain - 1) < 3:
            if size > 10**8:
                raise SystemExit(f"{plant.case} never calls {plant.function}")
            size *= 20 if added < 0.5 else 4
        return max(1, round(size * SLOWDOWN / added))

    def explain(self, case: str, variable: str, size: int) -> dict[str, Any]:
        """Within the time that `compare` gives to a regression."""
        sides = "--base-env", f"{variable}={0:09}", "--head-env", f"{variable}={size:09}"
        options = (
            "-b",
            f"^{re.escape(case)}",
            "--budget",
            "13",
            "--json",
            "found.json",
            "--html",
            "found.html",
        )
        self._run(sys.executable, "-m", "kernelwatch", "explain", "HEAD", "HEAD", *sides, *options)
        return json.loads((self._root / "found.json").read_text())

    def _run(self, *command: str, **variables: str) -> str:
        environ = self._environ | {"PYTHONPATH": str(REPOSITORY)} | variables
        done = subprocess.run(command, cwd=self._root, env=environ, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(done.stdout + done.stderr)
        return done.stdout


def try_plant(project: PlantedProject, number: int) -> dict[str, Any]:
    """One that came out too small or too large is resized and tried again, whatever was found."""
    plant, variable = PLANTS[number - 1], f"PLANT_{number}"
    size = project.size_for(plant, variable)
    for attempt in itertools.count(1):
        start = time.monotonic()
        found = project.explain(plant.case, variable, size)
        slowdown = found["head_seconds"] / found["base_seconds"] - 1
        if LEAST_SLOWDOWN <= slowdown <= MOST_SLOWDOWN or attempt == 3:
            break
        size = 1 + round(size * SLOWDOWN / max(slowdown, SLOWDOWN / 3))
    names = [function["name"] for function in found["functions"]]
    expected = plant.function + " (waiting)" * (plant.kind == "sleep")
    is_right = bool(names) and f"::{names[0]}".endswith(f"::{expected}")
    return {"slowdown": slowdown, "names": names, "is_right": is_right, "seconds": time.monotonic() - start}


def validate(folder: Path, numbers: list[int]) -> int:
    project, outcomes = PlantedProject(folder), []
    for number, plant in enumerate(PLANTS, 1):
        path = folder / f"outcome-{number}.json"
        if number in numbers or not (numbers or path.exists()):
            path.write_text(json.dumps(try_plant(project, number)))
        if path.exists():
            outcomes.append(outcome := json.loads(path.read_text()))
            listed = ", ".join(outcome["names"])
            print(
                f"{number:2} {'right' if outcome['is_right'] else 'WRONG'} {outcome['slowdown']:+4.0%}",
                f"{outcome['seconds']:3.0f} s  {plant.kind} in {plant.function}: {listed}",
                flush=True,
            )
    right = sum(outcome["is_right"] for outcome in outcomes)
    print(
        f"{right} of {len(outcomes)} have the right function first; the target is {TARGET} of {len(PLANTS)}."
    )
    return int(len(outcomes) - right > len(PLANTS) - TARGET)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--folder", type=Path, help="keeps the build and the outcomes")
    parser.add_argument(
        "numbers", type=int, nargs="*", help="the slowdowns to try (default: all not yet tried)"
    )
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return validate((args.folder or Path(scratch)).resolve(), args.numbers)


if __name__ == "__main__":
    sys.exit(main())
