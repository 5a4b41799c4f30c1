"""The `@pure` mark, for functions that are traced on their author's word."""

import builtins
import functools
import inspect
from collections.abc import Callable, Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any, ParamSpec, TypeVar
from weakref import WeakSet

from .bytecode import scan

P = ParamSpec("P")
R = TypeVar("R")

# A table rather than an attribute, which `functools.wraps` would copy to an impure decorator's wrapper.
_MARKED: WeakSet[Callable[..., Any]] = WeakSet()
_MOST_VISITED = 200


def pure(function: Callable[P, R]) -> Callable[P, R]:
    """Promise that `function` has no side effects and that what it reads stays the same during an iteration.

    It may then be traced, so it is called any number of times, with stand-ins and with made-up values.
    """
    if not callable(function):
        raise TypeError(f"pure needs a function, not {type(function).__name__}")

    @functools.wraps(function)
    def marked(*arguments: P.args, **keywords: P.kwargs) -> R:
        return function(*arguments, **keywords)

    _MARKED.add(marked)
    return marked


def is_marked(function: object) -> bool:
    return type(function) is FunctionType and function in _MARKED


def unwrapped(function: Any) -> Callable[..., Any]:
    """`function` without the extra call that `pure` adds."""
    return function.__closure__[0].cell_contents if is_marked(function) else function


def can_tell_stand_ins(function: object) -> bool:
    """Whether it, or code that it names, uses `type`, `id` or `is`, which no stand-in can answer for."""
    pending, seen = [(function, frozenset[str]())], set[int]()
    while pending and len(seen) < _MOST_VISITED:
        value, attributes = pending.pop()
        if value is type or value is id:
            return True
        if id(value) in seen or _is_library(value):
            continue
        seen.add(id(value))
        if type(value) is FunctionType:
            found = scan(value.__code__)
            if found.compares_identities:
                return True
            attributes = found.attributes
        elif type(value) is MethodType and type(value.__func__) is FunctionType:
            attributes = scan(value.__func__.__code__).attributes
        pending += [(each, attributes) for each in _named_by(value, attributes)]
    return False


def _is_library(value: object) -> bool:
    """NumPy's own Python code asks for types too, but then gives way to a stand-in's methods."""
    if type(value) is ModuleType:
        return value.__name__.partition(".")[0] == "numpy"
    return type(value) is FunctionType and (value.__module__ or "").partition(".")[0] == "numpy"


def _named_by(value: Any, attributes: frozenset[str]) -> Iterator[object]:
    if type(value) is FunctionType:
        for name in scan(value.__code__).global_names:
            yield value.__globals__.get(name, getattr(builtins, name, None))
        for cell in value.__closure__ or ():
            try:
                yield cell.cell_contents
            except ValueError:  # not assigned yet
                continue
    elif type(value) is MethodType:
        yield from (value.__func__, value.__self__)
    elif type(value) is functools.partial:
        yield value.func
    else:
        if type(call := inspect.getattr_static(type(value), "__call__", None)) is FunctionType:
            yield MethodType(call, value)
        yield from (inspect.getattr_static(value, name, None) for name in attributes)
