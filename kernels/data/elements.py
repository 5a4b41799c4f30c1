"""Elements: scalars and arrays (the leaves), nested in tuples and dicts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._runtime.arrays import Array, array_module, as_array, is_device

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


def source_array(value: object) -> Array:
    """A private, contiguous copy of a source's leaf. Python numbers become 32-bit, as in tf.data."""
    array = as_array("a dataset's value", value)
    dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
    if _holds_only_python_values(value):
        if array.dtype.kind == "i" and np.array_equal(array, array.astype(np.int32)):
            dtype = np.int32
        dtype = {"f": np.float32, "c": np.complex64}.get(array.dtype.kind, dtype)
        if array.dtype.kind == "O" or (array.dtype.kind == "f" and array.size and _holds_only(int, value)):
            raise TypeError(
                "a dataset's values must be arrays, strings, or numbers that fit one 64-bit type; "
                "put other objects in an array of dtype object"
            )
    return array.astype(dtype, order="C")


def _holds_only_python_values(value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_holds_only_python_values, value))
    return not any(hasattr(value, protocol) for protocol in ("__array__", "__dlpack__", "itemsize"))


def _holds_only(kind: type, value: object) -> bool:
    if isinstance(value, list | tuple):
        return all(_holds_only(kind, part) for part in value)
    return isinstance(value, kind)


_CONVERSIONS: dict[type, Callable[[Any], Element]] = {
    bool: np.bool_,
    int: lambda value: np.array(value)[()],
    float: np.float64,
    complex: np.complex128,
    np.ndarray: lambda array: array if array.ndim else array[()],
    tuple: lambda values: tuple([as_element(value) for value in values]),
    list: lambda values: tuple([as_element(value) for value in values]),
    dict: lambda values: {key: as_element(value) for key, value in values.items()},
}
SCALAR_TYPES = frozenset(np.sctypeDict.values())


def as_element(result: object) -> Element:
    """What a map's result stands for: a list is a tuple, and a Python number or 0-d array a NumPy scalar."""
    if type(result) in SCALAR_TYPES:
        return result
    if convert := _CONVERSIONS.get(type(result)):
        return convert(result)
    if isinstance(result, tuple) and hasattr(result, "_fields"):
        return type(result)(*map(as_element, result))
    return result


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
        return array_module(first).stack(elements) if is_device(first) else np.array(elements)
    except ValueError as error:
        shapes = sorted({np.shape(element) for element in elements})
        raise ValueError(f"cannot batch elements of different shapes: {shapes}") from error
