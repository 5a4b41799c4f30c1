"""Stand-ins for an element's scalars and arrays, which record what is done to them.

Each NumPy type has a class of its own, with just the attributes that the type has. So a function that
inspects its argument is told the truth, or else is not traced.
"""

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np

from . import operations
from .operations import Traced
from .recorder import BOOL, Recorder

_ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
}
_OTHER_OPERATORS = {
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
    "neg": np.negative,
    "pos": np.positive,
    "abs": np.absolute,
    "invert": np.invert,
}
_OPERATOR_OF: dict[np.ufunc, Callable[..., Any]] = {
    ufunc: getattr(operator, f"__{method}__") for method, ufunc in _ARITHMETIC.items()
}
_REFUSED = {
    "it converts a value": "array int float complex index round trunc floor ceil hash bytes buffer",
    "it copies a value": "copy deepcopy reduce reduce_ex",
    "it writes to an array": "setitem delitem ipow",
    "it searches an array": "contains",
    "it multiplies matrices": "matmul rmatmul imatmul",
}
_SAME_FOR_ALL_ELEMENTS = ("dtype", "shape", "ndim", "size", "itemsize", "nbytes")
_RESHAPING = ("reshape", "ravel", "flatten", "squeeze", "expand_dims", "copy")
_MOVING = ("transpose", "swapaxes", "moveaxis", "flip", "fliplr", "flipud", "rot90", "roll")
_MODELLED_KEYWORDS = {
    "axes",
    "axis",
    "axis1",
    "axis2",
    "destination",
    "k",
    "order",
    "shape",
    "shift",
    "source",
}
FUNCTIONS = frozenset(
    vars(np)[name]
    for name in ("where", "clip", "shape", "ndim", "size", *_RESHAPING, *_MOVING)
    if name != "flatten"
)


class Formatted(Exception):
    """A value was put into a text. That is nearly always an error's message, so it just ends the path."""


