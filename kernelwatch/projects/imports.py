"""Which modules the tests import, though neither Python nor the repository has them."""

import ast
import contextlib
import os
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path, PurePath

from ..building.git import git
from ..model import Suite


def foreign_imports(suite: Suite, repository: Path) -> set[str]:
    """Of the files that pytest is sure to load, and of the project's modules that those name."""
    tests = [suite.root / each for each in suite.files] or [suite.folder]
    folders = {each for path in tests for each in (path, *path.parents) if each.is_relative_to(suite.root)}
    files = [*tests, *(each / "conftest.py" for each in folders)]
    paths = git(repository, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0")
    packages = {os.path.dirname(path) for path in paths if os.path.basename(path) == "__init__.py"}
    packages -= {os.path.relpath(each, repository) for each in folders}  # pytest may put those on the path
    places = {each for path in paths for each in (PurePath(path), *PurePath(path).parents)}
    own = {each.name.partition(".")[0] for each in places if str(each.parent) not in packages}
    modules = {name for path in files for name in _imported_by(path)}
    endings = tuple(f"/{name.replace('.', '/')}.py" for name in modules if "." in name)
    modules.update(*(_imported_by(repository / path) for path in paths if f"/{path}".endswith(endings)))
    return {name.partition(".")[0] for name in modules} - own - sys.stdlib_module_names


def _imported_by(path: Path) -> Iterator[str]:
    """At its top, and whatever happens."""
    with contextlib.suppress(OSError, SyntaxError, ValueError):
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(path.read_bytes())
        for node in tree.body:
            if isinstance(node, ast.Import):
                yield from (each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module
            elif "skip" in ast.unparse(node) and not isinstance(node, ast.FunctionDef | ast.ClassDef):
                return
