"""Turns pure functions into a program, by calling them with stand-ins that record what is done to them."""

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from .blocks import Leaf, Spec
from .elements import Element, as_element, flatten, unflatten
from .program import Keep, Operand, Operation, Program, Value
from .purity import is_numpy_ufunc, why_not_pure
from .stages import Step


class Trace(NamedTuple):
    program: Program
    traced: int  # how many of the first steps the program stands for
    obstacle: str | None  # why the next step could not be traced


def trace(steps: Sequence[Step], spec: Spec) -> Trace:
    """Trace as many of the first steps as can be, for elements of type `spec`."""
    recorder = _Recorder()
    inputs = outputs = tuple(recorder.new_value(leaf) for leaf in spec.leaves)
    structure, traced, obstacle = spec.structure, 0, None
    for step in steps:
        if obstacle := _why_not_traceable(step, spec):
            break
        start = len(recorder.instructions)
        element = unflatten(structure, [_Tracer(recorder, value) for value in outputs])
        try:
            with np.errstate(all="raise"):  # a warning about constants is owed to every element
                result = step.function(*element) if type(element) is tuple else step.function(element)
            if step.is_filter:
                recorder.keep(result)
                result = element  # a dict may have been updated in place
            next_structure, leaves = flatten(as_element(result))
            next_outputs = tuple(map(recorder.output, leaves))
        except Exception as error:
            # Whatever went wrong will go wrong again, at its element, when the function is called for it.
            obstacle = f"it raised {type(error).__name__}"
        if obstacle := recorder.refusal or obstacle:
            del recorder.instructions[start:]
            break
        structure, outputs, traced = next_structure, next_outputs, traced + 1
    return Trace(Program(inputs, tuple(recorder.instructions), outputs, structure), traced, obstacle)


def _why_not_traceable(step: Step, spec: Spec) -> str | None:
    if any(leaf.dtype.hasobject for leaf in spec.leaves):
        return "its elements hold Python objects"
    return why_not_pure(step.function)


class _Untraceable(Exception):
    pass


class _Recorder:
    def __init__(self) -> None:
        self.instructions: list[Operation | Keep] = []
        self.refusal: str | None = None  # kept here, since the function may swallow the exception
        self._values = 0

    def refuse(self, reason: str) -> NoReturn:
        self.refusal = self.refusal or reason
        raise _Untraceable(reason)

    def new_value(self, leaf: Leaf) -> Value:
        self._values += 1
        return Value(self._values - 1, leaf)

    def record(self, name: str, call: Callable[..., Any], arguments: Sequence[object]) -> "_Tracer":
        operands = tuple(map(self._operand, arguments))
        if call is operator.pow and any(map(_is_array_of_rank_0, arguments)):
            self.refuse("it takes a power of a 0-d array")  # which rounds unlike that of a scalar
        try:
            leaf = _result_leaf(name, call, *map(_signature, operands))
        except Exception as error:
            self.refuse(f"{name} cannot run on blocks of these operands ({error})")
        operation = Operation(name, operands, self.new_value(leaf), call)
        self.instructions.append(operation)
        return _Tracer(self, operation.result)

    def keep(self, result: object) -> None:
        condition = self.output(as_element(result))
        if condition.leaf != (np.dtype(bool), ()):
            self.refuse("it does not return a scalar bool")
        self.instructions.append(Keep(condition))

    def output(self, leaf: object) -> Value:
        if type(leaf) is _Tracer:
            return self._operand(leaf)  # type: ignore[return-value]
        if not isinstance(leaf, np.generic):
            self.refuse(f"it returns a constant {type(leaf).__name__}")
        return self.record("constant", _identity, [leaf])._value

    def _operand(self, argument: object) -> Operand:
        if type(argument) is _Tracer and argument._recorder is self:
            return argument._value
        if type(argument) is np.ndarray:
            return argument.copy() if argument.ndim else self._operand(argument[()])
        if type(argument) in (bool, int, float) or issubclass(type(argument), np.generic):
            return argument  # type: ignore[return-value]
        self.refuse(f"it computes with a {type(argument).__name__}")


def _is_array_of_rank_0(argument: object) -> bool:
    return isinstance(argument, np.ndarray) and not argument.shape


def _identity(value: Any) -> Any:
    return value


def _signature(operand: Operand) -> object:
    """All that an operand contributes to a result's type."""
    if isinstance(operand, Value):
        return operand.leaf
    return Leaf(operand.dtype, operand.shape) if isinstance(operand, np.ndarray) else operand


@functools.lru_cache(maxsize=4096, typed=True)
def _result_leaf(name: str, call: Callable[..., Any], *signatures: Any) -> Leaf:
    """Ask NumPy, by trying the operation on one element and on a block."""
    leaves = [signature for signature in signatures if isinstance(signature, Leaf)]

    def samples(as_block: bool) -> list[Any]:
        return [
            np.ones(1 if as_block or each.shape else (), each.dtype)[()] if isinstance(each, Leaf) else each
            for each in signatures
        ]

    with np.errstate(all="ignore"):
        dtype = call(*samples(as_block=False)).dtype
        block_dtype = vars(np)[name](*samples(as_block=True)).dtype if name not in _OWN_NAMES else dtype
    if dtype != block_dtype:
        raise TypeError(f"an element gives {dtype}, but a block gives {block_dtype}")
    for involved in (dtype, *(each.dtype for each in signatures if isinstance(each, Leaf | np.generic))):
        if not _is_traceable(involved):
            raise TypeError(f"{involved} is not traced")
    return Leaf(dtype, np.broadcast_shapes(*(leaf.shape for leaf in leaves)))


