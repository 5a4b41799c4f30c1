"""What a sandboxed function gets for containers and types: they know stand-ins, and cannot change."""

import functools
import operator
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from . import stand_ins
from .recorder import Untraceable
from .stand_ins import is_stand_in


class Opaque:
    """Refuses whatever is done to it, so that it never answers differently from what it replaces."""

    __slots__ = ()

    def refuse_use(self, *arguments: object, **keywords: object) -> NoReturn:
        raise Untraceable("it uses a set or a number type in a way that is not traced")


def _refuse(self: Opaque, *arguments: object, **keywords: object) -> NoReturn:
    type(self).refuse_use(self)


for _method in (
    *"bool eq ne lt le gt ge hash len iter contains getitem setitem delitem index int float".split(),  # noqa: SIM905
    *"array array_ufunc repr str format neg pos abs invert round trunc floor ceil".split(),  # noqa: SIM905
    *(
        form + name
        for name in "add sub mul truediv floordiv mod divmod pow matmul and or xor lshift rshift".split()  # noqa: SIM905
        for form in ("", "r")
    ),
):
    setattr(Opaque, f"__{_method}__", _refuse)


class NumberType(Opaque):
    """Such as `np.float32`: NumPy takes it as a dtype, and it converts stand-ins too."""

    __slots__ = ("dtype",)

    def __init__(self, kind: type) -> None:
        self.dtype = np.dtype(kind)

    def __call__(self, *arguments: Any) -> Any:
        if len(arguments) == 1 and is_stand_in(arguments[0]):
            if arguments[0].dtype.kind == "f" and self.dtype.kind != "f":
                self.refuse_use()  # unlike `astype`, it may raise for a NaN
            return stand_ins.cast(arguments[0], self.dtype.type)
        return self.dtype.type(*arguments)


class PythonNumberType(Opaque):
    """`int` or `float`, which serve as dtypes too."""

    __slots__ = ("_kind", "dtype")

    def __init__(self, kind: type) -> None:
        self._kind, self.dtype = kind, np.dtype(kind)

    def __call__(self, *arguments: Any) -> Any:
        if len(arguments) == 1 and is_stand_in(x := arguments[0]) and not x.shape and x.dtype != np.uint64:
            return PythonNumber(x.astype(self.dtype))
        return self._kind(*arguments)


class PythonNumber(Opaque):
    """Can only be returned, which makes it a NumPy scalar again: Python's arithmetic is not NumPy's."""

    __slots__ = ("_scalar",)

    def __init__(self, scalar: Any) -> None:
        self._scalar = scalar

    def __getattr__(self, name: str) -> NoReturn:
        self.refuse_use()

    def refuse_use(self, *arguments: object, **keywords: object) -> NoReturn:
        raise Untraceable("it computes with int() or float() of a value")


def returned(leaf: Any) -> Any:
    return leaf._scalar if type(leaf) is PythonNumber else leaf


def array_maker(make: Callable[..., Any]) -> Callable[..., Any]:
    """For `np.asarray` and its like, which ask no stand-in what to do."""

    def convert(value: Any, dtype: Any = None, **keywords: Any) -> Any:
        if not is_stand_in(value):
            return make(value, dtype, **keywords)
        if keywords or not value.shape:
            raise Untraceable(f"it uses {make.__name__} in a way that is not traced")
        return stand_ins.cast(value, lambda array: make(array, dtype))

    return convert


class Members(Opaque):
    """A set, which would otherwise ask a stand-in for its hash."""

    __slots__ = ("_members",)

    def __init__(self, members: frozenset) -> None:
        self._members = members

    def __contains__(self, value: Any) -> bool:
        if not all(type(member) in (int, str) for member in self._members):
            self.refuse_use()
        if not is_stand_in(value) or not isinstance(value, np.integer):
            return value in self._members
        numbers = sorted(member for member in self._members if type(member) is int)
        return bool(functools.reduce(operator.or_, (value == number for number in numbers), False))


def _refuse_change(self: object, *arguments: object) -> NoReturn:
    raise Untraceable("it changes a list or a dict outside itself")


class FrozenList(list):
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse_change


class FrozenDict(dict):
    __setitem__ = __delitem__ = __ior__ = _refuse_change
