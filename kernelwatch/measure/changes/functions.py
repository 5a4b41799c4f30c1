"""Compares two versions of a Python file, function by function."""

import ast
import copy
import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from ..standalone.markers import blocks_in
from .outlines import Essence
from .parsing import parse

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Scope = _Function | ast.ClassDef | ast.Module


class Branch(NamedTuple):
    """A block that only some calls run, with its condition."""

    text: str
    words: set[str]


@dataclass
class Body:
    """One function, without the bodies of those inside it. Most never need more than their source."""

    name: str  # "Class.method"
    place: int
    source: bytes
    node: _Function
    places: dict[int, int]  # of the module's blocks in `blocks_in`, by their id

    def is_like(self, other: "Body") -> bool:
        return self.source == other.source or ast.dump(self.node) == ast.dump(other.node)

    def words_among(self, wanted: set[str]) -> set[str]:
        """Those that it has as a name or a string."""
        may_have = wanted.intersection(re.findall(r"\w+", self.source.decode(errors="replace")))
        return may_have and may_have & _words(list(ast.walk(self.node)))

    @functools.cached_property
    def branches(self) -> dict[int, Branch]:
        return {self.places[id(block)]: branch for block, branch in _branches(self.node)}

    @property
    def called_as(self) -> str:
        owner, _, name = self.name.rpartition(".")
        return owner.rpartition(".")[2] if name in ("__init__", "__new__", "__post_init__") else name


@dataclass
class Module:
    source: bytes = b""
    outline: ast.Module = field(default_factory=lambda: ast.Module([], []))  # without bodies and docstrings
    functions: dict[str, list[Body]] = field(default_factory=dict)  # a property's setter shares its name

    @classmethod
    def read(cls, home: Path, path: str) -> Self | None:
        """A file of the build in `home`. None where it cannot be parsed."""
        try:
            source = (home / path).read_bytes()
            return cls._of(parse(source, home / "bin" / "python"), source)
        except (SyntaxError, ValueError, RecursionError, OSError):
            return None

    @classmethod
    def _of(cls, tree: ast.Module, source: bytes) -> Self:
        places = {id(block): place for place, (_, block) in enumerate(blocks_in(tree))}
        functions, lines = defaultdict(list), source.splitlines()
        for name, scope in list(_scopes(tree, "")):
            body, docstring = scope.body, ast.get_docstring(scope, clean=False)
            scope.body = body[docstring is not None :]
            if isinstance(scope, _Function):
                first = min(each.lineno for each in [scope, *scope.decorator_list])
                text = b"\n".join(lines[first - 1 : scope.end_lineno])
                functions[name].append(Body(name, places[id(body)], text, copy.copy(scope), places))
                yields = (isinstance(each, ast.Yield | ast.YieldFrom) for each in ast.walk(scope))
                is_generator = b"yield" in text and any(yields)
                scope.body = [ast.Expr(ast.Constant(is_generator))]
        return cls(source, tree, dict(functions))

    def essence_beside(self, other: "Module", *, is_version_file: bool = False) -> ast.Module:
        words = set(re.findall(r"\w+", other.source.decode(errors="replace")))
        return Essence(other.functions, words, is_version_file).of(self.outline)

    def changed_from(self, other: "Module") -> Iterator[tuple[Body, list[int]]]:
        """Each function that the other lacks in this form, with the places of its new branches."""
        for name, bodies in self.functions.items():
            theirs = other.functions.get(name, [])
            for at, body in enumerate(bodies):
                if at >= len(theirs) or not body.is_like(theirs[at]):
                    known = {branch.text for each in theirs for branch in each.branches.values()}
                    yield body, [place for place, each in body.branches.items() if each.text not in known]


def _scopes(node: ast.AST, name: str) -> Iterator[tuple[str, _Scope]]:
    """The inner before the outer."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            is_named = isinstance(child, _Function | ast.ClassDef)
            yield from _scopes(child, f"{name}.{vars(child)['name']}".lstrip(".") if is_named else name)
    if isinstance(node, _Scope):
        yield name, node


def _branches(function: _Function) -> Iterator[tuple[list[ast.stmt], Branch]]:
    """No benchmark means to take one that raises."""
    for owner, block in blocks_in(function):
        if isinstance(owner, ast.If | ast.ExceptHandler | ast.match_case) and not isinstance(
            block[-1], ast.Raise
        ):
            parts = [*block, owner.test] if isinstance(owner, ast.If) else block
            words = _words([node for part in parts for node in ast.walk(part)])
            yield block, Branch("".join(map(ast.dump, parts)), words)


def constants_in(outline: ast.Module) -> Iterator[tuple[str, str]]:
    """Names and values, of classes too."""
    for node in (each for _, block in blocks_in(outline) for each in block):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value:
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            yield from ((each.id, ast.dump(node.value)) for each in targets if isinstance(each, ast.Name))


def _words(nodes: list[ast.AST]) -> set[str]:
    fields = {ast.Name: "id", ast.Attribute: "attr", ast.Constant: "value", ast.alias: "name"}
    words = (getattr(node, fields[type(node)]) for node in nodes if type(node) in fields)
    return {word for word in words if isinstance(word, str)}
