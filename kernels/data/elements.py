"""Elements: scalars and arrays (the leaves), nested in tuples and dicts."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat, starmap
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._runtime.arrays import Array, array_module, as_array, is_device, on_device_of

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
    if array.dtype.kind == "b":  # some libraries store True as 255
        array = array.view(np.uint8)
    with on_device_of(array):
        return array.astype(dtype, order="C")


def generated_element(value: object) -> Element:
    """A generator's value, converted and copied as a source's is. Other kinds of object stay as they are."""
    kind = type(value)
    if kind in SCALAR_TYPES:
        return value
    if type(value) is int and -(2**31) <= value < 2**31:
        return np.int32(value)
    if type(value) is float:
        return np.float32(value)
    if type(value) is tuple:
        return tuple(map(generated_element, value))
    if type(value) is np.ndarray and value.ndim and value.dtype.kind in "iuf" and value.dtype.isnative:
        return value.copy()
    if isinstance(value, tuple | dict):
        structure, leaves = flatten(value)
        return unflatten(structure, map(generated_element, leaves))
    if isinstance(value, bool | int | complex | str | bytes | list | np.ndarray) or hasattr(
        value, "__dlpack__"
    ):
        array = source_array(value)
        return array if array.ndim else array[()]
    return value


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
        if not is_device(first):
            return np.array(elements)
        with first.device:
            return array_module(first).stack(elements)
    except ValueError as error:
        shapes = sorted({np.shape(element) for element in elements})
        raise ValueError(f"cannot batch elements of different shapes: {shapes}") from error
