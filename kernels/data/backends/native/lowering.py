"""Picks loops for each operation: one of loops_simd.cpp if there is one, and otherwise NumPy's own."""

import functools
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...._runtime.native import extension
from ...trace.operations import EXACT, NEVER_REPORT
from ...trace.program import Keep, Operand, Operation, Program, Value, dtype_of
from .. import Unsupported
from . import integers
from .steps import Call, Filter, Gather, Input, LookUp, Lowered, Register, Step, reads

_FLOAT32, _INT32 = np.dtype(np.float32), np.dtype(np.int32)
_MIRRORED = {
    "less": "greater",
    "less_equal": "greater_equal",
    "greater": "less",
    "greater_equal": "less_equal",
}
_SYMMETRIC = ("add", "multiply", "equal", "not_equal", "bitwise_and", "bitwise_or", "bitwise_xor")
_MIRRORED |= {name: name for name in _SYMMETRIC}
# NumPy's loops for these are quick only where every operand is contiguous.
_WANT_ARRAYS = frozenset({"maximum", "minimum"})
_QUICK = NEVER_REPORT | _MIRRORED.keys() | {"subtract", "square"}
_NANOSECONDS_A_BYTE = 0.008  # of a quick loop, in the L1 cache


def lower(program: Program) -> Lowered:
    return _Lowering(program).lowered


