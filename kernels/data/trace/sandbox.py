"""Runs copies of functions that can neither have an effect nor read anything unnoticed.

A copy has the same bytecode, which was shown to do no more than compute. Its globals, closure and defaults
are frozen copies of the real ones, or proxies, and each of those is watched by the trace's guard.
"""

import builtins
import functools
import inspect
import math
import operator
from collections import namedtuple
from collections.abc import Callable, Iterator
from itertools import chain
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    WrapperDescriptorType,
)
from typing import Any, NoReturn

import numpy as np

from ..conversions import SCALAR_TYPES
from . import stand_ins
from .bytecode import scan
from .guards import Kind, Watches
from .purity import can_tell_stand_ins, is_marked, unwrapped
from .recorder import Untraceable
from .stand_ins import Table, is_numpy_ufunc
from .substitutes import FrozenDict, FrozenList, Members, NumberType, Opaque, PythonNumberType, array_maker

# Not every scalar type: `np.datetime64("now")` reads the clock.
_NUMBER_TYPES = frozenset(kind for kind in SCALAR_TYPES if issubclass(kind, np.number | np.bool_))
_CONSTANT_TYPES = {bool, int, float, complex, str, bytes, range, type(None), type(...), *_NUMBER_TYPES}
_BUILTINS = "abs all any bool dict divmod enumerate len list max min pow range reversed round"
_OPERATORS = "abs add and_ eq floordiv ge gt invert le lshift lt mod mul ne neg or_ pos pow rshift sub"
_PURE_FUNCTIONS = frozenset(
    id(function)
    for function in (
        *(vars(builtins)[name] for name in f"{_BUILTINS} slice sorted sum tuple zip".split()),
        *(vars(operator)[name] for name in f"{_OPERATORS} truediv xor".split()),
        *(value for value in vars(math).values() if type(value) is BuiltinFunctionType),
        *(np.arange, np.zeros, np.ones, *stand_ins.FUNCTIONS),
    )
)
_SUBSTITUTES = {
    **{id(kind): PythonNumberType(kind) for kind in (int, float)},
    **{id(make): array_maker(make) for make in (np.array, np.asarray, np.ascontiguousarray)},
}
_FIELD = type(namedtuple("Pair", "first").first)  # type: ignore[attr-defined]
_TUPLE_METHODS = ("_replace", "_asdict", "_fields", "count", "index")  # which any named tuple has
_PLAIN_DESCRIPTORS = (FunctionType, staticmethod, classmethod, MemberDescriptorType, _FIELD)
# Comparing more than this before each draw would take longer than calling the function does.
_MOST_ITEMS = 256
_MOST_BYTES = 16 << 10  # beyond a few times the size of an element


