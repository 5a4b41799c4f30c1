"""What asv's own result files leave out of a run: why a case has no value, and what it was built with."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import astuple
from pathlib import Path

from ..project import Project
from ..verdict import Problem
from .records import read_records, rounded, set_aside, thread_settings, write_record

KIND = "runs"


def save_run(
    project: Project, commit: str, libraries: Mapping[str, str], outcomes: Mapping[str, Problem | list[float]]
) -> Path:
    """Keep each case's samples, or the reason why it has none."""
    problems = {name: astuple(found) for name, found in outcomes.items() if isinstance(found, Problem)}
    samples = {name: found for name, found in outcomes.items() if not isinstance(found, Problem)}
    summary = {
        "commit": commit,
        "environment": project.env_name,
        "threads": thread_settings(),
        "libraries": libraries,
        "measured": list(samples),
        "problems": problems,
    }
    short = [list(map(rounded, values)) for values in samples.values()]
    return write_record(project.results_dir, project.machine, KIND, commit[:12], summary, short)


def load_problems(results_dir: Path, machine: str, environment: str) -> dict[str, dict[str, Problem]]:
    """By commit and case: why the latest run of it gave no value."""
    problems: dict[str, dict[str, Problem]] = defaultdict(dict)
    for record in read_records(results_dir, machine, KIND):
        summary = record.summary
        try:
            if summary["environment"] == environment:
                known = problems[summary["commit"]]
                for name in known.keys() & summary["measured"]:
                    del known[name]
                known.update({name: Problem(*found) for name, found in summary["problems"].items()})
        except (KeyError, TypeError) as error:
            set_aside(record.path, repr(error))
    return dict(problems)
