"""Where measured commits stand in the repository, as publishing needs to know it."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import UsageError
from ..terminal import say
from .project import Project


class Plateau(NamedTuple):
    """A level stretch that asv finds in a case's values as measured."""

    start: int  # as in `Lineage.order`
    stop: int
    value: float


# By the details of a machine and environment, "branch" among them, and then by case.
Plateaus = dict[frozenset[tuple[str, str]], dict[str, list[Plateau]]]


@dataclass(frozen=True)
class Lineage:
    branches: dict[str, list[str]]  # the first-parent line of each, oldest first
    tags: dict[str, list[str]]  # by commit
    order: dict[str, int]  # asv's revision numbers, for the commits that the repository has
    subjects: dict[str, str]
    dates: dict[str, float]  # in seconds; like the subjects, for git only
    within: set[str] | None  # the commits of the range that was asked for
    first_commits: dict[str, str | None]  # asv's `regressions_first_commits`, as hashes
    is_shallow: bool


def read_lineage(project: Project, commits: Collection[str], range_spec: str | None) -> Lineage:
    repository = project.repository
    tips = {
        repository.asv.get_branch_name(branch): repository.resolve(branch) for branch in repository.branches
    }
    tags = defaultdict(list)
    for tag, commit in repository.asv.get_tags().items():
        tags[commit].append(tag)
    first_commits = {}
    for pattern, name in project.conf.regressions_first_commits.items():
        try:
            first_commits[pattern] = None if name is None else repository.resolve(name)
        except UsageError as error:
            say(f"An entry of regressions_first_commits is ignored: {error}")
    log = repository.git("log", "--all", "--no-show-signature", "--format=%H %ct %s")
    lines = [line.split(" ", 2) for line in log.split("\n") if line]
    return Lineage(
        {name: [tip, *repository.ancestors(tip)][::-1] for name, tip in tips.items()},
        dict(tags),
        repository.asv.get_revisions({*commits, *filter(None, first_commits.values())}),
        {commit: subject for commit, _, subject in lines},
        {commit: float(date) for commit, date, _ in lines},
        None if range_spec is None else set(repository.commits_in(range_spec)),
        first_commits,
        repository.is_shallow(),
    )