class Sandbox:
    def __init__(self, element_bytes: int) -> None:
        self.variables = Watches()  # checked before each draw
        self.definitions = Watches()  # a function's code, or a name in NumPy: checked before each block
        self.trusts = False  # whether to call a marked function as it is
        self.met_mark = False
        self._attributes: set[str] = set()
        self._named_tuples: set[type] = set()
        self._bytes_left = _MOST_BYTES + 4 * element_bytes
        self._items_left = _MOST_ITEMS
        self._copies: dict[int, tuple[object, Any]] = {}

    def admit(self, value: Any, name: str) -> Any:
        """What a copy sees in the place of `value`."""
        kind = type(value)
        if kind in _CONSTANT_TYPES or id(value) in _PURE_FUNCTIONS or is_numpy_ufunc(value):
            return value
        if id(value) in _SUBSTITUTES:
            return _SUBSTITUTES[id(value)]
        if id(value) not in self._copies:
            self._copies[id(value)] = value, _Proxy(self, value, name)  # for a list that holds itself
            if (frozen := self._freeze(value, name)) is not None:
                self._copies[id(value)] = value, frozen
        return self._copies[id(value)][1]

    def allow_named_tuple(self, kind: type) -> None:
        self._named_tuples.add(kind)

    def check_named_tuples(self) -> None:
        """They are real, so their methods would run outside the sandbox."""
        for kind in self._named_tuples:
            for name in _own_behaviour(kind):
                raise Untraceable(f"{kind.__name__} has its own {name}")
            for name in self._attributes.intersection(dir(kind)).difference(_TUPLE_METHODS, kind._fields):  # type: ignore[attr-defined]
                raise Untraceable(f"it uses {kind.__name__}.{name}")

    def _freeze(self, value: Any, name: str) -> Any:
        kind = type(value)
        if issubclass(kind, np.dtype):
            return value if value.kind in "biufc" else None
        if kind is type and value in _NUMBER_TYPES:
            return NumberType(value)
        if kind is type and issubclass(value, Exception):
            return Exception
        if kind is slice:
            return slice(*(self.admit(part, name) for part in (value.start, value.stop, value.step)))
        if kind is np.ndarray:
            return self._freeze_array(value)
        if kind not in (tuple, list, dict, set, frozenset) or len(value) > self._items_left:
            return None
        self._items_left -= len(value)
        if kind in (set, frozenset):
            return Members(
                self.variables.add(Kind.ITEMS, value, None, frozenset(value)) if kind is set else value
            )
        items = tuple(chain.from_iterable(value.items()) if kind is dict else value)
        if kind is not tuple:
            self.variables.add(Kind.ITEMS, value, None, items)
        frozen = [self.admit(item, f"an item of {name}") for item in items]
        if kind is dict:
            are_plain = all(type(key) in _CONSTANT_TYPES for key in items[::2])
            return FrozenDict(zip(frozen[::2], frozen[1::2], strict=True)) if are_plain else None
        return tuple(frozen) if kind is tuple else FrozenList(frozen)

    def _freeze_array(self, array: np.ndarray) -> np.ndarray | None:
        if array.dtype.kind not in "biuf" or not array.flags.forc or array.nbytes > self._bytes_left:
            return None
        self._bytes_left -= array.nbytes
        data = self.variables.add(Kind.BYTES, array, array.shape, array.tobytes("A"))
        self.variables.add(Kind.ATTRIBUTE, array, "dtype", array.dtype)
        kind = Table if array.ndim else np.ndarray
        return kind(array.shape, array.dtype, data, order="C" if array.flags.c_contiguous else "F")

    def attribute(self, holder: Any, name: str, label: str) -> Any:
        if type(holder) is ModuleType and name in vars(holder):
            watches = self.definitions if holder in (np, math, operator) else self.variables
            return self.admit(watches.add(Kind.ENTRY, vars(holder), name, vars(holder)[name]), label)
        has_plain_lookup = type(type(holder).__getattribute__) is WrapperDescriptorType
        stored = inspect.getattr_static(holder, name, holder)
        if type(stored) is property and not issubclass(type(holder), type) and has_plain_lookup:
            self.variables.add(Kind.ATTRIBUTE, holder, "__class__", type(holder))
            self.definitions.add(Kind.ATTRIBUTE, type(holder), name, stored)
            return self.admit(stored.fget, label)(self.admit(holder, "self"))
        is_computed = hasattr(type(stored), "__get__") and type(stored) not in _PLAIN_DESCRIPTORS
        if stored is holder or is_computed or not has_plain_lookup:
            raise Untraceable(f"it reads {label}, which cannot be watched")
        return self.admit(self.variables.add(Kind.ATTRIBUTE, holder, name, getattr(holder, name)), label)

    def callable_for(self, function: Any, name: str) -> Callable[..., Any]:
        kind = type(function)
        if is_marked(function):
            self.met_mark = True
            if not self.trusts:
                return self.admit(unwrapped(function), name)
            if can_tell_stand_ins(unwrapped(function)):
                raise Untraceable("it asks for a type or an identity, which a stand-in cannot give")
            return function
        if kind is FunctionType:
            return self._copy(function)
        if kind is MethodType:
            return functools.partial(
                self.admit(function.__func__, name), self.admit(function.__self__, "self")
            )
        if kind is functools.partial:
            keywords = self.admit(function.keywords, name)
            return functools.partial(
                self.admit(function.func, name), *self.admit(function.args, name), **keywords
            )
        if kind is type and function.__bases__ == (tuple,) and hasattr(function, "_fields"):
            self.allow_named_tuple(function)
            self.check_named_tuples()
            return function
        if type(method := inspect.getattr_static(kind, "__call__", None)) is FunctionType:
            self.variables.add(Kind.ATTRIBUTE, function, "__class__", kind)
            self.definitions.add(Kind.ATTRIBUTE, kind, "__call__", method)
            return functools.partial(self._copy(method), self.admit(function, "self"))
        raise Untraceable(f"it calls {name}" if name else "it is not a plain Python function")

    def _copy(self, function: Any) -> FunctionType:
        code = self.definitions.add(Kind.ATTRIBUTE, function, "__code__", function.__code__)
        # A call that needed no default is not changed by one.
        defaults, keyword_defaults = (
            (value := getattr(function, name)) and self.variables.add(Kind.ATTRIBUTE, function, name, value)
            for name in ("__defaults__", "__kwdefaults__")
        )
        found = scan(code)
        if found.obstacle:
            raise Untraceable(found.obstacle)
        self._attributes |= found.attributes
        names: dict[str, Any] = {"__builtins__": builtins}
        for name in found.global_names:
            for scope, watches in (
                (function.__globals__, self.variables),
                (function.__builtins__, self.definitions),
            ):
                if type(scope) is not dict:
                    raise Untraceable(f"it reads {name}, which cannot be watched")
                if (value := watches.add(Kind.ENTRY, scope, name, scope.get(name, scope))) is not scope:
                    names[name] = self.admit(value, name)
                    break
            else:
                raise Untraceable(f"it reads {name}, which is not defined")
        cells = tuple(map(self._copy_cell, function.__closure__ or (), code.co_freevars))
        defaults = defaults and tuple(self.admit(value, "a default") for value in defaults)
        copy = FunctionType(_with_searchable_sets(code), names, None, defaults, cells)
        copy.__kwdefaults__ = keyword_defaults and dict(self.admit(keyword_defaults, "a default"))
        return copy

    def _copy_cell(self, cell: CellType, name: str) -> CellType:
        try:
            contents = cell.cell_contents
        except ValueError:
            contents = cell
        if (contents := self.variables.add(Kind.CELL, cell, None, contents)) is cell:
            raise Untraceable(f"it reads {name}, which is not defined")
        return CellType(self.admit(contents, name))


