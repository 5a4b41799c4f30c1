"""Where two installed builds differ, down to the function. `standalone/reach.py` sees what gets there."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import Any, Self

from ..model import Installation

_METADATA = re.compile(r".*\.(dist|egg)-info/(?!entry_points\.txt).*")
_DISTRIBUTION = re.compile(r"[^/]*\.(dist|egg)-info/")
_LIBRARY = re.compile(r".*\.(so(\.[\d.]+)?|dylib)")
# Native code can read a file unseen, but has no use for these.
_INERT = re.compile(r".*(\.(pyi|pxd|pyx|md|rst)|/(py\.typed|LICENSE\w*))")

_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass
class Differences:
    """Paths are from a build's home."""

    is_identical: bool = False
    reaches_everything: bool = False
    files: set[str] = field(default_factory=set)  # that touch a case which loads, opens or maps them
    functions: dict[str, tuple[list[int], list[int]]] = field(default_factory=dict)  # lines, on each side
    one_sided: set[str] = field(default_factory=set)  # files that one build lacks, and their folders
    modules: set[str] = field(default_factory=set)  # that touch a case which even looks for them

    @classmethod
    def between(cls, base: Installation, head: Installation) -> Self:
        if base.foundation != head.foundation:
            return cls(reaches_everything=True)
        found = cls(is_identical=_without_metadata(base.files) == _without_metadata(head.files))
        for path in sorted(base.files.keys() | head.files.keys()):
            if base.files.get(path) != head.files.get(path) and not found.reaches_everything:
                found._add(path, base, head)
        return found

    def as_seen_by(self, installation: Installation, side: int) -> dict[str, Any] | None:
        """For the worker of the base (0) or the head (1)."""
        if self.is_identical or self.reaches_everything:
            return None

        def whole(path: str) -> str:
            return str((installation.home / path).resolve())

        return {
            "files": list(map(whole, self.files)),
            "functions": {whole(path): lines[side] for path, lines in self.functions.items()},
            "one_sided": list(map(whole, self.one_sided)),
            "modules": list(self.modules),
        }

    def _add(self, path: str, base: Installation, head: Installation) -> None:
        is_on_both = path in base.files and path in head.files
        if (
            path.endswith(".py")
            and is_on_both
            and (lines := changed_functions(base.home / path, head.home / path))
        ):
            self.functions[path] = lines
            return
        self.files.add(path)
        if _DISTRIBUTION.search(path):
            return
        names = [name for build in (base, head) for name in _module_names(path, build)]
        if not is_on_both:
            self.one_sided |= {path, *map(str, PurePath(path).parents)}
        if path.endswith(".py") or (_LIBRARY.fullmatch(path) and sys.platform == "linux"):
            self.modules.update(() if is_on_both else names)
        elif not _INERT.fullmatch(path):
            packages = {name.partition(".")[0] for name in names} & (packages_of(base) | packages_of(head))
            self.modules |= packages
            self.reaches_everything |= not packages or path.endswith(".pth")


def _without_metadata(files: Mapping[str, str]) -> list[tuple[str, str]]:
    kept = ((path, digest) for path, digest in files.items() if not _METADATA.fullmatch(path))
    return sorted((_DISTRIBUTION.sub("", path), digest) for path, digest in kept)


def _module_names(path: str, installation: Installation) -> Iterator[str]:
    for root in installation.import_roots:
        if path.startswith(f"{root}/"):
            *folders, name = path[len(root) + 1 :].split("/")
            yield ".".join([*folders, name.partition(".")[0]]).removesuffix(".__init__")


def packages_of(installation: Installation) -> set[str]:
    """The top-level names that can be imported from the build."""
    code = (path for path in installation.files if path.endswith(".py") or _LIBRARY.fullmatch(path))
    return {name.partition(".")[0] for path in code for name in _module_names(path, installation)}


def changed_functions(base: Path, head: Path) -> tuple[list[int], list[int]] | None:
    """The lines of the functions whose bodies differ, in each file; None if anything else does."""
    try:
        (old_rest, old), (new_rest, new) = _split(base), _split(head)
    except (SyntaxError, ValueError, RecursionError, OSError):  # the build's Python may be newer than ours
        return None
    if old_rest != new_rest:
        return None
    changed = [(one[0], other[0]) for one, other in zip(old, new, strict=True) if one[1] != other[1]]
    return [lines[0] for lines in changed], [lines[1] for lines in changed]


def _split(path: Path) -> tuple[str, list[tuple[int, str]]]:
    """A module without its outermost functions' bodies, and each of those with its line."""
    with warnings.catch_warnings(action="ignore"):
        tree = ast.parse(path.read_bytes())
    bodies = []
    for function in list(_outermost_functions(tree)):
        bodies.append((function.lineno, text := ast.dump(function)))
        # What can be seen of a body without running it stays: its docstring, and whether it is a generator.
        visible = (
            ast.get_docstring(function, clean=False),
            "Yield" in text and any(map(_yields, function.body)),
        )
        function.body = [ast.Expr(ast.Constant(repr(visible)))]
    return ast.dump(tree), bodies


def _outermost_functions(node: ast.AST) -> Iterator[_Function]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, _Function):
            yield child
        elif not isinstance(child, ast.expr):
            yield from _outermost_functions(child)


def _yields(node: ast.AST) -> bool:
    if isinstance(node, _Function | ast.Lambda):
        return False
    return isinstance(node, ast.Yield | ast.YieldFrom) or any(map(_yields, ast.iter_child_nodes(node)))
