"""Suites and builds written on the spot, run without git or an environment."""

import os
import subprocess
import textwrap
import time

from kernelwatch.digests import digest_of, digest_of_path
from kernelwatch.jobs.measuring import find_cases, measure
from kernelwatch.jobs.options import Options
from kernelwatch.measure.changes.differences import Differences
from kernelwatch.measure.finding.selection import Selection
from kernelwatch.measure.rounds.processes import Processes
from kernelwatch.measure.schedule.goals import Values
from kernelwatch.measure.schedule.loop import Budget
from kernelwatch.measure.schedule.verdicts import Verdicts
from kernelwatch.model import BASE, HEAD, Contender, Installation, Suite
from kernelwatch.verdict import Comparison, judge_all

from ..python import bare_python

# A made-up clock, so that times are exact on a busy machine.
CLOCK = """
now = 0.0

def timer():
    return now

def spend(seconds):
    global now
    now += seconds
"""


def write_files(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())


def write_suite(folder, **modules):
    write_files(
        folder / "benchmarks", {f"{name}.py": text for name, text in {"__init__": "", **modules}.items()}
    )
    return Suite(folder / "benchmarks", folder)


def build(folder, name, files):
    """`files` are {path: text}, or the source of one module, `library`. A module `clock` comes with them."""
    files = {"clock.py": CLOCK, **({"library.py": files} if isinstance(files, str) else files)}
    home = folder / name
    write_files(home / "site", files)
    digests = {f"site/{path}": digest_of_path(home / "site" / path) for path in files}
    environ = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    installation = Installation(
        home, digests, ("site",), "", digest_of(digests), frozenset(digests), finished=time.time()
    )
    return Contender(name, bare_python(), environ, installation, home / "site")


def run(suite, contenders, goal, *patterns, budget=None, jobs=1, cpus=None, differences=None):
    """The cases' states, by name."""
    options = Options(Selection(patterns), jobs=jobs, cpus=cpus)
    with Processes() as processes:
        states = find_cases(processes, suite, contenders, options, differences=differences)
        states, _ = measure("", processes, suite, contenders, states, goal, options, budget, differences)
    return {state.name: state for state in states}


def measure_once(suite, contender, *patterns):
    return run(suite, [contender], Values(rounds=1, seconds=0), *patterns)


def compare(suite, base, head, *patterns, budget=60, threshold=0.02, jobs=1):
    """`base` and `head` are each a build's files."""
    contenders = [build(suite.root, BASE, base), build(suite.root, HEAD, head)]
    differences = Differences(*(each.installation for each in contenders))
    goal = Verdicts(threshold, is_patient=False)
    states = run(
        suite, contenders, goal, *patterns, budget=Budget(budget), jobs=jobs, differences=differences
    )
    return Comparison(BASE, HEAD, "", judge_all([each.measurement for each in states.values()], threshold))


def by_name(comparison):
    """By the end of each case's name: its parameter if it has one, or else its function."""
    return {
        found.name.split("'")[1] if "'" in found.name else found.name.rpartition(".")[2]: found
        for found in comparison.judgements
    }


def verdicts(comparison):
    return {name: found.verdict for name, found in by_name(comparison).items()}


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout
    return state.strip()[:1] not in ("", "Z")


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return found
