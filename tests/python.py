"""Fresh interpreters."""

import atexit
import functools
import importlib.metadata
import os
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).parent.parent
BUILD_FILES = ("setup.py", "object_cache.py")


def run_python(program, **environment):
    return subprocess.run(
        [sys.executable, "-c", program],
        env={**os.environ, **environment},
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=120,
    )


def output_of(program, **environment):
    result = run_python(program, **environment)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


@functools.cache
def bare_python():
    """One that has only asv_runner, as a small project's environment does. It starts three times as fast."""
    home = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, home)
    venv.create(home, symlinks=True)
    (packages,) = home.glob("lib/*/site-packages")
    runner = importlib.metadata.distribution("asv_runner")
    for name in {file.parts[0] for file in runner.files}:
        (packages / name).symlink_to(runner.locate_file(name))
    return home / "bin" / "python"
