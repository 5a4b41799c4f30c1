"""Compiles a module with a call to a marker at the top of some of its blocks.

So they are noticed on any thread and by any route, and all other code runs at its usual speed.
"""

from __future__ import annotations

import ast
import contextlib
import marshal
import os
from collections.abc import Iterator
from types import CodeType
from typing import Any

from . import system

MARKER = "__kernelwatch_reached__"
PREFIX = "kernelwatch marker: "


def blocks_in(node: ast.AST) -> Iterator[tuple[ast.AST, list[ast.stmt]]]:
    """Each list of statements with its owner, in an order that every version of Python agrees on."""
    for field in "body", "handlers", "cases", "orelse", "finalbody":
        children = getattr(node, field, None)
        if children and isinstance(children, list):
            if isinstance(children[0], ast.stmt):
                yield node, children
            for child in children:
                yield from blocks_in(child)


def marked(source: bytes, path: str, labels: list[tuple[int, str]], cache: str) -> CodeType:
    """`labels` go by a block's place in `blocks_in`. Only the first process has to compile."""
    with contextlib.suppress(OSError), system.real_open(cache, "rb") as file:
        return marshal.loads(file.read())
    tree = ast.parse(source, path)
    blocks = list(blocks_in(tree))
    for place, label in labels:
        owner, block = blocks[place]
        call = ast.parse(f"{MARKER}({PREFIX + label!r})").body[0]
        for node in ast.walk(call):
            ast.copy_location(node, block[0])
        is_function = isinstance(owner, (ast.FunctionDef, ast.AsyncFunctionDef))
        block.insert(is_function and ast.get_docstring(owner) is not None, call)  # type: ignore[arg-type]
    code = compile(tree, path, "exec", dont_inherit=True)
    with contextlib.suppress(OSError):
        with system.real_open(f"{cache}.{os.getpid()}", "wb") as draft:
            draft.write(marshal.dumps(code))
        os.replace(draft.name, cache)
    return code


def labels_in(code: CodeType) -> set[str]:
    constants: Iterator[Any] = (each for inner in _with_inner(code) for each in inner.co_consts)
    return {each[len(PREFIX) :] for each in constants if isinstance(each, str) and each.startswith(PREFIX)}


def twin_in(module: CodeType, code: CodeType) -> CodeType:
    place = code.co_name, code.co_firstlineno
    return next((each for each in _with_inner(module) if (each.co_name, each.co_firstlineno) == place), code)


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner(constant)
