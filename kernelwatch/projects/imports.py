"""Which modules the tests import, though neither Python nor the repository has them."""

import ast
import contextlib
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

from ..building.git import git
from ..model import Suite


def foreign_imports(suite: Suite, repository: Path) -> set[str]:
    """Of the files that pytest is sure to load."""
    tests = [suite.root / each for each in suite.files] or [suite.folder]
    folders = {each for path in tests for each in (path, *path.parents) if each.is_relative_to(suite.root)}
    files = [*tests, *(each / "conftest.py" for each in folders)]
    paths = git(repository, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    own = {part.partition(".")[0] for path in paths for part in path.split("/")}
    return {name for path in files for name in _imported_by(path)} - own - sys.stdlib_module_names


def _imported_by(path: Path) -> Iterator[str]:
    """At its top, and whatever happens."""
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(path.read_bytes())
        for node in tree.body:
            if isinstance(node, ast.Import):
                yield from (each.name.partition(".")[0] for each in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module.partition(".")[0]
            elif "skip" in ast.unparse(node) and not isinstance(node, ast.FunctionDef | ast.ClassDef):
                return
