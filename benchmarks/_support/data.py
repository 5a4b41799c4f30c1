"""The pipelines that the data benchmarks time, as lists of stages that every peer can build too."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

Stages = list[tuple[str, Callable[[Any], Any]]]  # "map" or "filter", and the function

# Each chain's constant element, and one link of it.
_CHAINS: dict[str, tuple[int, Stages]] = {
    "map": (0, [("map", lambda x: x)]),
    "filter": (5, [("filter", lambda x: x - 5 >= 0)]),
    "map_and_filter": (0, [("map", lambda x: x + 5), ("filter", lambda x: x - 5 >= 0)]),
}
CHAINS = list(_CHAINS)
DRAWN = 512  # elements in one timed call

VARIED_LENGTH = 32768
VARIED_STAGES: Stages = [  # about a third of the elements get through
    ("map", lambda x: x * 3 + 1),
    ("filter", lambda x: x % 7 != 0),
    ("map", lambda x: x ^ 21845),
    ("filter", lambda x: (x & 12) != 4),
    ("map", lambda x: x // 5 - 1000),
    ("filter", lambda x: x > 300_000),
]


def reference_chain(chain: str, length: int) -> tuple[int, Stages]:
    value, link = _CHAINS[chain]
    return value, link * length


def untraceable_chain(length: int) -> tuple[int, Stages]:
    """The map-and-filter chain, but with a step that a call outside Python gives for each element."""
    step = itertools.repeat(5).__next__
    link: Stages = [("map", lambda x: x + step()), ("filter", lambda x: x - step() >= 0)]
    return 0, link * length


def varied_values() -> np.ndarray:
    return np.random.default_rng(3).integers(0, 1_000_000, VARIED_LENGTH, np.int32)


def with_stages(dataset: Any, stages: Stages) -> Any:
    for method, function in stages:
        dataset = getattr(dataset, method)(function)
    return dataset


def python_chain(source: Iterable[Any], stages: Stages) -> Iterator[Any]:
    elements = iter(source)
    for method, function in stages:
        elements = map(function, elements) if method == "map" else filter(function, elements)
    return elements


def draw(elements: Iterator[Any], count: int) -> None:
    """Draw elements one by one, in a loop that itself costs next to nothing."""
    next(itertools.islice(elements, count - 1, None))


def check_constant(elements: Iterator[Any], count: int, value: int, stages: Stages) -> None:
    check_elements(itertools.islice(elements, count), [next(python_chain([value], stages))] * count)


def check_every_stage_counts(build: Callable[[np.ndarray, Stages], Any], stages: Stages) -> None:
    """A reference chain gives the same elements with most of its stages left out. So `build` is also given
    a chain of the same form in which each map adds another amount, and each filter drops another element.
    """
    values, shift, telling = np.arange(2 * len(stages) + 64, dtype=np.int32), 0, Stages()
    for place, (method, _) in enumerate(stages, 1):
        if method == "map":
            shift += place
            telling.append((method, functools.partial(operator.add, place)))
        else:
            telling.append((method, functools.partial(operator.ne, place + shift)))
    check_elements(build(values, telling), list(python_chain(values.tolist(), telling)))


def check_varied(elements: Iterable[Any]) -> None:
    check_elements(elements, list(python_chain(varied_values().tolist(), VARIED_STAGES)))


def check_elements(elements: Iterable[Any], expected: list[int]) -> None:
    actual = list(elements)
    if any(type(element) is not int and np.asarray(element).dtype != np.int32 for element in actual):
        raise AssertionError("the elements are not int32")
    if [int(element) for element in actual] != expected:
        raise AssertionError(
            f"the {len(actual)} elements are not the {len(expected)} that a plain loop gives"
        )
