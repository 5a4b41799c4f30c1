"""Suites written on the spot, and helpers to watch their processes."""

import subprocess
import textwrap
import time

from kernelwatch.measure import Target


def write_suite(folder, **modules):
    suite = folder / "benchmarks"
    suite.mkdir(parents=True)
    for name, source in {"__init__": "", **modules}.items():
        (suite / f"{name}.py").write_text(textwrap.dedent(source))
    return suite


def target_with_library(suite, name, source):
    """A target whose build is one module, `library`."""
    install = suite.parent / name
    install.mkdir()
    (install / "library.py").write_text(textwrap.dedent(source))
    return Target(suite, install=install)


def state_of(pid):
    return subprocess.run(
        ["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True
    ).stdout.strip()[:1]


def is_running(pid):
    return state_of(pid) not in ("", "Z")


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
