"""Calls the user's functions once for each element."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from .elements import SCALAR_TYPES, Element, as_element
from .purity import unwrapped
from .stages import Step

# Transforms elements, and appends to the list when they have run out. An error ends only the generator.
Loop: TypeAlias = Callable[[Iterator[Element], list[bool]], Iterator[Element]]

_STOPPED = "a function in the pipeline raised StopIteration"


def describe(function: object) -> str:
    return getattr(function, "__name__", type(function).__name__)


def _passes(verdict: Any, predicate: object) -> bool:
    if type(verdict) is bool or (getattr(verdict, "dtype", None) == np.bool_ and verdict.shape == ()):
        return bool(verdict)
    found = f"an array of {verdict.dtype} {verdict.shape}" if getattr(verdict, "shape", ()) else repr(verdict)
    raise TypeError(f"the filter {describe(predicate)} must return a scalar bool, not {found}")


def apply_step(step: Step, elements: Iterable[Element]) -> Iterator[Element]:
    """One step on its own. Python's `map` and `filter` need no frame, and go on after an error."""
    function = unwrapped(step.function)

    def transform(element: Element) -> Element:
        try:
            result = function(*element) if type(element) is tuple else function(element)
        except StopIteration as error:  # which would end the iteration as if all were well
            raise RuntimeError(_STOPPED) from error
        return result if type(result) in SCALAR_TYPES else as_element(result)

    def test(element: Element) -> bool:
        try:
            verdict = function(*element) if type(element) is tuple else function(element)
        except StopIteration as error:
            raise RuntimeError(_STOPPED) from error
        return verdict is np.True_ or _passes(verdict, function)

    return filter(test, elements) if step.is_filter else map(transform, elements)


def fused_loop(steps: Sequence[Step]) -> Loop:
    """One generator that takes each element through all the steps."""
    loop = _compile_loop(tuple(step.is_filter for step in steps))
    return functools.partial(loop, [unwrapped(step.function) for step in steps])


def _settle(result: object) -> tuple[Element, type | None, bool]:
    """The element, its type if later results of that type need no conversion, and whether to spread it."""
    element = as_element(result)
    return element, type(element) if type(element) in SCALAR_TYPES else None, type(element) is tuple


# The loop is written out step by step because Python calls a function fastest from a call site of its own.
_LOOP = """
def loop(functions, elements, finished):
    {names}, = functions
    {scalars}None
    true, false = TRUE, FALSE
    try:
        for x in elements:
            spread = type(x) is tuple
            {body}
            yield x
    except StopIteration as error:
        raise RuntimeError(STOPPED) from error
    finished.append(True)
"""
_MAP = """
            if spread:
                x, spread = f{0}(*x), False
            else:
                x = f{0}(x)
            if type(x) is not scalar{0} and not (type(x) is ndarray and x.ndim):
                x, scalar{0}, spread = settle(x)
"""
_FILTER = """
            verdict = f{0}(*x) if spread else f{0}(x)
            if verdict is not true and verdict is not True:
                if verdict is false or verdict is False or not passes(verdict, f{0}):
                    continue
"""


@functools.lru_cache(maxsize=256)
def _compile_loop(are_filters: tuple[bool, ...]) -> Callable[..., Iterator[Element]]:
    source = _LOOP.format(
        names=", ".join(f"f{index}" for index in range(len(are_filters))),
        scalars="".join(f"scalar{index} = " for index, is_filter in enumerate(are_filters) if not is_filter),
        body="".join(
            (_FILTER if is_filter else _MAP).format(index) for index, is_filter in enumerate(are_filters)
        ),
    )
    namespace: dict[str, Any] = {
        "TRUE": np.True_,
        "FALSE": np.False_,
        "ndarray": np.ndarray,
        "STOPPED": _STOPPED,
        "settle": _settle,
        "passes": _passes,
    }
    exec(compile(source, "<fused stage>", "exec"), namespace)
    return namespace["loop"]