class StandIn:
    """Stands for a scalar or an array of every element."""

    __slots__ = ("_is_shared", "_recorder", "_traced")

    def __init__(self, recorder: Recorder, traced: Traced, is_shared: bool) -> None:
        self._recorder = recorder
        self._traced = traced
        self._is_shared = is_shared  # whether another array may have its memory

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance` answers as it would for an element."""
        return type(self._traced.sample)

    def __getattr__(self, name: str) -> Any:
        found = getattr(self._traced.sample, name)  # or else the element's own AttributeError
        if name in ("__array_struct__", "__array_interface__"):
            self._recorder.refuse("it converts a value")
        is_known = name in _SAME_FOR_ALL_ELEMENTS and not isinstance(self, str | bytes)  # whose widths differ
        return found if is_known else self._recorder.refuse(f"it uses .{name}")

    def __dir__(self) -> list[str]:
        return dir(self._traced.sample)


class Table(np.ndarray):
    """An array that a function reads, and may index by a stand-in."""

    def __getitem__(self, key: Any) -> Any:
        if not is_stand_in(key):
            return super().__getitem__(key)
        found = operations.look_up(key._recorder, np.asarray(self), key._traced)
        return stand_in(key._recorder, found, is_shared=True)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """What is computed from it is what would be from a plain array."""
        return np.asarray(array)[()] if return_scalar else np.asarray(array)


def stand_in(recorder: Recorder, traced: Traced, *, is_shared: bool = False) -> Any:
    real: type = type(traced.sample)
    return _class_for(real)(recorder, traced, is_shared)


def is_stand_in(value: object) -> bool:
    return issubclass(type(value), StandIn)


def is_numpy_ufunc(value: object) -> bool:
    """False for others' ufuncs: one from `np.frompyfunc` can do anything."""
    return type(value) is np.ufunc and vars(np).get(value.__name__) is value


def traced_of(recorder: Recorder, value: Any) -> Traced:
    if value._recorder is not recorder:
        recorder.refuse("it kept a value from an earlier call")
    return value._traced


def cast(self: Any, call: Callable[[Any], Any]) -> Any:
    return _derived(self, operations.astype(self._recorder, self._traced, call))


def _arguments(self: StandIn, values: Any) -> list[Any]:
    recorder, arguments = self._recorder, []
    for value in values:
        if is_stand_in(value):
            value = traced_of(recorder, value)
        elif type(value) is Table:
            value = np.asarray(value)
        elif issubclass(type(value), list | tuple) and self._traced.value.leaf.shape:
            value = np.array(value)
        elif not (type(value) in (bool, int, float, np.ndarray) or issubclass(type(value), np.generic)):
            if refuse := getattr(type(value), "refuse_use", None):
                refuse(value)
            recorder.refuse(f"it computes with a {type(value).__name__}")
        arguments.append(value)
    return arguments


def _derived(source: StandIn, traced: Traced) -> Any:
    is_shared = np.may_share_memory(source._traced.sample, traced.sample)
    source._is_shared |= is_shared
    return stand_in(source._recorder, traced, is_shared=is_shared)


class _Probe(np.ndarray):
    """Shows which ufunc NumPy turns a call into, since that differs between its versions."""

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *arguments: object, **keywords: object) -> Any:
        return ufunc, arguments


def _as_numpy_would(self: StandIn, call: Callable[..., Any], *others: Any) -> Any:
    probe = np.zeros(2, self._traced.sample.dtype).view(_Probe)
    ufunc, arguments = call(probe, *others)
    arguments = [self if each is probe else each for each in arguments]
    return stand_in(
        self._recorder, operations.ufunc(self._recorder, ufunc, ufunc, _arguments(self, arguments))
    )


def _operator(method: str, ufunc: np.ufunc, is_reflected: bool = False) -> Callable[..., Any]:
    call = getattr(operator, f"__{method}__")

    def apply(self: StandIn, *others: object) -> Any:
        arguments = _arguments(self, [*others, self] if is_reflected else [self, *others])
        is_array_power = call is operator.pow and not is_reflected and self._traced.value.leaf.shape
        if is_array_power and not isinstance(arguments[1], Traced):
            return _as_numpy_would(self, call, arguments[1])
        return stand_in(self._recorder, operations.ufunc(self._recorder, ufunc, call, arguments))

    return apply


def _check_keywords(self: StandIn, name: str, keywords: dict[str, object]) -> None:
    for keyword in keywords.keys() - _MODELLED_KEYWORDS:
        self._recorder.refuse(f"it calls {name} with {keyword}=")


def _astype(self: StandIn, dtype: object, *others: object, copy: object = True, **keywords: object) -> Any:
    if others or keywords:
        self._recorder.refuse("it calls astype with an order or a rule for casting")
    return cast(self, lambda array: array.astype(dtype, copy=copy))


def _in_place(apply: Callable[..., Any]) -> Callable[..., Any]:
    def update(self: StandIn, other: object) -> StandIn:
        result = apply(self, other)._traced.value
        if self._is_shared or result.leaf != self._traced.value.leaf:
            self._recorder.refuse("it updates an array in place")
        self._traced = Traced(result, self._traced.sample)
        return self

    return update


def _array_ufunc(self: StandIn, ufunc: np.ufunc, method: str, *values: object, **keywords: object) -> Any:
    recorder = self._recorder
    if method != "__call__" or keywords or ufunc.nout != 1 or ufunc.signature or not is_numpy_ufunc(ufunc):
        recorder.refuse(f"it uses {ufunc.__name__} in a way that is not traced")
    call: Callable[..., Any] = ufunc
    first, *_ = arguments = _arguments(self, values)
    if isinstance(first, np.generic | np.ndarray):
        # `np.int32(2) * x` arrives here just as `np.multiply(np.int32(2), x)` does. Only the first
        # reports overflow, so assume it; but the two forms of a float power can differ in value.
        call = _OPERATOR_OF.get(ufunc, ufunc)
    traced = operations.ufunc(recorder, ufunc, call, arguments)
    if call is operator.pow and traced.sample.dtype.kind == "f":
        recorder.refuse("it raises a NumPy constant to a power")
    return stand_in(recorder, traced)


def _array_function(self: StandIn, function: Any, types: object, arguments: Any, keywords: Any) -> Any:
    name = getattr(function, "__name__", function)
    if function is np.where and len(arguments) == 3:
        return stand_in(self._recorder, operations.where(self._recorder, _arguments(self, arguments)))
    if function not in FUNCTIONS or function is np.where or not arguments or arguments[0] is not self:
        self._recorder.refuse(f"it calls {name}")
    rest = arguments[1:]
    if name in _SAME_FOR_ALL_ELEMENTS:
        return function(self._traced.sample, *rest, **keywords)
    if name == "clip":
        clipped = _clip(self, *rest, **{key.removeprefix("a_"): value for key, value in keywords.items()})
        function(self._traced.sample, *rest, **keywords)  # for NumPy's own complaint about the names
        return clipped
    _check_keywords(self, name, keywords)
    return _rearranged(
        self, name, lambda array: function(array, *rest, **keywords), *rest, *keywords.values()
    )


def _rearranging(name: str) -> Callable[..., Any]:
    def method(self: StandIn, *arguments: object, **keywords: object) -> Any:
        _check_keywords(self, name, keywords)
        call = operator.methodcaller(name, *arguments, **keywords)
        return _rearranged(self, name, call, *arguments, *keywords.values())

    return method


def _rearranged(self: StandIn, name: str, call: Callable[[Any], Any], *arguments: object) -> Any:
    if any(type(argument) in (str, bytes) and argument != "C" for argument in arguments):
        self._recorder.refuse(f"it calls {name} with an order")
    return _derived(
        self, operations.rearrange(self._recorder, self._traced, call, in_order=name in _RESHAPING)
    )


def _getitem(self: StandIn, key: object) -> Any:
    if any(map(is_stand_in, key if type(key) is tuple else [key])):
        self._recorder.refuse("it indexes by a value")
    return _rearranged(self, "getitem", lambda array: array[key])


def _iter(self: Any) -> Iterator[Any]:
    return map(self.__getitem__, range(len(self)))


def _clip(self: StandIn, min: Any = None, max: Any = None, *others: object, **keywords: object) -> Any:
    if others or keywords or any(is_stand_in(bound) or np.ndim(bound) for bound in (min, max)):
        self._recorder.refuse("it clips to something other than two numbers")
    return _as_numpy_would(self, np.ndarray.clip, min, max)


def _bool(self: StandIn) -> bool:
    recorder, (value, sample) = self._recorder, self._traced
    if value.leaf.size != 1 or not operations.is_traceable(sample.dtype):
        recorder.refuse("it branches on an array or a string")
    condition = recorder.cast(value, BOOL.dtype)
    return recorder.decide(recorder.record("reshape", [condition], BOOL) if value.leaf.shape else condition)


def _format(self: StandIn, *arguments: object) -> NoReturn:
    raise Formatted


def _refusing(reason: str) -> Callable[..., Any]:
    return lambda self, *arguments, **keywords: self._recorder.refuse(reason)


class _ForNumPyAlone:
    """A method that NumPy finds on the class, though an instance, like a real scalar, lacks it."""

    def __init__(self, method: Callable[..., Any]) -> None:
        self._method = method

    def __get__(self, instance: object, owner: type) -> Callable[..., Any]:
        if instance is not None:
            raise AttributeError
        return self._method


def _all_members() -> dict[str, Any]:
    members: dict[str, Any] = {
        "astype": _astype,
        "clip": _clip,
        "T": property(_rearranging("transpose")),
        "__array_ufunc__": _array_ufunc,
        "__array_function__": _array_function,
        "__bool__": _bool,
        "__divmod__": lambda self, other: (self // other, self % other),
        "__rdivmod__": lambda self, other: (other // self, other % self),
        "__getitem__": _getitem,
        "__iter__": _iter,
        "__len__": lambda self: len(self._traced.sample),
        **dict.fromkeys(["__format__", "__repr__", "__str__"], _format),
        **{name: _rearranging(name) for name in (*_RESHAPING, *_MOVING)},
        **{f"__{method}__": _operator(method, ufunc) for method, ufunc in _OTHER_OPERATORS.items()},
    }
    for method, ufunc in _ARITHMETIC.items():
        members[f"__{method}__"] = _operator(method, ufunc)
        members[f"__r{method}__"] = _operator(method, ufunc, is_reflected=True)
        members[f"__i{method}__"] = _in_place(_operator(method, ufunc))
    for reason, methods in _REFUSED.items():
        members |= {f"__{method}__": _refusing(reason) for method in methods.split()}
    return members


@functools.cache
def _class_for(real: type) -> type:
    members = {name: member for name, member in _all_members().items() if getattr(real, name, None)}
    if issubclass(real, np.flexible):  # a string or a record, which can only be passed on
        members |= {
            name: _refusing(f"it looks inside a {real.__name__}") for name in members if name[0] == "_"
        }
    elif real is not np.ndarray:
        members.pop("__getitem__", None)  # with it, Python would let a scalar be iterated
    if real is not np.ndarray:
        members["__array_ufunc__"] = _ForNumPyAlone(_array_ufunc)
        members["__array_function__"] = _ForNumPyAlone(_array_function)
    return type(real.__name__, (StandIn,), {"__slots__": (), "__hash__": None, **members})
