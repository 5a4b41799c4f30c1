"""Which earlier commits `asv run` pairs a commit with."""

from collections.abc import Collection, Iterator
from itertools import islice

from ..asv_adapter.project import Project
from ..asv_adapter.result_files import ResultFile, result_path
from ..building.build import BuildFailed
from ..store.anchors import partners
from ..terminal import say
from .sides import Side, differences_between, side_of_commit

MOST_BROKEN_ANCESTORS = 3
_MOST_FILES_READ = 50


def choose_bases(head: Side, cases: Collection[str]) -> list[Side]:
    """Nearest first. A commit that does not build gives way to the next."""
    project = head.project
    ancestors = project.repository.ancestors(head.commit)
    is_tip = head.commit in project.repository.tips()
    bases: dict[str, Side] = {}
    for _ in range(MOST_BROKEN_ANCESTORS + 1):
        measured = [each for each in ancestors if result_path(project, each).exists()]
        chosen = partners(measured)
        # `asv compare HEAD~1 HEAD` is the usual next command, so a branch's tip always meets its parent.
        parent = ancestors[:1] if is_tip or not measured else []
        # The nearest may have only another suite's results, or other cases'.
        files = islice(measured, _MOST_FILES_READ)
        alike = islice((each for each in files if ResultFile(project, each).values().keys() & cases), 1)
        near = list(dict.fromkeys([*parent, *chosen[:1], *alike]))
        bases = dict(_built(project, near))
        # A commit that changes nothing adds no error for an anchor to correct.
        is_new = not all(differences_between(base, head).is_identical for base in bases.values())
        wanted = list(dict.fromkeys(near + chosen[1:] * is_new))
        bases |= _built(project, wanted[len(near) :])
        if len(bases) == len(wanted):
            break
        ancestors = [each for each in ancestors if each in bases or each not in wanted]
    return list(bases.values())


def last_good_base(head: Side, cases: Collection[str]) -> Side | None:
    """The nearest ancestor with a value for one of the `cases`, which fail in the commits since."""
    project = head.project
    measured = (
        each for each in project.repository.ancestors(head.commit) if result_path(project, each).exists()
    )
    for commit in islice(measured, _MOST_FILES_READ):
        values = ResultFile(project, commit).values()
        if any(values.get(case) is not None for case in cases):
            return dict(_built(project, [commit])).get(commit)
    return None


def _built(project: Project, commits: list[str]) -> Iterator[tuple[str, Side]]:
    for commit in commits:
        try:
            yield commit, side_of_commit(project, commit)
        except BuildFailed:
            say(f"Not pairing with {commit[:8]}, which does not build")
