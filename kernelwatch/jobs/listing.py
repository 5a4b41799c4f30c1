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
from ..model import HEAD, Benchmark, Contender
from ..terminal import saying_while
from .sides import side_of_commit


def survey_suite(
    project: Project, commits: Sequence[str], selection: Selection, *, saves: bool
) -> list[Benchmark]:
    """Modules that were not imported, or cannot be, keep the entries that benchmarks.json has for them."""
    suite = project.suite()
    contender = _first_that_builds(project, commits)
    with Processes() as processes, saying_while("Finding the benchmarks"):
        found = discover(processes, suite, contender, selection)
    if not found.cases(selection) and not found.broken:
        raise UsageError(
            f"no benchmark matches {selection}" if str(selection) else "the suite has no benchmarks"
        )
    modules = set(Selection().modules_in(suite.folder))
    imported = {module for module in found.modules if not found.problem_of(module)}

    def is_superseded(name: str) -> bool:
        prefixes = itertools.accumulate(name.split("."), "{}.{}".format)
        return max((prefix for prefix in prefixes if prefix in modules), key=len, default="") in imported

    earlier = [each for each in listed_benchmarks(project) if not is_superseded(each.name)]
    if saves:
        save_listing(project, found.benchmarks, is_superseded)
    return list({each.name: each for each in [*earlier, *found.benchmarks]}.values())


def check_suite(project: Project) -> str | None:
    """asv's complaints about the suite, if it has any."""
    contender = _first_that_builds(project, [])
    return check_signatures(project, contender.python, contender.environ)


def _first_that_builds(project: Project, commits: Sequence[str]) -> Contender:
    if project.is_users_own_python:
        return project.as_installed(HEAD)
    failures = []
    for commit in dict.fromkeys([*commits, *project.repository.tips()]):
        try:
            return side_of_commit(project, commit).contender(HEAD)
        except BuildFailed as error:
            failures.append(error)
    raise failures[0] if failures else UsageError("none of the configured branches exists")