def _own_behaviour(kind: Any) -> Iterator[str]:
    """What a named tuple's class has changed of its operators, its fields and its usual methods."""
    for owner in kind.__mro__[: kind.__mro__.index(tuple)]:
        for name, member in vars(owner).items():
            function = getattr(member, "__func__", member)
            module = getattr(function, "__globals__", {}).get("__name__", "")
            is_stock = type(member) is _FIELD or module.startswith(("collections", "namedtuple_", "typing"))
            is_implicit = name.startswith("__") or name in (*_TUPLE_METHODS, "_make", *kind._fields)
            is_code = callable(function) or isinstance(member, property)
            only_describes = name.startswith(("__repr", "__str", "__annotate"))
            if is_implicit and is_code and not is_stock and not only_describes:
                yield name


def _with_searchable_sets(code: CodeType) -> CodeType:
    if not any(type(constant) is frozenset for constant in code.co_consts):
        return code
    return code.replace(co_consts=tuple(Members(c) if type(c) is frozenset else c for c in code.co_consts))


class _Proxy(Opaque):
    """A module, an object or a function. Its attributes can be read, and it can be called."""

    __slots__ = ("parts",)

    def __init__(self, sandbox: Sandbox, value: object, name: str) -> None:
        self.parts = sandbox, value, name

    def __getattribute__(self, attribute: str) -> Any:
        if attribute.startswith("__"):  # only Python and NumPy ask for these
            return object.__getattribute__(self, attribute)
        sandbox, value, name = object.__getattribute__(self, "parts")
        return sandbox.attribute(value, attribute, f"{name or 'self'}.{attribute}")

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        sandbox, value, name = object.__getattribute__(self, "parts")
        return sandbox.callable_for(value, name)(*arguments, **keywords)

    def refuse_use(self, *arguments: object, **keywords: object) -> NoReturn:
        _, _, name = object.__getattribute__(self, "parts")
        raise Untraceable(f"it reads {name}, which cannot be watched")
