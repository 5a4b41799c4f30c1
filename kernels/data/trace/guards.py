"""Guards: what a trace read, so that a change to any of it can be noticed. run/guarded.cpp checks them."""

import contextvars
import enum
from typing import Any

import numpy as np

from ..._runtime.native import extension
from ..blocks import Guard


class Kind(enum.IntEnum):
    """What a watch, `(kind, holder, key, expected)`, compares with `expected`."""

    ENTRY = 0  # `holder[key]`, or the dict itself if there is none
    CELL = 1  # its contents, or the cell itself if it is empty
    ATTRIBUTE = 2
    ITEMS = 3  # those of a list, a set or a dict
    BYTES = 4  # those of an array whose shape is `key`
    CONTEXT = 5  # a context variable's value, or None


class Watches:
    """Collects a guard, with each thing watched once."""

    def __init__(self) -> None:
        self._watches: dict[object, tuple[int, Any, Any, Any]] = {}

    def add(self, kind: Kind, holder: object, key: object, expected: Any) -> Any:
        """Returns what was first expected there, so that a whole trace sees one value."""
        return self._watches.setdefault((kind, id(holder), key), (int(kind), holder, key, expected))[3]

    def __len__(self) -> int:
        return len(self._watches)

    @property
    def guard(self) -> Guard:
        return tuple(self._watches.values())


def holds(guard: Guard) -> bool:
    return extension("data").holds(guard)


def _find_errstate() -> contextvars.ContextVar:
    context = contextvars.Context()
    context.run(np.seterr, all="ignore")
    (variable,) = context
    return variable


ERRSTATE = _find_errstate()  # the variable in which NumPy keeps `np.errstate`


def errstate_guard() -> Guard:
    return ((int(Kind.CONTEXT), ERRSTATE, None, ERRSTATE.get(None)),)
