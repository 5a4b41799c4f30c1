"""Runs a program in a fresh interpreter."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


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
