"""A traced stage: typed, straight-line code that every backend runs on whole blocks."""

import functools
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from ..specs import Leaf, Spec

# What a plain loop might have met: the keys of `np.geterr()`, and anything that only a call can get right.
SIGNALS = {"divide": 1, "over": 2, "under": 4, "invalid": 8}
FAILURE = 16


@dataclass(eq=False, slots=True)
class Value:
    """One scalar or array for each element. It is assigned once."""

    number: int  # unique in its program
    leaf: Leaf


Operand: TypeAlias = Value | np.generic | np.ndarray


class Operation(NamedTuple):
    """`result = name(*operands)`. The operands broadcast, and already have the dtypes that it computes in.

    Besides the names of NumPy's ufuncs and "where", there are:

        constant(scalar)
        astype(value)            to the result's dtype
        reshape(value)           to the result's shape
        view(value, indices)     each item of the result is the item of `value` that has that flat index
        look_up(rows, table)     `table[rows]`, where those are int32, and neither negative nor too large
        scalar_power(a, b)       the C library's power, which `**` calls for two scalars
        fail(condition)          where it is true, the functions have to be called; its result is not used

    Both sides of a branch are computed for every element, and "where" chooses between them.
    """

    name: str
    operands: tuple[Operand, ...]
    result: Value
    ufunc: np.ufunc | None = None
    reports: bool = False  # whether it can warn or raise. Of integer arithmetic, only that on scalars does.
    when: Value | None = None  # if it reports, and is under a branch: which elements take that


class Keep(NamedTuple):
    """Drop the elements for which a scalar bool is false. Later instructions never see them."""

    condition: Value


@dataclass(frozen=True, eq=False)
class Program:
    inputs: tuple[Value, ...]  # one for each column of a block
    instructions: tuple[Operation | Keep, ...]
    outputs: tuple[Value, ...]  # may include inputs, and the same value twice
    spec: Spec  # of the outputs

    @functools.cached_property
    def key(self) -> object:
        """Equal for two programs that compute the same columns."""
        steps = [
            step.condition.number
            if isinstance(step, Keep)
            else (
                step.name,
                *map(key_of, (*step.operands, step.result, step.when)),
                step.result.leaf,
                step.reports,
            )
            for step in self.instructions
        ]
        inputs = tuple(value.leaf for value in self.inputs)
        return inputs, tuple(steps), tuple(map(key_of, self.outputs))


def dtype_of(operand: Operand) -> np.dtype:
    return operand.leaf.dtype if isinstance(operand, Value) else operand.dtype


def key_of(operand: Operand | None) -> object:
    if operand is None:
        return None
    return operand.number if isinstance(operand, Value) else (operand.dtype, operand.shape, operand.tobytes())