class _Lowering:
    def __init__(self, program: Program) -> None:
        self._loops = extension("data").LOOPS
        self._steps: list[Step] = []
        self._registers = {
            value: Register(value.leaf.size, value.leaf.dtype.itemsize) for value in program.inputs
        }
        self._uses = Counter(program.outputs)
        self._uses.update(
            each
            for step in program.instructions
            if isinstance(step, Operation)
            for each in step.operands
            if isinstance(each, Value)
        )
        self._affine: dict[Value, tuple[integers.Affine, Register, Operation, int]] = {}
        self._operation: Operation
        for step in program.instructions:
            if isinstance(step, Keep):
                self._steps.append(Filter(self._registers[step.condition]))
                self._affine.clear()
            else:
                self._operation, leaf = step, step.result.leaf
                self._registers[step.result] = (
                    self._lower(step) if leaf.size else Register(0, leaf.dtype.itemsize)
                )
        inputs, outputs = (
            [self._registers[value] for value in each] for each in (program.inputs, program.outputs)
        )
        self.lowered = Lowered(inputs, _needed(self._steps, outputs), outputs)

    def _lower(self, operation: Operation) -> Register:
        name, operands, (dtype, shape) = operation.name, operation.operands, operation.result.leaf
        first: Any = operands[0]
        if name == "reshape":
            return self._registers[first]
        if name == "view":
            return self._gather(self._registers[first], np.asarray(operands[1]))
        if name == "look_up":
            result = Register(operation.result.leaf.size, dtype.itemsize)
            self._steps.append(LookUp(self._registers[first], result, np.asarray(operands[1])))
            return result
        if name == "constant":
            return self._own("and_xor", _unsigned(dtype), [first], dtype.itemsize, (-1, 0))
        if name == "astype":
            return self._cast(self._registers[first], first.leaf.dtype, dtype)
        if name == "fail":
            return self._own("fail_if", "u1", [self._registers[first]], 1)
        dtypes = list(map(dtype_of, operands))
        if _depends_on_length(operation, dtypes):
            inputs = [self._registers[each] if isinstance(each, Value) else each for each in operands]
            return self._numpy(operation.ufunc, dtypes, inputs, dtype, one_by_one=True)
        inputs = [self._broadcast(each, shape) for each in operands]
        if name == "where":
            return self._where(inputs, dtype)
        if (
            len(inputs) == 2
            and isinstance(inputs[0], np.generic)
            and name in _MIRRORED
            and dtypes[0] == dtypes[1]
        ):
            name, operands, inputs = _MIRRORED[name], operands[::-1], inputs[::-1]
        special = None
        if dtypes[0].kind == "f":
            special = self._float(name, inputs, dtypes[0], dtype)
        elif dtypes[0].kind != "b" and dtypes[0] == dtypes[-1]:
            special = self._integer(name, operands, inputs, dtypes[0])
        ufunc = vars(np)[name] if name != operation.name else operation.ufunc
        return special or self._numpy(ufunc, dtypes, inputs, dtype)

    def _broadcast(self, operand: Operand, shape: tuple[int, ...]) -> Input:
        if not isinstance(operand, Value):
            if operand.size == 1:
                return operand.flat[0]
            varying = len(operand.shape) - next(axis for axis, n in enumerate(operand.shape) if n != 1)
            return np.broadcast_to(operand.reshape(operand.shape[-varying:]), shape[-varying:]).ravel()
        register, size = self._registers[operand], self._operation.result.leaf.size
        if register.size == size:
            return register
        if register.size == 1:
            self._steps.append(
                spread := Gather(register, Register(size, register.item_bytes), register.item_bytes, None)
            )
            return spread.result
        indices = np.arange(register.size, dtype=np.int32).reshape(operand.leaf.shape)
        return self._gather(register, np.broadcast_to(indices, shape))

    def _gather(self, source: Register, indices: np.ndarray) -> Register:
        indices = indices.ravel()
        (breaks,) = (np.diff(indices) != 1).nonzero()
        run = int(np.gcd.reduce(breaks + 1, initial=indices.size))
        if run == source.size == indices.size:
            return source
        if source.nbytes >= 2**31:
            raise Unsupported("rearranging an element of gigabytes")
        starts = (indices[::run] * source.item_bytes).astype(np.int32)
        result = Register(indices.size, source.item_bytes)
        self._steps.append(Gather(source, result, run * source.item_bytes, starts))
        return result

    def _where(self, inputs: list[Input], dtype: np.dtype) -> Register:
        condition, if_true, if_false = inputs
        size = _unsigned(dtype), dtype.itemsize
        if isinstance(if_false, np.generic):
            return self._own("where_else_constant", size[0], [condition, if_true], size[1], [if_false])
        if isinstance(if_true, np.generic):
            return self._own("where_constant_else", size[0], [condition, if_false], size[1], [if_true])
        return self._own("where", size[0], inputs, size[1])

    def _float(self, name: str, inputs: list[Any], dtype: np.dtype, result: np.dtype) -> Register | None:
        if name == "square":
            name, inputs = "multiply", inputs * 2
        code = _code(dtype if dtype.itemsize > 2 else _FLOAT32)
        if (name, code, "") not in self._loops:
            return None
        if dtype == np.float16:  # which NumPy, too, computes in float32
            widened = [
                self._cast(x, dtype, _FLOAT32) if type(x) is Register else x.astype(_FLOAT32) for x in inputs
            ]
            wide_result = result if result.kind == "b" else _FLOAT32
            return self._cast(self._float(name, widened, _FLOAT32, wide_result), wide_result, result)
        nanoseconds = 8.0 if name == "scalar_power" else None
        for form, (variable, constant) in (f"{name}_constant", inputs), (f"constant_{name}", inputs[::-1]):
            if isinstance(constant, np.generic) and (form, code, "") in self._loops:
                return self._own(form, code, [variable], result.itemsize, [constant], nanoseconds=nanoseconds)
        return self._own(name, code, inputs, result.itemsize, nanoseconds=nanoseconds)

    def _integer(
        self, name: str, operands: Sequence[Any], inputs: list[Any], dtype: np.dtype
    ) -> Register | None:
        operation, (a, *rest) = self._operation, inputs
        size, unsigned = dtype.itemsize, _unsigned(dtype)
        if name == "subtract" and isinstance(a, np.generic):
            name, operands, (a, *rest) = "subtract_from", operands[::-1], inputs[::-1]
        constant = int(rest[0]) if rest and isinstance(rest[0], np.generic) else None
        if type(a) is Register and (constant is not None or not rest):
            if affine := integers.affine(name, constant or 0, dtype, is_checked=operation.reports):
                return self._apply_affine(affine, operands[0], a, dtype)
            if name == "absolute" and operation.reports:
                self._own("offset", unsigned, [a], size, integers.has_an_absolute(dtype).parameters)
            if bounds := integers.within(name, constant or 0, dtype):
                return self._own("within", unsigned, [a], 1, bounds)
            if masks := integers.and_xor(name, constant or 0):
                return self._own("and_xor", unsigned, [a], size, masks)
            if name == "power" and constant == 2:
                return self._numpy(np.square, [dtype], [a], dtype)
            if name in ("floor_divide", "remainder", "right_shift") and constant is not None:
                return self._divide(name, a, constant, dtype)
        if name == "subtract_from":
            name, inputs = "subtract", [rest[0], a]
        if operation.reports and name in ("add", "subtract", "multiply"):
            return self._own(f"checked_{name}", _code(dtype), inputs, size)
        if (
            operation.reports and name == "power" and dtype.kind == "i"
        ):  # its loop would raise, without the GIL
            is_negative = self._own("within", unsigned, rest, 1, integers.within("less", 0, dtype) or ())
            self._own("fail_if", "u1", [is_negative], 1)
            exponent = self._numpy(np.maximum, [dtype, dtype], [rest[0], dtype.type(0)], dtype)
            return self._numpy(np.power, [dtype, dtype], [a, exponent], dtype)
        return None

    def _apply_affine(
        self, affine: integers.Affine, value: Value, source: Register, dtype: np.dtype
    ) -> Register:
        """Takes over the one that made `value`, if nothing else reads that: `x * 3 + 1` is one loop."""
        operation = self._operation
        if self._uses[value] == 1 and value in self._affine:
            earlier, earlier_source, earlier_operation, index = self._affine[value]
            is_alike = (earlier_operation.reports, earlier_operation.when) == (
                operation.reports,
                operation.when,
            )
            if is_alike and (both := earlier.then(affine, is_checked=operation.reports)):
                self._steps[index] = self._steps[index]._replace(reports=False)  # type: ignore[call-arg]
                affine, source = both, earlier_source
        self._affine[operation.result] = affine, source, operation, len(self._steps)
        loop = "offset" if affine.factor == 1 else "affine"
        return self._own(loop, _unsigned(dtype), [source], dtype.itemsize, affine.parameters)

    def _divide(self, name: str, a: Register, constant: int, dtype: np.dtype) -> Register | None:
        if name != "right_shift" and constant > 0 and constant & (constant - 1) == 0:
            if name == "remainder":
                return self._own("and_xor", _unsigned(dtype), [a], dtype.itemsize, (constant - 1, 0))
            name, constant = "right_shift", constant.bit_length() - 1
        if not 0 <= constant < (8 * dtype.itemsize if name == "right_shift" else 2**32):
            return None
        if name != "right_shift" and constant == 0:
            return None
        if dtype.itemsize < 4:
            wide = self._divide(name, self._cast(a, dtype, _INT32), constant, _INT32)
            return self._cast(wide, _INT32, dtype)
        parameters = (constant,) if name == "right_shift" else integers.division(constant, dtype)
        return self._own(f"{name}_by", _code(dtype), [a], dtype.itemsize, parameters)

    def _cast(self, value: Any, source: np.dtype, target: np.dtype) -> Register:
        if source == target or (
            source.kind != "f" and target.kind in "iu" and source.itemsize == target.itemsize
        ):
            return value
        if target.kind == "b":
            return self._numpy(np.not_equal, [source, source], [value, source.type(0)], target, reports=False)
        if np.float16 in (source, target) and _FLOAT32 not in (source, target):
            if source == np.float64:
                return self._cast(self._own("round_to_odd", "f8", [value], 4), _FLOAT32, target)
            return self._cast(self._cast(value, source, _FLOAT32), _FLOAT32, target)
        if source.kind == "f" and target.kind != "f":
            wide = target if target.itemsize == 8 else np.dtype(np.int64) if target == np.uint32 else _INT32
            least, greatest = integers.limits(target)
            bounds = [source.type(least - 1), source.type(greatest + 1)]
            whole = self._own("truncate", _code(source), [value], wide.itemsize, bounds, target=_code(wide))
            return self._cast(whole, wide, target)
        is_extended = source.kind == "i" and (target.kind == "f" or target.itemsize > source.itemsize)
        code = _code(source) if source.kind == "f" or is_extended else _unsigned(source)
        to = _code(target) if target.kind == "f" else _unsigned(target)
        return self._own("cast", code, [value], target.itemsize, target=to)

    def _own(
        self,
        name: str,
        code: str,
        inputs: Sequence[Input],
        item_bytes: int,
        parameters: Sequence[int | np.generic] = (),
        *,
        target: str = "",
        reports: bool = True,
        nanoseconds: float | None = None,
    ) -> Register:
        words = tuple(
            each % 2**64 if isinstance(each, int) else int.from_bytes(each.tobytes(), "little")
            for each in parameters
        )
        patterns = tuple(each.reshape(1) if isinstance(each, np.generic) else each for each in inputs)
        nanoseconds = nanoseconds or _NANOSECONDS_A_BYTE * (int(code[1]) + item_bytes) / 2
        loop, sets_flags = self._loops[name, code, target], "f" in code + target
        return self._call(None, loop, patterns, item_bytes, words, reports, sets_flags, nanoseconds)

    def _numpy(
        self,
        ufunc: Any,
        dtypes: Sequence[np.dtype],
        inputs: Sequence[Input],
        result: np.dtype,
        *,
        reports: bool = True,
        one_by_one: bool = False,
    ) -> Register:
        name = ufunc.__name__
        if name in _WANT_ARRAYS:
            inputs = [each.reshape(1) if isinstance(each, np.generic) else each for each in inputs]
        is_quick = name in _QUICK and dtypes[0] != np.float16
        nanoseconds = (
            20.0 if one_by_one else _NANOSECONDS_A_BYTE * dtypes[0].itemsize * (2 if is_quick else 20)
        )
        sets_flags = self._operation.reports or dtypes[0].kind == "f"
        loop = _find_loop(ufunc, *dtypes, result)
        return self._call(
            ufunc, loop, tuple(inputs), result.itemsize, (), reports, sets_flags, nanoseconds, one_by_one
        )

    def _call(
        self,
        ufunc: np.ufunc | None,
        loop: int,
        inputs: tuple[Input, ...],
        item_bytes: int,
        parameters: tuple[int, ...],
        reports: bool,
        sets_flags: bool,
        nanoseconds: float,
        one_by_one: bool = False,
    ) -> Register:
        operation = self._operation
        reports &= operation.reports
        when = self._registers[operation.when] if reports and operation.when else None
        result = Register(operation.result.leaf.size, item_bytes)
        call = Call(
            ufunc, loop, inputs, result, parameters, reports, sets_flags, when, nanoseconds, one_by_one
        )
        self._steps.append(call)
        return result


