"""Parses a build's Python files, whose syntax may be newer than that of the tool's own interpreter."""

import ast
import functools
import marshal
import subprocess
import warnings
from pathlib import Path
from typing import Any

_PRINT_TREE = """
import ast, marshal, sys

def plain(node):
    if not isinstance(node, ast.AST):
        return list(map(plain, node)) if isinstance(node, list) else node
    values = {name: plain(value) for name, value in vars(node).items()}
    return type(node).__name__, type(node).__base__.__name__, node._fields, values

sys.stdout.buffer.write(marshal.dumps(plain(ast.parse(sys.stdin.buffer.read())), 2))
"""


def parse(source: bytes, python: Path) -> ast.Module:
    """Raises `SyntaxError` if `python` cannot parse it either."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except SyntaxError:
        done = subprocess.run([python, "-I", "-S", "-c", _PRINT_TREE], input=source, capture_output=True)
        if done.returncode:
            raise
    return _rebuilt(marshal.loads(done.stdout))


def _rebuilt(plain: Any) -> Any:
    if not isinstance(plain, tuple):
        return list(map(_rebuilt, plain)) if isinstance(plain, list) else plain
    name, base, fields, values = plain
    node = ast.AST.__new__(_kind(name, base, fields))
    vars(node).update({field: _rebuilt(value) for field, value in values.items()})
    return node


@functools.cache
def _kind(name: str, base: str, fields: tuple[str, ...]) -> type[ast.AST]:
    """Our own class of that name, or a stand-in with the fields that it lacks."""
    ours = getattr(ast, name, None)
    if ours and ours._fields == fields:
        return ours
    return type(name, (ours or getattr(ast, base, ast.AST),), {"_fields": fields})
