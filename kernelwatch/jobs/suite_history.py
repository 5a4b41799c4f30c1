"""The benchmarks as the base commit had them, and which have been edited since."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..file_kinds import is_prose
from ..measure.changes.fingerprints import files_in
from ..measure.schedule.state import CaseState
from ..model import CHECKOUT, Installation, Suite


def suite_of_commit(suite: Suite, build: Installation) -> Suite | None:
    """The copy in a build's checkout, if the commit has one."""
    place, checkout = suite.place_in_repository, build.home / CHECKOUT
    if place is None or not suite.tree or not (checkout / place).exists():
        return None
    root = suite.root.resolve()
    root = checkout / root.relative_to(suite.tree) if root.is_relative_to(suite.tree) else checkout
    return replace(suite, folder=checkout / place, root=root, tree=checkout, excluded=())


def edited_in_suite(suite: Suite, base: Installation, head: Installation) -> set[Path]:
    """Those that are new or differ from the base's. A file that neither commit has counts if it is Python."""
    if suite.place_in_repository is None or not suite.tree:
        return set()
    folder, edited = suite.folder.resolve(), set()
    above = [each / "conftest.py" for each in folder.parents if each.is_relative_to(suite.tree)]
    for path in [*files_in(folder, suite.excluded), *above]:
        name = str(path.relative_to(suite.tree))
        is_source = name in base.sources or name in head.sources or path.suffix == ".py"
        if is_source and path.is_file() and not is_prose(name):
            copy = base.home / CHECKOUT / name
            if not copy.is_file() or copy.read_bytes() != path.read_bytes():
                edited.add(path)
    return edited


def with_edited_code(states: Sequence[CaseState], suite: Suite, edited: set[Path]) -> set[CaseState]:
    """The cases whose module has been edited, or names one that has."""
    if any(path.suffix != ".py" or path.stem in ("__init__", "conftest") for path in edited):
        return set(states)
    modules = (path for path in files_in(suite.folder.resolve(), suite.excluded) if path.suffix == ".py")
    words = {path: set(re.findall(r"\w+", path.read_text(errors="replace"))) for path in modules if edited}
    reached: set[Path] = set()
    more = edited
    while more:
        reached |= more
        names = set(map(_name_of, more))
        more = {path for path in words.keys() - reached if words[path] & names}
    if any(path.stem == "conftest" for path in reached):
        return set(states)
    return {state for state in states if state.cases and _file_of(state, suite) in reached}


def _name_of(module: Path) -> str:
    return module.parent.name if module.stem == "__init__" else module.stem


def _file_of(state: CaseState, suite: Suite) -> Path:
    module = state.benchmark.module
    if suite.kind == "pytest":
        return suite.root.resolve() / module
    path = suite.folder.resolve().joinpath(*module.split("."))
    return path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