def _depends_on_length(operation: Operation, dtypes: Sequence[np.dtype]) -> bool:
    """Whether NumPy's loop could give an element other bits among others than it does alone."""
    name = operation.name
    if name in ("where", "scalar_power") or dtypes[0].kind != "f":
        return False
    if name == "power":  # it has shortcuts for an exponent that is the same throughout
        exponent = operation.operands[1]
        if isinstance(exponent, Value) and not exponent.leaf.shape:
            return True
    if name in ("fmax", "fmin"):  # the sign of a zero depends on its place in the vector
        return True
    return dtypes[0] == np.float16 and name not in EXACT


@functools.cache
def _find_loop(ufunc: np.ufunc, *dtypes: np.dtype) -> int:
    for index, types in enumerate(ufunc.types):
        if tuple(map(np.dtype, types.replace("->", ""))) == dtypes and extension("data").has_loop(
            ufunc, index
        ):
            return index
    raise Unsupported(f"{ufunc.__name__} of {dtypes[0]}")


def _code(dtype: np.dtype) -> str:
    return f"{dtype.kind}{dtype.itemsize}"


def _unsigned(dtype: np.dtype) -> str:
    return f"u{dtype.itemsize}"


def _needed(steps: Sequence[Step], outputs: Sequence[Register]) -> list[Step]:
    """Without those that nothing reads, unless they can report."""
    needed, kept = set(outputs), []
    for step in reversed(steps):
        if isinstance(step, Filter) or step.result in needed or (isinstance(step, Call) and step.reports):
            needed.update(reads(step))
            kept.append(step)
    return kept[::-1]
