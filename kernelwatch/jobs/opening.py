"""Finds whatever the command line has left open about a project, and says what was chosen."""

import os
from datetime import date, timedelta
from pathlib import Path

from ..asv_adapter.environment import PIP_AS_OF
from ..asv_adapter.project import Project
from ..building.git import git
from ..errors import UsageError
from ..projects.own import for_statements, for_tests
from ..projects.repositories import fork_point, repository_of
from ..projects.settings import Choices
from ..projects.suites import CONFIGURATIONS, Found, suites_in
from ..terminal import say

_MOST_NAMED = 4
_OLD = timedelta(days=30)
_EARLIEST = date(
    2022, 11, 1
)  # before it, there was no Python 3.11, and no pytest-benchmark that we can drive


def open_project(choices: Choices) -> Project:
    if choices.as_of:  # for every installer that a build may run
        os.environ |= dict.fromkeys(["UV_EXCLUDE_NEWER", PIP_AS_OF], f"{choices.as_of}T23:59:59Z")
    if choices.statements or choices.commands:
        project = Project.of_own(for_statements(choices), choices)
    elif choices.pytest:
        project = Project.of_own(for_tests(Found(choices.pytest.resolve()), choices), choices)
    elif choices.config:
        project = Project.fitted(choices.config, choices)
    else:
        found = _find_suite()
        project = (
            Project.of_own(for_tests(found, choices), choices)
            if found.tests
            else Project.fitted(found.path, choices)
        )
    if choices.pytest_args and project.suite().kind != "pytest":
        raise UsageError("--pytest-args is for pytest's benchmarks; name them with --pytest")
    if not choices.environment:
        say(_environment_text(project))
    for note in project.fitting.notes:
        say(note)
    return project


def default_base(project: Project) -> str:
    """Where the working tree left the default branch."""
    if not project.repository.has_working_tree:
        raise UsageError("name the commits to compare, or the project's checkout with --repo")
    branch, commit = fork_point(project.repository.folder, project.conf.branches)
    if commit != project.repository.resolve("HEAD"):
        say(f"Base: {commit[:8]}, where this branch left {branch}. Name a commit for another.")
    else:
        say(f"Base: HEAD, which is on {branch}. Name HEAD~1 to judge the last commit too.")
    return commit


def day_of_old_checkout(project: Project) -> date | None:
    """If it is so old that the packages which it was written for may have moved on."""
    if not project.repository.has_working_tree:
        return None
    day = date.fromisoformat(git(project.repository.folder, "log", "-1", "--format=%cs").split()[-1])
    return max(day, _EARLIEST) if date.today() - day > _OLD else None


def suites_here() -> list[Found]:
    """The one that asv would take comes first, in a git repository or not."""
    here = Path.cwd()
    nearest = [Found(here / name) for name in CONFIGURATIONS if (here / name).is_file()]
    repository = repository_of(here)
    return list(dict.fromkeys([*nearest, *(suites_in(repository, here) if repository else ())]))


def _find_suite() -> Found:
    if not (suites := suites_here()):
        raise UsageError(
            "there is no asv.conf.json here, and no test with the `benchmark` fixture or mark. Name a "
            "suite with --config or --pytest, or time a statement with -c, or a program with --command."
        )
    first, *others = map(_option_for, suites)
    say(f"Suite: {first}" + (f" (there is also {_listed(others)})." if others else "."))
    return suites[0]


def _option_for(suite: Found) -> str:
    return f"--{'pytest' if suite.tests else 'config'} {os.path.relpath(suite.path)}"


def _environment_text(project: Project) -> str:
    text = f"Environment: Python {project.environment.python} (--python)"
    if replaced := project.fitting.replaced_type:
        text += f", in a virtual environment, since {replaced} is not installed (-E)"
    if project.own and project.own.declared_in:
        text += f", with {_listed(project.own.declared_in)} (--group, --extra, --with)"
    return f"{text}."


def _listed(names: list[str]) -> str:
    more = [f"{len(names) - _MOST_NAMED} more"] * (len(names) > _MOST_NAMED)
    return ", ".join([*names[:_MOST_NAMED], *more])
