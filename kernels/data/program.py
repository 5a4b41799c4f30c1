"""A traced stage: typed, straight-line code that every backend runs on whole blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._runtime.arrays import Array
from .blocks import Block, Leaf, Spec
from .elements import Structure


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    """One scalar or array for each element. It is assigned once."""

    number: int  # unique in its program
    leaf: Leaf


# A constant is a Python bool, int or float (weakly typed, as in NumPy 2), or a NumPy scalar or array.
Operand: TypeAlias = Value | bool | int | float | np.generic | np.ndarray


class Operation(NamedTuple):
    """`result = name(*operands)`, with NumPy's promotion and broadcasting."""

    name: str  # a NumPy ufunc's name, "where", "astype" (to the result's dtype) or "constant"
    operands: tuple[Operand, ...]
    result: Value
    call: Callable[..., Any]  # what the function called on one element: `operator.add`, say, or `np.add`


class Keep(NamedTuple):
    """Drop the elements for which a scalar bool is false. Later instructions never see them."""

    condition: Value


@dataclass(frozen=True, eq=False)
class Program:
    inputs: tuple[Value, ...]  # one for each column of a block
    instructions: tuple[Operation | Keep, ...]
    outputs: tuple[Value, ...]  # may include inputs, and the same value twice
    structure: Structure  # of the outputs

    @property
    def spec(self) -> Spec:
        return Spec(self.structure, tuple(value.leaf for value in self.outputs))

    @property
    def widest_bytes(self) -> int:
        """The size of one element's largest value."""
        results = [step.result for step in self.instructions if isinstance(step, Operation)]
        return max((value.leaf.nbytes for value in (*self.inputs, *results)), default=0)

    def last_uses(self) -> dict[Value, int]:
        """For each value, the index of the last instruction to touch it; past the end for an output."""
        last = dict.fromkeys(self.inputs, -1)
        for index, step in enumerate(self.instructions):
            touched = (step.condition,) if isinstance(step, Keep) else (*step.operands, step.result)
            last.update((value, index) for value in touched if isinstance(value, Value))
        return last | dict.fromkeys(self.outputs, len(self.instructions))


class Outcome(NamedTuple):
    """What a program made of a block."""

    block: Block
    # The keys of `np.geterr()` that a loop over the elements might have met. Too many only costs time.
    signals: frozenset[str] = frozenset()
    # Where each result stood in the input. Read only if there are signals.
    positions: Array | None = None


# What a backend's `compile_program(program)` returns. It leaves its argument as it was, and has no effects.
# None means that the block must be run element by element, for example because an operation failed.
Runner: TypeAlias = Callable[[Block], Outcome | None]
