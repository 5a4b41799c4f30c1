"""Compares a build with itself, to show what this machine can resolve."""

from dataclasses import replace

from ..asv_adapter.project import Project
from .compare import Paired, compare_sides
from .options import Options
from .sides import BuildRequest, build_sides


def selfcheck(project: Project, revision: str, options: Options) -> Paired:
    """It shows only this moment's noise, so nothing is stored."""
    with project.lock(stores=False):
        (side,) = build_sides(project, BuildRequest(revision))
        options = replace(options, fresh=True, stores=False, explains=False, judges_imports=False)
        return compare_sides(side, side, options, always_pairs=True)
