"""Decides which functions may be traced: those proved pure from their bytecode, and those marked `@pure`."""

import dis
import functools
import operator
from collections.abc import Callable
from types import BuiltinFunctionType, CodeType, FunctionType
from typing import Any, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from .elements import SCALAR_TYPES

P = ParamSpec("P")
R = TypeVar("R")

# A table rather than an attribute, which `functools.wraps` would copy to an impure decorator's wrapper.
_MARKED: WeakKeyDictionary[Callable[..., Any], Callable[..., Any]] = WeakKeyDictionary()

# Instructions of Python 3.11 to 3.14 that only move or combine values. Any other one ends the proof.
_HARMLESS = frozenset(
    """
    BINARY_OP BINARY_SLICE BINARY_SUBSCR BUILD_CONST_KEY_MAP BUILD_LIST BUILD_MAP BUILD_SLICE BUILD_TUPLE
    CALL CALL_KW COMPARE_OP COPY COPY_FREE_VARS DICT_UPDATE KW_NAMES LIST_APPEND LIST_EXTEND LIST_TO_TUPLE
    LOAD_CONST LOAD_FAST LOAD_FAST_BORROW LOAD_FAST_BORROW_LOAD_FAST_BORROW LOAD_FAST_LOAD_FAST
    LOAD_SMALL_INT NOP POP_TOP PRECALL PUSH_NULL RESUME RETURN_CONST RETURN_VALUE STORE_FAST
    STORE_FAST_LOAD_FAST STORE_FAST_STORE_FAST SWAP UNARY_INVERT UNARY_NEGATIVE UNARY_POSITIVE UNPACK_SEQUENCE
    """.split()  # noqa: SIM905
)
_HARMLESS_INTRINSICS = ("INTRINSIC_UNARY_POSITIVE", "INTRINSIC_LIST_TO_TUPLE")
_ELEMENT_ATTRIBUTES = ("astype", "dtype")
# Not every scalar type: `np.datetime64("now")` reads the clock.
_NUMBER_TYPES = frozenset(kind for kind in SCALAR_TYPES if issubclass(kind, np.number | np.bool_))
_MISSING = object()
_BUILTINS = {"abs": abs, "bool": bool, "float": float, "int": int}
_OPERATOR_NAMES = (
    "abs add and_ eq floordiv ge gt invert le lshift lt mod mul ne neg or_ pos pow rshift sub truediv xor"
)
_OPERATORS = frozenset(getattr(operator, name) for name in _OPERATOR_NAMES.split())


def pure(function: Callable[P, R]) -> Callable[P, R]:
    """Promise that `function` has no side effects and that what it reads stays the same during an iteration.

    It may then be traced, so it is called any number of times, with stand-ins for its arguments.
    """
    if not callable(function):
        raise TypeError(f"pure needs a function, not {type(function).__name__}")

    @functools.wraps(function)
    def marked(*arguments: P.args, **keywords: P.kwargs) -> R:
        return function(*arguments, **keywords)

    _MARKED[marked] = function
    return marked


def _is_marked(function: object) -> bool:
    return type(function) is FunctionType and function in _MARKED


def unwrapped(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` without the extra call that `pure` adds."""
    return _MARKED[function] if _is_marked(function) else function


def is_numpy_ufunc(value: object) -> bool:
    """False for others' ufuncs: one from `np.frompyfunc` can do anything."""
    return isinstance(value, np.ufunc) and vars(np).get(value.__name__) is value


def why_not_pure(function: object) -> str | None:
    """None if `function` is known to be pure, and otherwise what stands in the way of knowing."""
    if _is_marked(function) or is_numpy_ufunc(function) or function is abs:
        return None
    if type(function) is BuiltinFunctionType and function in _OPERATORS:
        return None
    if type(function) is functools.partial:
        if all(map(_is_constant, (*function.args, *function.keywords.values()))):
            return why_not_pure(function.func)
        return "it is bound to a value that can change"
    if type(function) is not FunctionType:
        return "it is not a plain Python function"
    if not all(
        map(_is_constant, (*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()))
    ):
        return "it has a default that can change"
    obstacle, reads = _scan(function.__code__)
    for name, attribute in reads:
        if not _is_fixed(_look_up(function, name), name, attribute):
            return f"it reads {name}.{attribute}" if attribute else f"it reads {name}"
    return obstacle


def _is_constant(value: object) -> bool:
    if type(value) is tuple:
        return all(map(_is_constant, value))
    if type(value) is type:
        return value in _NUMBER_TYPES
    return type(value) in (bool, int, float, str, type(None), *_NUMBER_TYPES) or is_numpy_ufunc(value)


def _is_fixed(value: object, name: str, attribute: str | None) -> bool:
    """Whether an outside name is an import or a definition. A variable could be rebound between elements."""
    if value is np:
        member = vars(np).get(attribute or "", _MISSING)
        return member is np.where or _is_constant(member)
    if attribute is not None:
        return False
    if _is_marked(value):
        return getattr(value, "__name__", None) == name
    if name in _BUILTINS:
        return value is _BUILTINS[name]
    return value is vars(np).get(name, _MISSING) and (value is np.where or _is_constant(value))


def _look_up(function: Any, name: str) -> object:
    free_names = function.__code__.co_freevars
    if name not in free_names:
        return function.__globals__.get(name, function.__builtins__.get(name, _MISSING))
    try:
        return (function.__closure__ or ())[free_names.index(name)].cell_contents
    except ValueError:  # not assigned yet
        return _MISSING


@functools.lru_cache(maxsize=4096)
def _scan(code: CodeType) -> tuple[str | None, tuple[tuple[str, str | None], ...]]:
    """The first obstacle in `code`, and the outside names that it reads, each with the attribute taken."""
    reads: list[tuple[str, str | None]] = []
    after_read = False
    for instruction in dis.get_instructions(code):
        name, argument = instruction.opname, instruction.argval
        if name == "EXTENDED_ARG":
            continue
        if name in ("LOAD_GLOBAL", "LOAD_DEREF"):
            reads.append((argument, None))
        elif name in ("LOAD_ATTR", "LOAD_METHOD"):
            if after_read:
                reads[-1] = (reads[-1][0], argument)
            elif argument not in _ELEMENT_ATTRIBUTES:
                return f"it uses .{argument}", tuple(reads)
        elif "JUMP" in name or name in ("TO_BOOL", "UNARY_NOT", "GET_ITER"):
            return "it branches", tuple(reads)
        elif name not in _HARMLESS and not (
            name == "CALL_INTRINSIC_1" and instruction.argrepr in _HARMLESS_INTRINSICS
        ):
            return f"it does more than compute a value ({name})", tuple(reads)
        after_read = name in ("LOAD_GLOBAL", "LOAD_DEREF")
    return ("it handles exceptions" if code.co_exceptiontable else None), tuple(reads)
