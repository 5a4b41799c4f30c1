"""Spells one traced operation in CUDA C++, with NumPy's promotion, wrapping and rounding.

A float16 is held as a `float` and rounded after each operation, which is how NumPy computes with it.
"""

from typing import Any

import numpy as np

from .program import Operand, Operation, Value

_COMPARISONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
}
# {a} and {b} are the operands, of type {T}. {U} is a type in which they wrap, rather than overflow.
_FOR_ALL = {
    "add": "{U}({a}) + {U}({b})",
    "subtract": "{U}({a}) - {U}({b})",
    "multiply": "{U}({a}) * {U}({b})",
    "square": "{U}({a}) * {U}({a})",
    "positive": "{a}",
    "conjugate": "{a}",
    "logical_and": "{a} && {b}",
    "logical_or": "{a} || {b}",
    "logical_xor": "!{a} != !{b}",
    "logical_not": "!{a}",
    "maximum": "{a} > {b} || {a} != {a} ? {a} : {b}",
    "minimum": "{a} < {b} || {a} != {a} ? {a} : {b}",
    "fmax": "{a} > {b} || {b} != {b} ? {a} : {b}",
    "fmin": "{a} < {b} || {b} != {b} ? {a} : {b}",
}
_FOR_INTEGERS = _FOR_ALL | {
    "negative": "0 - {U}({a})",
    "absolute": "is_negative({a}) ? 0 - {U}({a}) : {U}({a})",
    "sign": "order({a}, 0)",
    "floor_divide": "integer_floor_divide({a}, {b})",
    "remainder": "integer_remainder({a}, {b})",
    "fmod": "truncated_remainder({a}, {b})",
    "power": "integer_power({a}, {b})",
    "left_shift": "shift_left({a}, {b})",
    "right_shift": "shift_right({a}, {b})",
    "bitwise_and": "{a} & {b}",
    "bitwise_or": "{a} | {b}",
    "bitwise_xor": "{a} ^ {b}",
    "invert": "~{a}",
    "isfinite": "true",
    **dict.fromkeys(["isnan", "isinf"], "false"),
    **dict.fromkeys(["floor", "ceil", "trunc"], "{a}"),
    **{name: f"order({{a}}, {{b}}) {sign} 0" for name, sign in _COMPARISONS.items()},
}
_TRIGONOMETRIC = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_SAME_NAME = (
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sqrt", "cbrt", *_TRIGONOMETRIC),
    *("fabs", "floor", "ceil", "trunc", "rint", "isnan", "isinf", "isfinite", "signbit"),
)
_FOR_FLOATS = _FOR_ALL | {
    "negative": "-{a}",
    "absolute": "fabs({a})",
    "sign": "{a} != {a} ? {a} : {T}(({a} > 0) - ({a} < 0))",
    "divide": "{a} / {b}",
    "reciprocal": "1 / {a}",
    "floor_divide": "float_floor_divide({a}, {b})",
    "remainder": "float_remainder({a}, {b})",
    "arctan2": "atan2({a}, {b})",
    **dict.fromkeys(["power", "float_power"], "{b} == 2 ? {a} * {a} : pow({a}, {b})"),
    **dict.fromkeys(["deg2rad", "radians"], f"{{a}} * ({{T}}({np.pi!r}) / 180)"),
    **dict.fromkeys(["rad2deg", "degrees"], f"{{a}} * (180 / {{T}}({np.pi!r}))"),
    **{name: f"{name}({{a}})" for name in _SAME_NAME},
    **{f"arc{name}": f"a{name}({{a}})" for name in _TRIGONOMETRIC},
    **{name: f"{name}({{a}}, {{b}})" for name in ("fmod", "copysign", "hypot")},
    **{name: f"{{a}} {sign} {{b}}" for name, sign in _COMPARISONS.items()},
}
_TEMPLATES = {
    "b": _FOR_INTEGERS | {"invert": "!{a}"},
    "i": _FOR_INTEGERS,
    "u": _FOR_INTEGERS,
    "f": _FOR_FLOATS,
}


class Unsupported(Exception):
    """There is no device code for this operation."""


def register_type(dtype: np.dtype) -> str:
    if dtype.kind not in _TEMPLATES or dtype.itemsize > 8:
        raise Unsupported(dtype)
    return dtype.name if dtype.kind != "f" else "double" if dtype.itemsize == 8 else "float"


def variable(value: Value) -> str:
    return f"v{value.number}" if value.number >= 0 else f"constant{-value.number}"


def expression(operation: Operation) -> str:
    """The result's value. Array constants must have been replaced by values."""
    name, operands, result, _ = operation
    dtype = result.leaf.dtype
    if name in ("constant", "astype"):
        return _converted(operands[0], dtype)
    if name == "where":
        condition, chosen, otherwise = map(_converted, operands, (np.dtype(bool), dtype, dtype))
        return f"{condition} ? {chosen} : {otherwise}"
    if (answer := _decided_by_range(operation)) is not None:
        return _literal(answer, dtype)
    *types, _ = vars(np)[name].resolve_dtypes((*map(_promoted_as, operands), None))
    if (template := _TEMPLATES.get(types[0].kind, {}).get(name)) is None:
        raise Unsupported(name)
    a, *b = map(_converted, operands, types)
    own = register_type(types[0])
    wrapping = own if types[0].kind == "f" else "uint64" if types[0].itemsize == 8 else "uint32"
    return _rounded(template.format(a=a, b="".join(b), T=own, U=wrapping), dtype)


def _promoted_as(operand: Operand) -> Any:
    if isinstance(operand, Value):
        return operand.leaf.dtype
    return type(operand) if type(operand) in (int, float) else np.asarray(operand).dtype


def _decided_by_range(operation: Operation) -> np.bool_ | None:
    """NumPy compares an integer with any Python int, even one that its type cannot hold."""
    if operation.name not in _COMPARISONS:
        return None
    for value, constant in (operation.operands, operation.operands[::-1]):
        if isinstance(value, Value) and value.leaf.dtype.kind in "iu" and type(constant) is int:
            limits = np.iinfo(value.leaf.dtype)
            if not limits.min <= constant <= limits.max:
                return np.bool_(
                    operation.call(*(0 if each is value else each for each in operation.operands))
                )
    return None


def _converted(operand: Operand, dtype: np.dtype) -> str:
    if not isinstance(operand, Value):
        return _literal(operand, dtype)
    if operand.leaf.dtype == dtype:
        return variable(operand)
    if operand.leaf.dtype.kind == "f" and dtype.kind in "iu" and dtype != np.uint64:
        return _rounded(f"int64({variable(operand)})", dtype)  # wraps as on a CPU, where a GPU would saturate
    if dtype == np.float16 and operand.leaf.dtype.kind != "f":
        return _rounded(f"float({variable(operand)})", dtype)
    return _rounded(variable(operand), dtype)


def _rounded(code: str, dtype: np.dtype) -> str:
    return f"to_float(to_half({code}))" if dtype == np.float16 else f"{register_type(dtype)}({code})"


def _literal(constant: Any, dtype: np.dtype) -> str:
    with np.errstate(all="ignore"):
        value = np.asarray(constant).astype(dtype)
    if dtype.kind != "f":
        return f"{register_type(dtype)}({int(value) % 2 ** (8 * dtype.itemsize):#x}ull)"
    size = max(4, dtype.itemsize)
    bits = int(value.astype(f"f{size}").view(f"u{size}"))
    return f"from_bits<{register_type(dtype)}>(uint{8 * size}({bits:#x}ull))"
