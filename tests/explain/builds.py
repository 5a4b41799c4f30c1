"""Two builds that are plain folders, profiled without git or asv's environments."""

import functools
import os
import subprocess
from pathlib import Path

from kernelwatch.jobs.measuring import find_cases
from kernelwatch.jobs.options import Options
from kernelwatch.measure.changes.differences import Differences
from kernelwatch.measure.profiles.goal import Profiles
from kernelwatch.measure.rounds.lanes import RealLanes
from kernelwatch.measure.rounds.processes import Processes
from kernelwatch.measure.schedule.loop import Budget, Loop
from kernelwatch.measure.schedule.state import CaseState, Seen
from kernelwatch.model import SIDES, Contender, Installation, Measurement, Suite

from ..python import bare_python


def compile_library(source, target):
    subprocess.run(["c++", "-O1", "-shared", "-fPIC", "-pthread", source, "-o", target], check=True)


def _contenders(root, python=None):
    files = {path.name: "" for path in (root / "base").iterdir() if path.is_file()}
    return [
        Contender(
            side,
            Path(python or bare_python()),
            {**os.environ, "SIDE": side},
            Installation(root / side, files, (), "", "", frozenset(files)),
            root / side,
        )
        for side in SIDES
    ]


@functools.cache
def _cases(folder, root):
    with Processes() as processes:
        states = find_cases(processes, Suite(folder, root), _contenders(root)[:1], Options())
    return {state.name: state.case for state in states}


def profile(root, case, fewest_rounds=3, python=None):
    """`root` holds base/, head/ and benchmarks/. Each side finds its name in $SIDE."""
    suite = Suite(root / "benchmarks", root)
    contenders = _contenders(root, python)
    found = _cases(suite.folder, root)[f"suite.{case}"]
    state = CaseState(Measurement(found.name), dict.fromkeys(SIDES, found), seen=Seen())
    goal = Profiles(suite, Differences(*(each.installation for each in contenders)), fewest_rounds)
    with Processes() as processes, RealLanes(processes, suite, contenders, afterwards=goal.collect) as lanes:
        loop = Loop([state], goal, Budget(60), lanes)
        loop.run()
    (state,) = loop.states.values()
    assert not state.measurement.problems, state.output
    return goal.explanation(state, *SIDES)
