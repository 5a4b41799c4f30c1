"""Calls the user's functions once for each element."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from ..._runtime.native import extension
from ..conversions import SCALAR_TYPES, as_element
from ..elements import Element
from ..plan.stages import Step
from ..trace.purity import unwrapped
from .driver import Chunk, Move, Pull, end

Caller: TypeAlias = Callable[[Iterable[Element]], Iterator[Element]]


def describe(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def caller(steps: Sequence[Step]) -> Caller:
    """Takes each element through all the steps before it draws the next."""
    functions = tuple(map(_function_of, steps))
    return functools.partial(_call, functions, tuple(step.is_filter for step in steps))


def _function_of(step: Step) -> Callable[..., Any]:
    function = unwrapped(step.function)
    if step.device is None:
        return function

    @functools.wraps(function, assigned=("__name__",), updated=())
    def on_device(*arguments: Element) -> Any:
        with step.device:
            return function(*arguments)

    return on_device


def call_for_each(call: Caller, pull: Pull) -> Move:
    """The running stage."""
    return Pull(), functools.partial(_call_chunk, call)


def _call_chunk(call: Caller, chunk: Chunk | None) -> Move:
    return end() if chunk is None else (call(chunk), functools.partial(call_for_each, call))


def _call(functions: tuple, are_filters: tuple[bool, ...], elements: Iterable[Element]) -> Iterator[Element]:
    # The native loop knows these results by sight, and asks the last three functions about any other.
    known = SCALAR_TYPES, np.ndarray, np.True_, np.False_
    return extension("data").Calls(
        iter(elements), functions, are_filters, *known, as_element, _passes, stopped
    )


def _passes(verdict: Any, predicate: object) -> bool:
    if getattr(verdict, "dtype", None) == np.bool_ and verdict.shape == ():
        return bool(verdict)
    found = f"an array of {verdict.dtype} {verdict.shape}" if getattr(verdict, "shape", ()) else repr(verdict)
    raise TypeError(f"the filter {describe(predicate)} must return a scalar bool, not {found}")


def stopped(error: StopIteration) -> NoReturn:
    raise RuntimeError("a function in the pipeline raised StopIteration") from error
