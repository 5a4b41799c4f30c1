"""Records one NumPy operation, with its promotion spelled out as casts.

NumPy itself says what the result's type is: each operation is also done to samples, which are real scalars
and arrays of zeros. So a mistake raises here just what it would raise for any element.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..specs import Leaf
from .program import Operand, Value
from .recorder import BOOL, Recorder

COMPARISONS = frozenset({"less", "less_equal", "greater", "greater_equal", "equal", "not_equal"})
NEVER_REPORT = COMPARISONS | {
    *("logical_and", "logical_or", "logical_xor", "logical_not", "isnan", "isinf", "isfinite", "signbit"),
    *("maximum", "minimum", "clip", "negative", "positive", "absolute"),
}
_REPORT_OVERFLOW = (operator.add, operator.sub, operator.mul, operator.neg, operator.abs)  # for scalars
# IEEE 754 fixes their results. NumPy picks among routines for the others by the strides that it is given.
EXACT = NEVER_REPORT | {
    *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "fmod", "sqrt", "square"),
    *("reciprocal", "floor", "ceil", "trunc", "rint", "sign", "fabs", "copysign"),
}
_LARGEST_SAMPLE = 4096  # items that are worth computing
_LARGEST_VIEWED = 1 << 22  # items; a view costs a table of its indices


class Traced(NamedTuple):
    value: Value
    sample: Any


def is_traceable(dtype: np.dtype) -> bool:
    # Not complex: its scalar and vector products round differently.
    return dtype.kind in "biuf" and dtype.itemsize <= 8 and dtype.isnative


def sample_of(leaf: Leaf) -> Any:
    return np.zeros(leaf.shape, leaf.dtype) if leaf.shape else np.zeros((), leaf.dtype)[()]


def ufunc(
    recorder: Recorder, function: np.ufunc, call: Callable[..., Any], arguments: Sequence[Any]
) -> Traced:
    """`call(*arguments)`, where `call` is the ufunc or an operator that stands for it."""
    sample = _try(recorder, call, arguments)
    leaf, name = Leaf(sample.dtype, sample.shape), function.__name__
    if name in COMPARISONS and (answer := _decided_by_range(function, arguments)) is not None:
        arguments, function, name = answer
    *dtypes, dtype = function.resolve_dtypes((*map(_promoted_as, arguments), None))
    if dtype != leaf.dtype or not all(map(is_traceable, dtypes)):
        recorder.refuse(f"{name} of these types is not traced")
    if dtypes[0].kind == "f" and name not in EXACT:
        _check_strides(recorder, name, arguments, leaf)
    on_scalars = not any(isinstance(each, Traced) and type(each.sample) is np.ndarray for each in arguments)
    if call is operator.pow and dtype.kind == "f" and not leaf.shape:
        name = _name_of_power(recorder, arguments, dtype, on_scalars)
    operands = [
        _converted(recorder, argument, dtype) for argument, dtype in zip(arguments, dtypes, strict=True)
    ]
    if dtypes[0].kind == "f":
        reports = name not in NEVER_REPORT or name.startswith("logical")  # of a signalling NaN
        if call is operator.mod and on_scalars and dtype == np.float16:  # which also computes the quotient
            recorder.record("floor_divide", operands, leaf, np.floor_divide, reports=True)
    elif name in ("floor_divide", "remainder", "fmod", "power"):
        second = operands[1]
        reports = not isinstance(second, np.generic) or int(second) < (name != "power")
    else:
        can_overflow = call in _REPORT_OVERFLOW and on_scalars and not leaf.shape and dtype.kind != "b"
        reports = can_overflow or name == "reciprocal"
    return Traced(recorder.record(name, operands, leaf, function, reports=reports), sample)


def where(recorder: Recorder, arguments: Sequence[Any]) -> Traced:
    sample = _try(recorder, np.where, arguments)
    # Unlike a ufunc, `np.where` makes an array of a Python number before it converts it.
    arguments = [np.asarray(each)[()] if type(each) in (int, float) else each for each in arguments]
    dtypes = (BOOL.dtype, sample.dtype, sample.dtype)
    operands = [
        _converted(recorder, argument, dtype) for argument, dtype in zip(arguments, dtypes, strict=True)
    ]
    return Traced(recorder.record("where", operands, Leaf(sample.dtype, sample.shape)), sample)


def astype(recorder: Recorder, argument: Traced, call: Callable[[Any], Any]) -> Traced:
    sample = _try(recorder, call, [argument])
    return Traced(recorder.cast(argument.value, sample.dtype), sample)


def rearrange(recorder: Recorder, argument: Traced, call: Callable[[Any], Any], *, in_order: bool) -> Traced:
    """`call` moves or picks items without looking at them. `in_order` if it only changes the shape."""
    value, sample = argument.value, call(argument.sample)
    if not isinstance(sample, np.ndarray | np.generic) or sample.dtype != value.leaf.dtype:
        recorder.refuse("it indexes in a way that is not traced")
    if sample.dtype.kind not in "biufc":
        recorder.refuse(f"{sample.dtype} is not traced")
    leaf = Leaf(sample.dtype, sample.shape)
    if in_order:
        return Traced(value if leaf == value.leaf else recorder.record("reshape", [value], leaf), sample)
    if max(value.leaf.size, leaf.size) > _LARGEST_VIEWED:
        recorder.refuse("it slices an array of millions of items")
    shape = value.leaf.shape
    indices: Any = None
    while (
        indices is None and (earlier := recorder.producers.get(value)) and earlier.name in ("reshape", "view")
    ):
        value, indices, *_ = *earlier.operands, None  # type: ignore[assignment]
    if indices is None:
        indices = np.arange(value.leaf.size, dtype=np.int32)
    return Traced(
        recorder.record("view", [value, np.array(call(indices.reshape(shape)), order="C")], leaf), sample
    )


def look_up(recorder: Recorder, table: np.ndarray, index: Traced) -> Traced:
    """`table[index]`. An index that is out of bounds makes its block fail."""
    dtype, shape = index.value.leaf
    if dtype.kind not in "iu" or dtype == np.uint64 or not table.size or not is_traceable(table.dtype):
        recorder.refuse("it indexes in a way that is not traced")
    sample = np.zeros_like(table)[np.zeros_like(index.sample)[()]]
    rows, numbers = np.int64(len(table)), Leaf(np.dtype(np.int64), shape)
    row = recorder.cast(index.value, numbers.dtype)
    if dtype.kind == "i":
        from_end = recorder.record("add", [row, rows], numbers, np.add)
        row = recorder.record(
            "where", [recorder.apply(np.less, row, np.int64(0), shape=shape), from_end, row], numbers
        )
    row = recorder.cast(row, np.dtype(np.uint64))
    outside = recorder.apply(np.greater_equal, row, np.uint64(rows), shape=shape)
    recorder.record("fail", [outside], outside.leaf, reports=True)
    row = recorder.cast(row, np.dtype(np.int32))
    row = recorder.record("where", [outside, np.int32(0), row], row.leaf)
    return Traced(recorder.record("look_up", [row, table.copy()], Leaf(sample.dtype, sample.shape)), sample)


def _try(recorder: Recorder, call: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """A sample of the result."""
    samples = [each.sample if isinstance(each, Traced) else each for each in arguments]
    arrays = [each for each in samples if type(each) is np.ndarray]
    if any(each.size > _LARGEST_SAMPLE for each in arrays) and all(
        each.flags.c_contiguous for each in arrays
    ):
        small = [each.ravel()[:1] if type(each) is np.ndarray else each for each in samples]
        result = recorder.quiet.run(call, *small)
        shares_memory = result is small[0]
        shape = np.broadcast_shapes(*(each.shape for each in arrays))
        result = samples[0] if shares_memory else np.zeros(shape, result.dtype)
    else:
        result = recorder.quiet.run(call, *samples)
        if type(result) is np.ndarray:
            result[...] = np.zeros((), result.dtype)
        elif isinstance(result, np.generic) and is_traceable(result.dtype):
            result = type(result)(0)
    for each in (result, *samples):
        if not isinstance(each, bool | int | float) and not is_traceable(np.asarray(each).dtype):
            recorder.refuse(f"{np.asarray(each).dtype} is not traced")
    if not isinstance(result, np.ndarray | np.generic):
        recorder.refuse(f"it computes a {type(result).__name__}")
    return result


def _promoted_as(argument: Any) -> Any:
    if isinstance(argument, Traced):
        return argument.value.leaf.dtype
    return type(argument) if type(argument) in (int, float) else np.asarray(argument).dtype


def _converted(recorder: Recorder, argument: Any, dtype: np.dtype) -> Operand:
    if isinstance(argument, Traced):
        return recorder.cast(argument.value, dtype, is_exact=argument.value.leaf.dtype.kind != "f")
    try:
        return (
            dtype.type(argument) if type(argument) in (int, float) else np.asarray(argument).astype(dtype)[()]
        )
    except FloatingPointError:  # each element is owed this warning
        if np.ndim(argument):
            raise
        return recorder.cast(recorder.as_value(np.float64(argument)), dtype)


def _decided_by_range(function: np.ufunc, arguments: Sequence[Any]) -> tuple[list[Any], np.ufunc, str] | None:
    """NumPy compares an integer with any Python int. If its type cannot hold that, all answers are alike."""
    for traced, constant in (arguments, arguments[::-1]):
        if isinstance(traced, Traced) and traced.value.leaf.dtype.kind in "iu" and type(constant) is int:
            bits, is_signed = 8 * traced.sample.itemsize, traced.value.leaf.dtype.kind == "i"
            least = -(1 << bits - 1) if is_signed else 0
            if not least <= constant < least + (1 << bits):
                zero = traced.value.leaf.dtype.type(0)
                always = function(*(zero if each is traced else each for each in arguments))
                same = np.greater_equal if always else np.less
                return [traced, least], same, same.__name__
    return None


def _check_strides(recorder: Recorder, name: str, arguments: Sequence[Any], result: Leaf) -> None:
    for argument in arguments:
        array = argument.sample if isinstance(argument, Traced) else argument
        if type(array) is np.ndarray and array.ndim:
            if not (array.flags.c_contiguous and recorder.knows_layouts):
                recorder.refuse(f"it takes {name} of a view, whose last bits depend on its strides")
            is_constant = not isinstance(argument, Traced)
            if len(arguments) > 1 and (is_constant or array.shape != result.shape or array.size == 1):
                recorder.refuse(f"it takes {name} of a constant array, or of arrays that broadcast")


def _name_of_power(recorder: Recorder, arguments: Sequence[Any], dtype: np.dtype, on_scalars: bool) -> str:
    """Two scalars have a routine of their own, unless both have to be promoted. It rounds differently."""
    dtypes = [each for each in map(_promoted_as, arguments) if isinstance(each, np.dtype)]
    if not on_scalars or BOOL.dtype in dtypes or any(type(each) is np.ndarray for each in arguments):
        recorder.refuse("it takes a power of a bool or of a 0-d array")
    return "scalar_power" if dtype in dtypes else "power"
