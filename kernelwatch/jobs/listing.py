"""Lists the suite's benchmarks for `asv run` and `asv check`, with the newest commit that builds."""

import itertools
from collections.abc import Sequence

from ..asv_adapter.commands import check_signatures
from ..asv_adapter.project import Project
from ..asv_adapter.result_files import listed_benchmarks, save_listing
from ..building.build import BuildFailed
from ..errors import UsageError
from ..measure.finding.discovery import discover
from ..measure.finding.selection import Selection
from ..measure.rounds.processes import Processes
from ..model import HEAD, Benchmark, Contender, Suite
from ..terminal import saying_while
from .partners import MOST_BROKEN_ANCESTORS
from .sides import side_of_commit, suite_for


class NoCases(UsageError):
    pass


def survey_suite(
    project: Project, commits: Sequence[str], selection: Selection, *, saves: bool
) -> list[Benchmark]:
    """Modules that were not imported, or cannot be, keep the entries that benchmarks.json has for them."""
    contender, suite, commit = _first_that_builds(project, commits)
    with Processes() as processes, saying_while("Finding the benchmarks"):
        found = discover(processes, suite, contender, selection)
    if not found.cases(selection) and not found.broken:
        raise NoCases(
            f"no benchmark matches {selection}" if str(selection) else "the suite has no benchmarks"
        )
    listed = listed_benchmarks(project)
    if project.own:
        listed = [each for each in listed if _is_of(suite, each.module)]
        # An older build may lack what a test's cases come from.
        is_today = commit in project.repository.tips()
        superseded = {each.name for each in listed if is_today and not found.problem_of(each.module)}
    else:
        modules = set(Selection().modules_in(suite.folder))
        imported = {module for module in found.modules if not found.problem_of(module)}
        superseded = {each.name for each in listed if _module_of(each.name, modules) in imported}
    if saves:
        save_listing(project, found.benchmarks, superseded)
    earlier = [each for each in listed if each.name not in superseded]
    return list({each.name: each for each in [*earlier, *found.benchmarks]}.values())


def _is_of(suite: Suite, module: str) -> bool:
    """One history may hold statements, and tests from several folders."""
    is_test = module.endswith(".py") and (suite.root / module).is_relative_to(suite.folder)
    return is_test if suite.kind == "pytest" else not module.endswith(".py")


def _module_of(name: str, modules: set[str]) -> str:
    prefixes = itertools.accumulate(name.split("."), "{}.{}".format)
    return max((prefix for prefix in prefixes if prefix in modules), key=len, default="")


def check_suite(project: Project) -> str | None:
    """asv's complaints about the suite, if it has any."""
    contender, _, _ = _first_that_builds(project, [])
    return check_signatures(project, contender.python, contender.environ)


def _first_that_builds(project: Project, commits: Sequence[str]) -> tuple[Contender, Suite, str]:
    """With its commit."""
    if project.is_users_own_python:
        return project.as_installed(HEAD), project.suite(), ""
    failures = []
    earlier = project.repository.ancestors(commits[-1])[:MOST_BROKEN_ANCESTORS] if commits else []
    for commit in dict.fromkeys([*commits, *project.repository.tips(), *earlier]):
        try:
            side = side_of_commit(project, commit)
            return side.contender(HEAD), suite_for(side, side, {}), commit
        except BuildFailed as error:
            failures.append(error)
    raise failures[0] if failures else UsageError("none of the configured branches exists")
