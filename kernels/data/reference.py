"""Runs a program on a block with NumPy, and notes whatever a loop over the elements would have reported."""

import operator
from collections.abc import Callable
from itertools import repeat
from typing import Any

import numpy as np

from .blocks import Block
from .overflow import OverflowWatch
from .program import Keep, Operand, Operation, Outcome, Program, Runner, Value

_SIGNAL_BITS = {"divide": 1, "over": 2, "under": 4, "invalid": 8}  # as `np.errstate(call=...)` passes them
_SAME_IN_FLOAT16 = frozenset(
    {"add", "subtract", "multiply", "divide", "negative", "positive", "absolute", "where", "astype"}
)


def compile_program(program: Program) -> Runner:
    last_uses = program.last_uses()
    expiring: list[list[Value]] = [[] for _ in range(len(program.instructions) + 1)]
    for value, index in last_uses.items():
        expiring[index].append(value)
    del expiring[-1]
    functions = [
        _block_function(step) if isinstance(step, Operation) else None for step in program.instructions
    ]
    code = list(zip(program.instructions, functions, expiring, strict=True))

    def evaluate(block: Block, signals: set[str]) -> Outcome:
        live = {
            value: column
            for value, column in zip(program.inputs, block.columns, strict=True)
            if last_uses[value] >= 0
        }
        length, positions = block.length, None
        watch = OverflowWatch(live)
        for step, function, expired in code:
            if isinstance(step, Keep):
                condition = live[step.condition]
                if np.count_nonzero(condition) < length:
                    (kept,) = condition.nonzero()
                    length, positions = len(kept), kept if positions is None else positions.take(kept)
                    if not length:
                        columns = [np.empty((0, *leaf.shape), leaf.dtype) for leaf in program.spec.leaves]
                        return Outcome(Block(program.structure, tuple(columns), 0), positions=positions)
                    for value in live.keys() - expired:
                        live[value] = live[value].take(kept, axis=0)
            elif function is not None:
                arguments = [live[each] if type(each) is Value else each for each in step.operands]
                live[step.result] = function(length, *arguments)
                if "over" not in signals and watch.overflowed(step):
                    signals.add("over")
            for value in expired:
                del live[value]
        outputs = tuple(live[value] for value in program.outputs)
        return Outcome(Block(program.structure, outputs, length), positions=positions)

    def run(block: Block) -> Outcome | None:
        signals: set[str] = set()

        def note(_: str, bits: int) -> None:
            signals.update(name for name, bit in _SIGNAL_BITS.items() if bits & bit)

        try:
            with np.errstate(all="call", call=note):
                result, _, positions = evaluate(block, signals)
        except (ArithmeticError, ValueError):  # an integer to a negative power, say
            return None
        if signals and positions is None:
            positions = np.arange(block.length)
        return Outcome(result, frozenset(signals), positions)

    return run


def _block_function(operation: Operation) -> Callable[..., np.ndarray]:
    """A function of the block's length and the operands, each value of which is a column."""
    name, operands, result, call = operation
    dtype, shape = result.leaf
    if name == "constant":
        return lambda length, constant: np.full(length, constant, dtype)
    if (
        call is operator.pow
        and not shape
        and _is_float64(operands[0])
        and _is_float64(operands[1], weak=True)
    ):
        return lambda length, *arguments: np.float_power(*arguments)  # libm's pow, as for two scalars
    if not _loops_agree(operation):

        def one_by_one(length: int, *arguments: Any) -> np.ndarray:
            streams = [
                argument if isinstance(operand, Value) else repeat(argument)
                for operand, argument in zip(operands, arguments, strict=True)
            ]
            return np.array(list(map(call, *streams)), dtype)

        return one_by_one
    function = call if name == "astype" or (name == "power" and dtype.kind == "f") else vars(np)[name]
    if all(len(operand.leaf.shape) == len(shape) for operand in operands if isinstance(operand, Value)):
        return lambda length, *arguments: function(*arguments)
    return lambda length, *arguments: function(*map(_aligned, operands, arguments, repeat(len(shape))))


def _is_float64(operand: Operand, weak: bool = False) -> bool:
    if isinstance(operand, Value):
        return operand.leaf.dtype == np.float64
    return weak and type(operand) in (int, float)


def _aligned(operand: Operand, argument: Any, rank: int) -> Any:
    """Broadcasting adds axes in front of an element's, which is behind the block's."""
    if not isinstance(operand, Value):
        return argument
    return np.expand_dims(argument, tuple(range(1, 1 + rank - len(operand.leaf.shape))))


def _loops_agree(operation: Operation) -> bool:
    """Whether NumPy gives a block the same bits and signals as it gives each of its elements."""
    name, operands, result, call = operation
    dtype = result.leaf.dtype
    if name == "astype":  # a float that does not fit an integer becomes whatever the instruction makes of it
        return not (
            dtype.kind in "iu" and isinstance(operands[0], Value) and operands[0].leaf.dtype.kind == "f"
        )
    if dtype.kind != "f":
        return True
    if name == "power":  # scalars use libm, and arrays a vector routine with shortcuts for some exponents
        return call is operator.pow and bool(result.leaf.shape) and np.isscalar(operands[1])
    if name in ("fmax", "fmin"):  # the sign of a zero depends on its place in the vector
        return False
    return dtype != np.float16 or name in _SAME_IN_FLOAT16
