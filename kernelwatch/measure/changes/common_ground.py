"""Why a change has spared no case."""

from collections.abc import Sequence

from ...model import HEAD
from .differences import Differences, import_paths
from .trail import Trail

_MOST_NAMED = 3


def why_all_are_touched(differences: Differences, trails: Sequence[Trail]) -> str:
    if differences.reaches_everything:
        return "the builds differ in their interpreter, packages, variables or loose files"
    loaded = set.intersection(*(each.coverage.loaded for each in trails)) & differences.files
    if files := [next(import_paths(path, differences.builds[HEAD]), path) for path in loaded]:
        return f"all load {_listed(files)}, where more than the bodies of functions changed"
    called = set.intersection(*(each.coverage.called for each in trails))
    if functions := [label.partition("::")[2] for label in called & differences.changed]:
        return f"all run {_listed(functions)}"
    if callers := [label.partition("::")[2] for label in called if "#" not in label]:
        return f"all run {_listed(callers)}, which may lead to changed code"
    if trails[0].reached and all(each.reached == trails[0].reached for each in trails):
        return f"each meets {trails[0].reached}"
    return "each meets some changed function or file, starts a process, or reads what another has left"


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
    return ", ".join(sorted(names)[:_MOST_NAMED]) + more
