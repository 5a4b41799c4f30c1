"""A git repository with three tagged commits, and the two tools that compare them."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy

import kernels
import kernelwatch

HERE = Path(__file__).parent
THRESHOLD = 0.02
_INSTALLED = ["workloads.py", "libraries.pth"]
_INSTALL = f"import shutil, sysconfig; [shutil.copy(f, sysconfig.get_path('purelib')) for f in {_INSTALLED}]"
_CONFIGURATION = {
    "version": 1,
    "project": "workloads",
    "repo": ".",
    "branches": ["HEAD"],
    "environment_type": "virtualenv",
    "build_command": [],
    "install_command": [f'python -c "{_INSTALL}"'],
    "uninstall_command": [],
}
_ASV_ROW = re.compile(r"^\|\s*([-+~]?)\s*\|.*\|\s*(suite\.Planted\S+ \d+\))", re.MULTILINE)
_ASV_MARKS = {"+": "slower", "-": "faster"}


class Scratch:
    def __init__(self, folder: Path) -> None:
        self._root = folder / "project"
        libraries = folder / "libraries"
        self._environ = os.environ | {
            "HOME": str(folder),
            "PYTHONPATH": str(Path(kernelwatch.__file__).parents[1]),
            "KERNELS_NUM_THREADS": "2",
            "OPENBLAS_NUM_THREADS": "2",
        }
        ready = folder / "ready"
        if not ready.exists():
            libraries.mkdir(parents=True, exist_ok=True)
            for package in numpy, kernels:
                source = Path(package.__path__[0])
                for path in filter(Path.exists, [source, source.with_suffix(".libs")]):
                    (libraries / path.name).unlink(missing_ok=True)
                    (libraries / path.name).symlink_to(path)
            self._create(libraries)
            ready.touch()

    def _create(self, libraries: Path) -> None:
        (self._root / "benchmarks").mkdir(parents=True, exist_ok=True)
        (self._root / "benchmarks/__init__.py").touch()
        shutil.copy(HERE / "suite.py", self._root / "benchmarks")
        (self._root / "asv.conf.json").write_text(json.dumps(_CONFIGURATION))
        # asv's own runner takes ASV_PYTHONPATH off the path again.
        (self._root / "libraries.pth").write_text(str(libraries))
        source = (HERE / "workloads.py").read_text()
        slowed = source.replace("SLOWED = False", "SLOWED = True")
        self._run("git", "init", "--quiet")
        for tag, text in {"base": source, "unchanged": source, "slowed": slowed}.items():
            (self._root / "workloads.py").write_text(text)
            self._run("git", "add", *_INSTALLED, "benchmarks/*.py", "asv.conf.json")
            identity = "-c", "user.name=Validation", "-c", "user.email=validation@example.invalid"
            self._run("git", *identity, "commit", "--quiet", "--allow-empty", "--message", tag)
            self._run("git", "tag", "--force", tag)
        self._run(sys.executable, "-m", "asv", "machine", "--yes")
        for head in "unchanged", "slowed":  # builds, so that no trial pays for it
            self.kernelwatch(head, "short_call', 3", budget=0.01)

    def kernelwatch(self, head: str, pattern: str, budget: float | None = None) -> dict[str, str]:
        options = ["--fresh", "--json", "verdicts.json", *(["--budget", str(budget)] if budget else [])]
        self._run(
            sys.executable, "-m", "kernelwatch", "compare", "base", head, "-b", pattern, *options, ok=(0, 1)
        )
        cases = json.loads((self._root / "verdicts.json").read_text())["cases"]
        return {case["name"]: case["verdict"] for case in cases}

    def asv_continuous(self, head: str, pattern: str) -> dict[str, str]:
        """asv gets the same threshold: at its default of 10% it could find none of the small slowdowns."""
        options = "--factor", str(1 + THRESHOLD), "--no-only-changed", "-b", pattern
        output = self._run(sys.executable, "-m", "asv", "continuous", *options, "base", head, ok=(0, 1))
        # asv also lists the cases that it did not run.
        rows = [(mark, name) for mark, name in _ASV_ROW.findall(output) if re.search(pattern, name)]
        verdicts = {name: _ASV_MARKS.get(mark, "same") for mark, name in rows}
        if not verdicts:
            raise RuntimeError(f"asv printed no comparison:\n{output}")
        return verdicts

    def _run(self, *command: str, ok: tuple[int, ...] = (0,)) -> str:
        done = subprocess.run(
            command,
            cwd=self._root,
            env=self._environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode not in ok:
            raise RuntimeError(f"{' '.join(command)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout
