"""Finds whatever the command line has left open about a project, and says what was chosen."""

import os
import sys
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

from ..asv_adapter.environment import PIP_AS_OF
from ..asv_adapter.project import Project
from ..building.git import git
from ..errors import UsageError
from ..formatting import first_few
from ..projects.own import for_statements, for_tests, lists_cases
from ..projects.repositories import fork_point, repository_of
from ..projects.settings import Choices
from ..projects.suites import CONFIGURATIONS, Found, suites_in
from ..terminal import say

_MOST_NAMED = 4
_OLD = timedelta(days=30)
# Before it, there was no Python 3.11, and no pytest-benchmark that we can drive.
_EARLIEST = date(2022, 11, 1)


def open_project(choices: Choices) -> Project:
    if choices.as_of:  # for every installer that a build may run
        os.environ |= dict.fromkeys(["UV_EXCLUDE_NEWER", PIP_AS_OF], f"{choices.as_of}T23:59:59Z")
    project = _project_for(choices)
    if choices.pytest_args and project.suite().kind != "pytest":
        raise UsageError("--pytest-args is for pytest's benchmarks; name them with --pytest")
    if not choices.environment:
        say(_environment_text(project))
    for note in project.fitting.notes:
        say(note)
    return project


def open_suites(choices: Choices) -> list[Project]:
    """For a history, which has the listed cases beside the tests that are found."""
    if choices.changes_the_suite:
        raise UsageError(
            "a history is of the project as it declares itself, so no option may change its cases or "
            "packages. Put that setting in [tool.kernelwatch], or for an asv suite in asv.conf.json."
        )
    project = open_project(choices := replace(choices, is_for_history=True))
    if project.suite().kind == "pytest" and not choices.pytest and _has_listed(choices):
        return [project, _project_for(replace(choices, is_listed=True))]
    return [project]


def open_history(choices: Choices) -> Project:
    """For reading, which needs no environment."""
    found = suites_here()[:1] if not (choices.config or choices.pytest or choices.is_listed) else []
    if config := choices.config or next((each.path for each in found if not each.tests), None):
        return Project.as_stored(config, choices)
    python = "{}.{}".format(*sys.version_info)
    return _project_for(replace(choices, is_for_history=True, python=python), tells=False)


def _project_for(choices: Choices, *, tells: bool = True) -> Project:
    if choices.statements or choices.commands or choices.is_listed:
        return Project.of_own(for_statements(choices), choices)
    if choices.pytest:
        return Project.of_own(for_tests(Found(choices.pytest.resolve()), choices), choices)
    if choices.config:
        return Project.fitted(choices.config, choices)
    suites = suites_here()
    if not (options := [*map(_option_for, suites), *["--listed"] * _has_listed(choices)]):
        raise UsageError(
            "there is no asv.conf.json here, no test with the `benchmark` fixture or mark, and no "
            "`statements` or `commands` in [tool.kernelwatch]. Name a suite with --config or --pytest"
            + (
                "."
                if choices.is_for_history
                else ", or time a statement with -c, or a program with --command."
            )
        )
    if choices.is_for_history and suites and suites[0].tests and options[-1] == "--listed":
        options = [f"{options[0]}, and {options.pop()}", *options[1:]]
    if tells:
        say(f"Suite: {options[0]}" + (f" (there is also {_listed(options[1:])})." if options[1:] else "."))
    if not suites:
        return _project_for(replace(choices, is_listed=True))
    if suites[0].tests:
        return Project.of_own(for_tests(suites[0], choices), choices)
    return Project.fitted(suites[0].path, choices)


def _has_listed(choices: Choices) -> bool:
    return lists_cases(choices.repo or Path.cwd())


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
    return ", ".join(first_few(names, _MOST_NAMED, "{} more"))
