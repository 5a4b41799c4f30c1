"""Elements: scalars and arrays (the leaves), nested in tuples and dicts."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat, starmap
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._runtime.arrays import array_module, is_device

Element: TypeAlias = Any


class Nest(NamedTuple):
    """A tuple, named tuple or dict, without its leaves."""

    kind: type
    keys: tuple[Any, ...]  # a dict's; otherwise empty
    children: tuple["Structure", ...]

    def build(self, values: Iterable[Element]) -> Element:
        if self.kind is dict:
            return dict(zip(self.keys, values, strict=True))
        return tuple(values) if self.kind is tuple else self.kind(*values)


Structure: TypeAlias = Nest | None  # None is a leaf


def flatten(element: Element) -> tuple[Structure, list[Any]]:
    leaves: list[Any] = []
    return _flatten(element, leaves), leaves


def _flatten(element: Element, leaves: list[Any]) -> Structure:
    if isinstance(element, dict):
        return Nest(dict, tuple(element), tuple(_flatten(value, leaves) for value in element.values()))
    if isinstance(element, tuple):
        kind = type(element) if hasattr(element, "_fields") else tuple
        return Nest(kind, (), tuple(_flatten(value, leaves) for value in element))
    leaves.append(element)
    return None


def unflatten(structure: Structure, leaves: Iterable[Any]) -> Element:
    remaining = iter(leaves)
    if structure is None:
        return next(remaining)
    return structure.build([unflatten(child, remaining) for child in structure.children])


def zipped(structure: Structure, leaves: Iterator[Iterator[Any]], length: int) -> Iterator[Element]:
    """Elements from an iterator for each leaf, put together by built-in iterators alone."""
    if structure is None:
        return next(leaves)
    children = [zipped(child, leaves, length) for child in structure.children]
    rows = zip(*children, strict=True) if children else repeat((), length)
    if structure.kind is dict:
        return map(dict, map(zip, repeat(structure.keys), rows))
    return rows if structure.kind is tuple else starmap(structure.kind, rows)


def stack(elements: Sequence[Element]) -> Element:
    """One element whose leaves have a new first axis."""
    first = elements[0]
    if isinstance(first, dict):
        if not all(isinstance(element, dict) and element.keys() == first.keys() for element in elements):
            raise ValueError(f"cannot batch a dict of {list(first)} with an element of another structure")
        return {key: stack([element[key] for element in elements]) for key in first}
    if isinstance(first, tuple):
        if not all(isinstance(element, tuple) and len(element) == len(first) for element in elements):
            raise ValueError(f"cannot batch a tuple of {len(first)} with an element of another structure")
        columns: Iterator[Element] = map(stack, zip(*elements, strict=True))
        return type(first)(*columns) if hasattr(first, "_fields") else tuple(columns)
    if any(issubclass(kind, dict | tuple) for kind in set(map(type, elements))):
        raise ValueError("cannot batch a scalar or an array with an element of another structure")
    try:
        if not is_device(first):
            return np.array(elements)
        with first.device:
            return array_module(first).stack(elements)
    except ValueError as error:
        shapes = sorted({np.shape(element) for element in elements})
        raise ValueError(f"cannot batch elements of different shapes: {shapes}") from error
