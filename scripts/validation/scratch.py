"""A git repository with an asv suite, and the two tools that compare its commits."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import kernelwatch
from kernelwatch.report.documents import read_json

_ASV_ROW = re.compile(r"^\|\s*([-+~]?)\s*\|.*\|\s*(suite\.\S+\(.*\))", re.MULTILINE)
_ASV_MARKS = {"+": "slower", "-": "faster"}
_COPY = (
    "import shutil, sysconfig; "
    "shutil.copytree('package', sysconfig.get_path('purelib'), dirs_exist_ok=True, symlinks=True)"
)


class Scratch:
    """A commit is installed by copying its folder `package`, after the `build_commands`."""

    def __init__(self, folder: Path, *build_commands: str) -> None:
        self.root = folder / "project"
        self._environ = os.environ | {
            "HOME": str(folder),
            "PYTHONPATH": str(Path(kernelwatch.__file__).parents[1]),
            "KERNELS_NUM_THREADS": "2",
            "OPENBLAS_NUM_THREADS": "2",
        }
        self._environ.setdefault("KERNELS_OBJECT_CACHE", str(folder / "objects"))
        configuration = {
            "version": 1,
            "project": "workloads",
            "repo": ".",
            "branches": ["HEAD"],
            "environment_type": "virtualenv",
            "build_command": build_commands,
            "install_command": [f'python -c "{_COPY}"'],
            "uninstall_command": [],
            "build_cache_size": 100,
            "kernelwatch": {"explain": 0},
        }
        files = {"asv.conf.json": json.dumps(configuration), "benchmarks/__init__.py": ""}
        self.write({**files, ".gitignore": "/env\n/results\n*.json\n__pycache__\n"})
        self._run("git", "init", "--quiet")
        self._run(sys.executable, "-m", "asv", "machine", "--yes")

    def write(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def has(self, tag: str) -> bool:
        return bool(self._run("git", "tag", "--list", tag))

    def commit(self, tag: str, files: Mapping[str, str]) -> None:
        self.write(files)
        self._run("git", "add", "--all")
        identity = "-c", "user.name=Validation", "-c", "user.email=validation@example.invalid"
        self._run("git", *identity, "commit", "--quiet", "--allow-empty", "--message", tag)
        self._run("git", "tag", "--force", tag)

    def build(self, base: str, head: str) -> None:
        """So that no timed run pays for it."""
        self.kernelwatch(base, head, "-b", "^nothing")

    def kernelwatch(
        self, base: str, head: str, *options: str, module: str = "kernelwatch"
    ) -> list[dict[str, Any]]:
        command = "compare", base, head, "--fresh", "--json", "verdicts.json", *options
        self._run(sys.executable, "-m", module, *command, ok=(0, 1, 3))
        return json.loads((self.root / "verdicts.json").read_text())["cases"]

    def groups(self) -> list[dict[str, Any]]:
        """Of the last comparison."""
        return json.loads((self.root / "verdicts.json").read_text())["groups"]

    def other_costs(self) -> list[str]:
        """The last comparison's changes in memory, imports and first calls."""
        costs = read_json(self.root / "verdicts.json").other_costs
        return [f"{each.verdict} {each.kind} of {each.name}" for each in costs]

    def asv_continuous(self, base: str, head: str, pattern: str, threshold: float) -> dict[str, str]:
        """asv gets the same threshold: at its default of 10% it could find none of the small slowdowns."""
        options = "--factor", str(1 + threshold), "--no-only-changed", "-b", pattern
        output = self._run(sys.executable, "-m", "asv", "continuous", *options, base, head, ok=(0, 1))
        # asv also lists the cases that it did not run.
        rows = [(mark, name) for mark, name in _ASV_ROW.findall(output) if re.search(pattern, name)]
        if not rows:
            raise RuntimeError(f"asv printed no comparison:\n{output}")
        return {name: _ASV_MARKS.get(mark, "same") for mark, name in rows}

    def _run(self, *command: str, ok: tuple[int, ...] = (0,)) -> str:
        done = subprocess.run(
            command,
            cwd=self.root,
            env=self._environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        if done.returncode not in ok:
            raise RuntimeError(f"{' '.join(command)} exited {done.returncode}:\n{done.stdout}{done.stderr}")
        return done.stdout
