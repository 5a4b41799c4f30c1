"""Two builds that are plain folders, profiled without git or asv's environments."""

import functools
import os
import subprocess
import textwrap
from pathlib import Path

from kernelwatch.jobs.measuring import find_trials
from kernelwatch.jobs.options import Options
from kernelwatch.measure.campaign import Campaign, Resources
from kernelwatch.measure.processes import Processes
from kernelwatch.measure.profiles.goal import Profiles
from kernelwatch.measure.trial import Trial
from kernelwatch.model import SIDES, Contender, Installation, Measurement, Suite

from ..python import bare_python


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text))
    return path


def compile_library(source, target):
    subprocess.run(["c++", "-O1", "-shared", "-fPIC", "-pthread", source, "-o", target], check=True)


def _contenders(root, python=None):
    return [
        Contender(
            side,
            Path(python or bare_python()),
            {**os.environ, "SIDE": side},
            Installation(root / side, {}, (), "", ""),
            root / side,
        )
        for side in SIDES
    ]


@functools.cache
def _cases(folder, root):
    with Processes() as processes:
        trials = find_trials(processes, Suite(folder, root), _contenders(root)[:1], Options())
    return {trial.name: trial.case for trial in trials}


def profile(root, case, fewest_rounds=1, python=None):
    """`root` holds base/, head/ and benchmarks/. Each side finds its name in $SIDE."""
    suite = Suite(root / "benchmarks", root)
    contenders = _contenders(root, python)
    found = _cases(suite.folder, root)[f"suite.{case}"]
    trial = Trial(Measurement(found.name), dict.fromkeys(SIDES, found), is_watched=True)
    goal = Profiles(suite, contenders, fewest_rounds)
    with Processes() as processes:
        Campaign(processes, suite, contenders, goal, Resources(60), afterwards=goal.collect).run([trial])
    assert not trial.measurement.problems, trial.output
    return goal.explanation(trial, *SIDES)
