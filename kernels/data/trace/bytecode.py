"""Reads from a function's bytecode whether all that it can do is compute, and which names it reads."""

import dis
import functools
from collections.abc import Iterator
from types import CodeType, GeneratorType
from typing import NamedTuple

import numpy as np

# Instructions of Python 3.11 to 3.14 that only move or combine values. Any other one ends the proof.
_HARMLESS = frozenset(
    """
    BINARY_OP BINARY_SLICE BINARY_SUBSCR BUILD_CONST_KEY_MAP BUILD_LIST BUILD_MAP BUILD_SLICE BUILD_STRING
    BUILD_TUPLE CALL CALL_FUNCTION_EX CALL_KW COMPARE_OP CONTAINS_OP CONVERT_VALUE COPY COPY_FREE_VARS
    DELETE_FAST DELETE_SUBSCR DICT_MERGE DICT_UPDATE END_FOR EXTENDED_ARG FORMAT_SIMPLE FORMAT_VALUE
    FORMAT_WITH_SPEC FOR_ITER GET_ITER KW_NAMES LIST_APPEND LIST_EXTEND LIST_TO_TUPLE LOAD_ASSERTION_ERROR
    LOAD_CLOSURE LOAD_COMMON_CONSTANT LOAD_CONST LOAD_DEREF LOAD_FAST LOAD_FAST_AND_CLEAR LOAD_FAST_BORROW
    LOAD_FAST_BORROW_LOAD_FAST_BORROW LOAD_FAST_CHECK LOAD_FAST_LOAD_FAST LOAD_SMALL_INT MAKE_CELL
    MAKE_FUNCTION MAP_ADD NOP NOT_TAKEN POP_ITER POP_TOP PRECALL PUSH_NULL RAISE_VARARGS RERAISE RESUME
    RETURN_CONST RETURN_GENERATOR RETURN_VALUE SET_FUNCTION_ATTRIBUTE STORE_FAST STORE_FAST_LOAD_FAST
    STORE_FAST_STORE_FAST STORE_SUBSCR SWAP TO_BOOL UNARY_INVERT UNARY_NEGATIVE UNARY_NOT UNARY_POSITIVE
    UNPACK_EX UNPACK_SEQUENCE YIELD_VALUE
    INTRINSIC_LIST_TO_TUPLE INTRINSIC_STOPITERATION_ERROR INTRINSIC_UNARY_POSITIVE
    """.split()  # noqa: SIM905
)
_REASONS = {
    "IS_OP": "it compares identities",
    "STORE_ATTR": "it sets an attribute",
    "STORE_DEREF": "it sets a variable outside itself",
    "STORE_GLOBAL": "it sets a variable outside itself",
    **dict.fromkeys(["PUSH_EXC_INFO", "BEFORE_WITH", "LOAD_SPECIAL"], "it has a `try` or a `with`"),
}
# A function can get hold of real objects of these types. Of their attributes, only those below are safe.
_REACHABLE = (np.ndarray, np.float64, np.dtype, np.ufunc, list, dict, GeneratorType)
_SAFE_ATTRIBUTES = frozenset(
    """
    T all any argmax argmin astype char clip conj conjugate copy count cumsum data device dot dtype fields
    flatten get imag index item items itemsize keys kind max mean min name names nbytes ndim num prod ravel
    real repeat reshape round shape size squeeze std sum swapaxes take tolist transpose values var
    """.split()  # noqa: SIM905
)
_UNSAFE_ATTRIBUTES = frozenset(name for kind in _REACHABLE for name in dir(kind)) - _SAFE_ATTRIBUTES


class Scan(NamedTuple):
    obstacle: str | None
    global_names: tuple[str, ...]
    attributes: frozenset[str]
    compares_identities: bool


@functools.lru_cache(maxsize=4096)
def scan(outermost: CodeType) -> Scan:
    """Covers the lambdas and comprehensions inside it too."""
    obstacles, global_names, attributes = [], [], set()
    for code in _with_nested(outermost):
        previous = None
        for instruction in dis.get_instructions(code):
            name, argument = instruction.opname, instruction.argval
            if name == "CALL_INTRINSIC_1":
                name = instruction.argrepr
            if name == "LOAD_GLOBAL":
                global_names.append(argument)
            elif name in ("LOAD_ATTR", "LOAD_METHOD"):
                attributes.add(argument)
                if argument in _UNSAFE_ATTRIBUTES or argument.startswith("__"):
                    obstacles.append(f"it uses .{argument}")
            elif not (
                name in _HARMLESS
                or "JUMP" in name
                or (name == "STORE_DEREF" and argument not in outermost.co_freevars)
                or (name == "IS_OP" and previous == ("LOAD_CONST", None))
            ):
                obstacles.append(_REASONS.get(name, f"it does more than compute a value ({name})"))
            previous = name, argument
    first = obstacles[0] if obstacles else None
    return Scan(
        first, tuple(dict.fromkeys(global_names)), frozenset(attributes), _REASONS["IS_OP"] in obstacles
    )


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)
