"""Spells one traced operation in CUDA C++, with NumPy's wrapping and rounding.

A float16 is held as a `float` and rounded after each operation, which is how NumPy computes with it.
"""

from collections.abc import Sequence

import numpy as np

from ...trace.program import Operation, dtype_of
from .. import Unsupported

_COMPARISONS = {
    "less": "<",
    "less_equal": "<=",
    "greater": ">",
    "greater_equal": ">=",
    "equal": "==",
    "not_equal": "!=",
}
# {a}, {b} and {c} are the operands, of type {T}. {U} is a type in which they wrap, rather than overflow.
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
    "clip": "clip({a}, {b}, {c})",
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
    **dict.fromkeys(["power", "scalar_power", "float_power"], "{b} == 2 ? {a} * {a} : pow({a}, {b})"),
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


def register_type(dtype: np.dtype) -> str:
    if dtype.kind not in _TEMPLATES or dtype.itemsize > 8:
        raise Unsupported(dtype)
    return dtype.name if dtype.kind != "f" else "double" if dtype.itemsize == 8 else "float"


def expression(operation: Operation, operands: Sequence[str]) -> str:
    """Code for an item of the result, from code for an item of each operand."""
    name, source, dtype = operation.name, dtype_of(operation.operands[0]), operation.result.leaf.dtype
    if name in ("constant", "astype"):
        return _converted(operands[0], source, dtype)
    if name == "where":
        return "{} ? {} : {}".format(*operands)
    if (template := _TEMPLATES.get(source.kind, {}).get(name)) is None:
        raise Unsupported(name)
    own = register_type(source)
    wrapping = own if source.kind == "f" else "uint64" if source.itemsize == 8 else "uint32"
    return _rounded(template.format(**dict(zip("abc", operands, strict=False)), T=own, U=wrapping), dtype)


def literal(value: np.generic) -> str:
    dtype = value.dtype
    if dtype.kind != "f":
        return f"{register_type(dtype)}({int(value.item()) % 2 ** (8 * dtype.itemsize):#x}ull)"
    size = max(4, dtype.itemsize)
    bits = int(value.astype(f"f{size}").view(f"u{size}"))
    return f"from_bits<{register_type(dtype)}>(uint{8 * size}({bits:#x}ull))"


def _converted(code: str, source: np.dtype, dtype: np.dtype) -> str:
    if source == dtype:
        return code
    if source.kind == "f" and dtype.kind in "iu" and dtype != np.uint64:
        return _rounded(f"int64({code})", dtype)  # wraps as on a CPU, where a GPU would saturate
    return _rounded(f"float({code})" if dtype == np.float16 and source.kind != "f" else code, dtype)


def _rounded(code: str, dtype: np.dtype) -> str:
    return f"to_float(to_half({code}))" if dtype == np.float16 else f"{register_type(dtype)}({code})"
