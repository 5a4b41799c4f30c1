"""Collects a program's instructions while a function runs, once along each of its paths."""

import contextvars
from collections.abc import Sequence
from typing import NamedTuple, NoReturn, TypeAlias

import numpy as np

from ..specs import Leaf
from .guards import ERRSTATE
from .program import Keep, Operand, Operation, Value, key_of

BOOL = Leaf(np.dtype(bool), ())
MOST_DECISIONS = 24  # on one path
_MOST_OPERATIONS = 2000  # of one function


class Untraceable(BaseException):
    """Its text is the reason. It is no `Exception`, so that the function is less likely to catch it."""


class Decision(NamedTuple):
    condition: Value
    is_true: bool


Path: TypeAlias = tuple[Decision, ...]


class Recorder:
    def __init__(self) -> None:
        self.instructions: list[Operation | Keep] = []
        self.producers: dict[Value, Operation] = {}
        self.refusal: str | None = None  # kept here, since the function may swallow the exception
        self.path: Path = ()
        self.knows_layouts = True  # whether each sample has the strides of the arrays that it stands for
        self.quiet = contextvars.Context()  # in which to try operations on samples
        self.quiet.run(np.seterr, all="ignore")
        self._planned: Path = ()
        self._errstate = ERRSTATE.get(None)
        self._known: dict[object, list[tuple[Path, Value]]] = {}
        self._values = self._start = 0

    def start_function(self) -> None:
        self._start, self.refusal = len(self.instructions), None
        self._known.clear()

    def forget_function(self) -> None:
        del self.instructions[self._start :]

    def start_path(self, planned: Path) -> None:
        """The next run makes these decisions first, and any further ones as true."""
        self.path, self._planned = (), planned

    def refuse(self, reason: str) -> NoReturn:
        self.refusal = self.refusal or reason
        raise Untraceable(reason)

    def decide(self, condition: Value) -> bool:
        for earlier in self.path:
            if earlier.condition is condition:
                return earlier.is_true
        if (depth := len(self.path)) == MOST_DECISIONS:
            self.refuse("it has too many branches")
        decision = self._planned[depth] if depth < len(self._planned) else Decision(condition, True)
        if decision.condition is not condition:
            self.refuse("it does not do the same on each call")
        self.path += (decision,)
        return decision.is_true

    def new_value(self, leaf: Leaf) -> Value:
        self._values += 1
        return Value(self._values - 1, leaf)

    def record(
        self,
        name: str,
        operands: Sequence[Operand],
        leaf: Leaf,
        ufunc: np.ufunc | None = None,
        *,
        reports: bool = False,
    ) -> Value:
        """The operation's result: an earlier one, if all elements on this path have computed that."""
        if reports and ERRSTATE.get(None) is not self._errstate:
            self.refuse("it sets np.errstate")
        path = self.path if reports else ()
        known = self._known.setdefault((name, leaf, reports, *map(key_of, operands)), [])
        for earlier_path, value in known:
            if path[: len(earlier_path)] == earlier_path:
                return value
        if len(self.instructions) - self._start > _MOST_OPERATIONS:
            self.refuse("it has too many operations")
        when = self.condition_of(path) if path else None
        operation = Operation(name, tuple(operands), self.new_value(leaf), ufunc, reports, when)
        self.instructions.append(operation)
        self.producers[operation.result] = operation
        known.append((path, operation.result))
        return operation.result

    def apply(self, ufunc: np.ufunc, *operands: Operand, shape: tuple[int, ...] = ()) -> Value:
        """A comparison or a logical operation."""
        return self.record(ufunc.__name__, operands, Leaf(BOOL.dtype, shape), ufunc)

    def condition_of(self, path: Path) -> Value:
        """Which elements take a path of at least one decision."""
        terms = [value if is_true else self.apply(np.logical_not, value) for value, is_true in path]
        condition = terms[0]
        for term in terms[1:]:
            condition = self.apply(np.logical_and, condition, term)
        return condition

    def cast(self, value: Value, dtype: np.dtype, *, is_exact: bool = False) -> Value:
        if value.leaf.dtype == dtype:
            return value
        source = value.leaf.dtype
        reports = not is_exact and dtype.kind != "b" and (source.kind == "f" or dtype == np.float16)
        return self.record("astype", [value], Leaf(dtype, value.leaf.shape), reports=reports)

    def as_value(self, operand: Operand) -> Value:
        if isinstance(operand, Value):
            return operand
        return self.record("constant", [operand], Leaf(operand.dtype, ()))
