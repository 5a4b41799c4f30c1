"""Finds integer overflow in blocks. NumPy reports it for operators on scalars, but never for arrays."""

import functools
import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np

from .program import Operand, Operation, Value

Bounds: TypeAlias = tuple[int, int]


def _product(a: Bounds, b: Bounds) -> Bounds:
    corners = (a[0] * b[0], a[0] * b[1], a[1] * b[0], a[1] * b[1])
    return min(corners), max(corners)


_RESULT_BOUNDS: dict[Callable[..., Any], Callable[..., Bounds]] = {
    operator.add: lambda a, b: (a[0] + b[0], a[1] + b[1]),
    operator.sub: lambda a, b: (a[0] - b[1], a[1] - b[0]),
    operator.mul: _product,
    operator.neg: lambda a: (-a[1], -a[0]),
    operator.abs: lambda a: (0, max(-a[0], a[1])),
}


def reports_overflow(operation: Operation) -> bool:
    """Whether only a loop over scalars would report that this operation wrapped."""
    dtype, shape = operation.result.leaf
    return operation.call in _RESULT_BOUNDS and dtype.kind in "iu" and not shape


@functools.cache
def _limits(dtype: np.dtype) -> Bounds:
    return np.iinfo(dtype).min, np.iinfo(dtype).max


class OverflowWatch:
    """Carries the bounds of one block's values through its operations, so that few need a second look."""

    def __init__(self, columns: Mapping[Value, np.ndarray]) -> None:
        self._columns = columns
        self._bounds: dict[Value, Bounds] = {}

    def overflowed(self, operation: Operation) -> bool:
        if not reports_overflow(operation):
            return False
        _, operands, result, call = operation
        least, greatest = _limits(result.leaf.dtype)
        low, high = bounds = _RESULT_BOUNDS[call](*map(self._bounds_of, operands))
        if least <= low and high <= greatest:
            self._bounds[result] = bounds
            return False
        # Wrapping moves a result by the whole range of its type, far more than float64 rounds it.
        estimate = call(
            *(
                self._columns[each].astype(float) if isinstance(each, Value) else float(each)
                for each in operands
            )
        )
        return bool((abs(estimate - self._columns[result]) > (greatest - least) / 2).any())

    def _bounds_of(self, operand: Operand) -> Bounds:
        if not isinstance(operand, Value):
            return int(operand), int(operand)
        if (bounds := self._bounds.get(operand)) is None:
            column = self._columns[operand]
            bounds = self._bounds[operand] = int(column.min()), int(column.max())
        return bounds
