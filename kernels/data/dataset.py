"""The public face of a pipeline."""

import builtins
import operator
from collections.abc import Callable, Iterator
from typing import Any, SupportsIndex

from .._runtime.arrays import Array, check_same_device
from .blocks import Block
from .elements import Element, Structure, flatten, source_array
from .execution import iterate
from .explain import explain
from .fusion import Options, plan
from .stages import Batch, Filter, Map, Range, Repeat, Stage, Step, Take, Tensors

_DEFAULT_OPTIONS = Options()


class Dataset:
    """A lazy, immutable sequence of elements. Each method returns a new dataset; each `iter` starts over."""

    __slots__ = ("_options", "_stage")

    def __init__(self, stage: Stage, options: Options = _DEFAULT_OPTIONS) -> None:
        if not isinstance(stage, Stage):
            raise TypeError("make a dataset with Dataset.from_tensors, from_tensor_slices or range")
        self._stage = stage
        self._options = options

    @staticmethod
    def from_tensors(value: Element) -> "Dataset":
        """One element: a copy of `value`."""
        structure, arrays = _source_arrays(value)
        return Dataset(Tensors(Block(structure, tuple(array[None] for array in arrays), 1), sliced=False))

    @staticmethod
    def from_tensor_slices(value: Element) -> "Dataset":
        """The slices, along the first axis, of a copy of an array or of tuples and dicts of arrays."""
        structure, arrays = _source_arrays(value)
        lengths = {array.shape[:1] for array in arrays}
        if len(lengths) != 1 or () in lengths:
            shapes = [array.shape for array in arrays]
            raise ValueError(f"from_tensor_slices needs arrays with one first axis, but has shapes {shapes}")
        return Dataset(Tensors(Block(structure, tuple(arrays), len(arrays[0])), sliced=True))

    @staticmethod
    def range(*arguments: SupportsIndex) -> "Dataset":
        """The numbers of Python's `range(stop)` or `range(start, stop[, step])`, as int64."""
        numbers = builtins.range(*arguments)
        if numbers and not all(-(2**63) <= end < 2**63 for end in (numbers[0], numbers[-1])):
            raise OverflowError(f"{numbers} does not fit int64")
        return Dataset(Range(numbers))

    def repeat(self, n: SupportsIndex | None = None) -> "Dataset":
        """`n` passes over the elements. With None or a negative number, passes until one yields nothing."""
        count = -1 if n is None else _integer("repeat", n)
        return self._then(Repeat(self._stage, None if count < 0 else count))

    def map(self, function: Callable[..., Any]) -> "Dataset":
        """`function` of each element. A tuple is spread over its arguments."""
        return self._then(Map(self._stage, Step(_function("map", function), is_filter=False)))

    def filter(self, predicate: Callable[..., Any]) -> "Dataset":
        """The elements for which `predicate`, which must return a scalar bool, is true."""
        return self._then(Filter(self._stage, Step(_function("filter", predicate), is_filter=True)))

    def batch(self, n: SupportsIndex, drop_remainder: bool = False) -> "Dataset":
        """Each `n` elements stacked into one. The last batch may be shorter, unless it is dropped."""
        if (size := _integer("batch", n)) < 1:
            raise ValueError(f"batch needs a size of at least 1, not {size}")
        return self._then(Batch(self._stage, size, drop_remainder))

    def take(self, n: SupportsIndex) -> "Dataset":
        """The first `n` elements, or all if `n` is negative."""
        count = _integer("take", n)
        return self if count < 0 else self._then(Take(self._stage, count))

    def with_options(self, options: Options) -> "Dataset":
        """Options cover the whole pipeline. Each field has the last value that it was given."""
        if not isinstance(options, Options):
            raise TypeError(f"with_options needs Options, not {type(options).__name__}")
        return Dataset(self._stage, self._options.merge(options))

    @property
    def options(self) -> Options:
        return self._options

    def explain(self) -> str:
        """The plan after fusion, a line a stage, with what is traced and why the rest is not."""
        return explain(plan(self._stage, self._options), traced=self._options.any_fusion)

    def __iter__(self) -> Iterator[Element]:
        return iterate(plan(self._stage, self._options), traced=self._options.any_fusion)

    def _then(self, stage: Stage) -> "Dataset":
        return Dataset(stage, self._options)


def _source_arrays(value: Element) -> tuple[Structure, list[Array]]:
    structure, leaves = flatten(value)
    arrays = [source_array(leaf) for leaf in leaves]
    if arrays:
        check_same_device(**{f"array {index}": array for index, array in enumerate(arrays)})
    return structure, arrays


def _integer(method: str, value: SupportsIndex) -> int:
    try:
        return operator.index(value)
    except TypeError:
        raise TypeError(f"{method} needs an integer, not {value!r}") from None


def _function(method: str, value: Callable[..., Any]) -> Callable[..., Any]:
    if not callable(value):
        raise TypeError(f"{method} needs a function, not {type(value).__name__}")
    return value