_OWN_NAMES = ("astype", "constant")


def _is_traceable(dtype: np.dtype) -> bool:
    # Not complex: its scalar and vector products round differently.
    return dtype.kind in "biuf" and dtype.itemsize <= 8 and dtype.isnative


@functools.cache
def _cast_to(dtype_code: str) -> Callable[[Any], Any]:
    return operator.methodcaller("astype", dtype_code)


class _Tracer:
    """Stands for a scalar or an array of every element."""

    __slots__ = ("_is_array", "_recorder", "_value")

    def __init__(self, recorder: _Recorder, value: Value) -> None:
        self._recorder = recorder
        self._value = value
        self._is_array = bool(value.leaf.shape)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """So that `isinstance` answers as it would for an element."""
        return np.ndarray if self._is_array else self.dtype.type

    @property
    def dtype(self) -> np.dtype:
        return self._value.leaf.dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self._value.leaf.shape

    def astype(self, dtype: Any) -> Element:
        for involved in (self.dtype, dtype := np.dtype(dtype)):
            if not _is_traceable(involved):
                self._recorder.refuse(f"{involved} is not traced")
        result = self._recorder.record("astype", _cast_to(dtype.char), [self])
        result._is_array = self._is_array
        return result

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *arguments: object, **keywords: object
    ) -> Element:
        if (
            method != "__call__"
            or keywords
            or ufunc.nout != 1
            or ufunc.signature
            or not is_numpy_ufunc(ufunc)
        ):
            self._recorder.refuse(f"it uses {ufunc.__name__} in a way that is not traced")
        call: Callable[..., Any] = ufunc
        if type(arguments[0]) is not _Tracer and type(arguments[0]) not in (bool, int, float):
            # `np.int32(2) * x` arrives here just as `np.multiply(np.int32(2), x)` does. Only the first
            # reports overflow, so assume it; but the two forms of a float power can differ in value.
            call = _OPERATOR_OF.get(ufunc.__name__, ufunc)
        result = self._recorder.record(ufunc.__name__, call, arguments)
        if call is operator.pow and result.dtype.kind == "f":
            self._recorder.refuse("it raises a NumPy constant to a power")
        return result

    def __array_function__(self, function: object, types: object, arguments: Any, keywords: Any) -> Element:
        if function is not np.where or len(arguments) != 3:
            self._recorder.refuse(f"it calls {getattr(function, '__name__', function)}")
        result = self._recorder.record("where", np.where, arguments)
        result._is_array = True  # even for scalars, `np.where` returns an array
        return result

    def __getattr__(self, name: str) -> NoReturn:
        self._recorder.refuse(f"it uses .{name}")


_ARITHMETIC = {
    "add": "add",
    "sub": "subtract",
    "mul": "multiply",
    "truediv": "divide",
    "floordiv": "floor_divide",
    "mod": "remainder",
    "pow": "power",
    "lshift": "left_shift",
    "rshift": "right_shift",
    "and": "bitwise_and",
    "or": "bitwise_or",
    "xor": "bitwise_xor",
}
_OTHER_OPERATORS = {
    "lt": "less",
    "le": "less_equal",
    "gt": "greater",
    "ge": "greater_equal",
    "eq": "equal",
    "ne": "not_equal",
    "neg": "negative",
    "pos": "positive",
    "abs": "absolute",
    "invert": "invert",
}
_OPERATOR_OF = {name: getattr(operator, f"__{method}__") for method, name in _ARITHMETIC.items()}
_REFUSED = {
    "it branches on a value": "bool",
    "it converts a value": "array int float complex index round trunc floor ceil hash repr str format bytes",
    "it looks inside an array": "len iter contains getitem setitem",
}


def _operator(method: str, name: str, form: str) -> Callable[..., Element]:
    call = getattr(operator, f"__{method}__")

    def apply(self: _Tracer, *others: object) -> Element:
        if form == "i" and self._is_array:
            self._recorder.refuse("it updates an array in place")
        return self._recorder.record(name, call, [*others, self] if form == "r" else [self, *others])

    return apply


def _refusing(reason: str) -> Callable[..., Element]:
    return lambda self, *arguments, **keywords: self._recorder.refuse(reason)


def _add_special_methods() -> None:
    for method, name in (_ARITHMETIC | _OTHER_OPERATORS).items():
        for form in ("", "r", "i") if method in _ARITHMETIC else ("",):
            setattr(_Tracer, f"__{form}{method}__", _operator(method, name, form))
    for reason, methods in _REFUSED.items():
        for method in methods.split():
            setattr(_Tracer, f"__{method}__", _refusing(reason))


_add_special_methods()
