"""A program as the machine's loops and copies, before its values have places."""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np


@dataclass(eq=False, slots=True)
class Register:
    """`size` items for each element, in one piece. It is written once."""

    size: int
    item_bytes: int

    @property
    def nbytes(self) -> int:
        return self.size * self.item_bytes


# A scalar is given to NumPy's loops once, with a stride of 0. An array is a pattern that repeats.
Input: TypeAlias = Register | np.generic | np.ndarray


class Call(NamedTuple):
    """A loop over the items of its inputs."""

    ufunc: np.ufunc | None
    loop: int  # among the ufunc's loops, or among those of loops_simd.cpp
    inputs: tuple[Input, ...]
    result: Register
    parameters: tuple[int, ...]
    reports: bool
    sets_flags: bool
    when: Register | None
    nanoseconds: float  # a guess, for one item
    one_by_one: bool = False  # whether to call it for each element, with that element's strides


class Gather(NamedTuple):
    source: Register
    result: Register
    run_bytes: int
    starts: np.ndarray | None  # of the runs, in bytes; None if all start at 0
    by_position: bool = False  # whether `source` is an input that the filters so far have left whole


class LookUp(NamedTuple):
    rows: Register
    result: Register
    table: np.ndarray


class Filter(NamedTuple):
    condition: Register


Step: TypeAlias = Call | Gather | LookUp | Filter


class Lowered(NamedTuple):
    inputs: list[Register]
    steps: list[Step]
    outputs: list[Register]


def reads(step: Step) -> list[Register]:
    if isinstance(step, Call):
        return [each for each in (*step.inputs, step.when) if type(each) is Register]
    if isinstance(step, Gather):
        return [step.source]
    return [step.rows if isinstance(step, LookUp) else step.condition]
