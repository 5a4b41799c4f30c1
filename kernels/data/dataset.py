"""The public face of a pipeline."""

import builtins
import functools
import operator
import secrets
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, SupportsIndex

from .._runtime.arrays import Array, check_same_device
from .._runtime.keywords import also_named
from .._runtime.native import MAX_THREADS, get_num_threads
from .blocks import Block
from .conversions import source_array
from .elements import Element, Structure, flatten
from .plan import stages
from .plan.epochs import Epochs
from .plan.fusion import Options, plan
from .plan.length import length_of
from .plan.stages import Stage, Step
from .run.explain import explain
from .run.schedule import Schedule

AUTOTUNE = -1  # as in tf.data: leaves `prefetch` or `num_parallel_calls` to the pipeline
_USUAL_PREFETCH = 2
_DEFAULT_OPTIONS = Options()


class Dataset:
    """A lazy, immutable sequence of elements. Each method returns a new dataset; each `iter` starts over."""

    __slots__ = ("_options", "_schedule", "_stage")

    def __init__(self, stage: Stage, options: Options = _DEFAULT_OPTIONS) -> None:
        if not isinstance(stage, Stage):
            raise TypeError(
                "make a dataset with Dataset.from_tensors, from_tensor_slices, from_generator or range"
            )
        self._stage = stage
        self._options = options
        self._schedule: Schedule | None = None

    @staticmethod
    @also_named(tensors="value", name=None)
    def from_tensors(value: Element) -> "Dataset":
        """One element: a copy of `value`."""
        structure, arrays = _source_arrays(value)
        return _tensors(Block.of(structure, [array[None] for array in arrays], 1), sliced=False)

    @staticmethod
    @also_named(tensors="value", name=None)
    def from_tensor_slices(value: Element) -> "Dataset":
        """The slices, along the first axis, of a copy of an array or of tuples and dicts of arrays."""
        structure, arrays = _source_arrays(value)
        lengths = {array.shape[:1] for array in arrays}
        if len(lengths) != 1 or () in lengths:
            shapes = [array.shape for array in arrays]
            raise ValueError(f"from_tensor_slices needs arrays with one first axis, but has shapes {shapes}")
        return _tensors(Block.of(structure, arrays, len(arrays[0])), sliced=True)

    @staticmethod
    @also_named(generator="make_iterator", name=None)
    def from_generator(
        make_iterator: Callable[..., Iterable[Any]], *, args: Iterable[Any] | None = None
    ) -> "Dataset":
        """Copies of the values of `make_iterator(*args)`, which is called at the start of each pass."""
        if not callable(make_iterator) and isinstance(make_iterator, Iterable):
            raise TypeError(
                f"from_generator needs a function that makes an iterator for each pass, "
                f"not the {type(make_iterator).__name__} itself"
            )
        function = _function("from_generator", make_iterator)
        return Dataset(stages.Generated(function if args is None else functools.partial(function, *args)))

    @staticmethod
    @also_named(name=None)
    def range(*arguments: SupportsIndex) -> "Dataset":
        """The numbers of Python's `range(stop)` or `range(start, stop[, step])`, as int64."""
        numbers = builtins.range(*arguments)
        if numbers and not all(-(2**63) <= end < 2**63 for end in (numbers[0], numbers[-1])):
            raise OverflowError(f"{numbers} does not fit int64")
        return Dataset(stages.Range(numbers))

    @also_named(count="n", name=None)
    def repeat(self, n: SupportsIndex | None = None) -> "Dataset":
        """`n` passes over the elements. With None or a negative number, passes until one yields nothing."""
        count = -1 if n is None else _integer("repeat", n)
        return self._then(stages.Repeat(self._stage, None if count < 0 else count))

    @also_named(map_func="function", deterministic=None, name=None)
    def map(self, function: Callable[..., Any], num_parallel_calls: SupportsIndex | None = None) -> "Dataset":
        """`function` of each element. A tuple is spread over its arguments.

        With `num_parallel_calls`, that many threads call a function that is not traced. The order is kept.
        """
        threads = 1 if num_parallel_calls is None else _integer("num_parallel_calls", num_parallel_calls)
        if threads == AUTOTUNE:
            threads = get_num_threads()
        if not 1 <= threads <= MAX_THREADS:
            raise ValueError(
                f"num_parallel_calls must be from 1 to {MAX_THREADS}, or AUTOTUNE, not {threads}"
            )
        return self._then(stages.Map(self._stage, Step(_function("map", function), False, threads)))

    @also_named(name=None)
    def filter(self, predicate: Callable[..., Any]) -> "Dataset":
        """The elements for which `predicate`, which must return a scalar bool, is true."""
        return self._then(stages.Filter(self._stage, Step(_function("filter", predicate), is_filter=True)))

    @also_named(batch_size="n", num_parallel_calls=None, deterministic=None, name=None)
    def batch(self, n: SupportsIndex, drop_remainder: bool = False) -> "Dataset":
        """Each `n` elements stacked into one. The last batch may be shorter, unless it is dropped."""
        if (size := _integer("batch", n)) < 1:
            raise ValueError(f"batch needs a size of at least 1, not {size}")
        return self._then(stages.Batch(self._stage, size, drop_remainder))

    @also_named(count="n", name=None)
    def take(self, n: SupportsIndex) -> "Dataset":
        """The first `n` elements, or all if `n` is negative."""
        count = _integer("take", n)
        return self if count < 0 else self._then(stages.Take(self._stage, count))

    @also_named(count="n", name=None)
    def skip(self, n: SupportsIndex) -> "Dataset":
        """All but the first `n` elements, or none if `n` is negative."""
        count = _integer("skip", n)
        return self.take(0) if count < 0 else self._then(stages.Skip(self._stage, 1, count))

    @also_named(name=None)
    def shuffle(
        self,
        buffer_size: SupportsIndex,
        seed: SupportsIndex | None = None,
        reshuffle_each_iteration: bool | None = True,
    ) -> "Dataset":
        """Each draw picks at random among the next `buffer_size` elements that have not been given yet.

        Each pass has another order, unless `reshuffle_each_iteration` is off. A seed fixes them all.
        """
        if (size := _integer("shuffle", buffer_size)) < 1:
            raise ValueError(f"shuffle needs a buffer_size of at least 1, not {size}")
        entropy = secrets.randbits(64) if seed is None else _integer("shuffle's seed", seed) % 2**64
        reshuffles = reshuffle_each_iteration is None or reshuffle_each_iteration
        return self._then(stages.Shuffle(self._stage, size, entropy, Epochs() if reshuffles else None))

    @also_named(num_shards="count", name=None)
    def shard(self, count: SupportsIndex, index: SupportsIndex) -> "Dataset":
        """The elements whose position, modulo `count`, is `index`."""
        count, index = _integer("shard", count), _integer("shard", index)
        if not 0 <= index < count:
            raise ValueError(f"shard needs 0 <= index < count, but index is {index} and count is {count}")
        return self._then(stages.Shard(self._stage, count, index))

    @also_named(buffer_size="n", name=None)
    def prefetch(self, n: SupportsIndex | None) -> "Dataset":
        """The same elements, of which another thread prepares up to `n` ahead of the consumer."""
        if (count := AUTOTUNE if n is None else _integer("prefetch", n)) < AUTOTUNE:
            raise ValueError(f"prefetch needs a count of at least 0, or AUTOTUNE, not {count}")
        return (
            self._then(stages.Prefetch(self._stage, _USUAL_PREFETCH if count < 0 else count))
            if count
            else self
        )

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
        return explain(self._scheduled())

    def __iter__(self) -> Iterator[Element]:
        return self._scheduled().iterate()

    def __len__(self) -> int:
        """Without running anything. A `TypeError` if it is endless or cannot be known."""
        return length_of(self._stage)

    def __bool__(self) -> bool:
        return True

    def __reduce__(self) -> tuple[Any, ...]:
        return Dataset, (self._stage, self._options)

    def _scheduled(self) -> Schedule:
        if self._schedule is None:
            self._schedule = Schedule(plan(self._stage, self._options), traces=self._options.any_fusion)
        return self._schedule

    def _then(self, stage: Stage) -> "Dataset":
        return Dataset(stage, self._options)


def _tensors(block: Block, *, sliced: bool) -> Dataset:
    return Dataset(stages.Tensors(replace(block, is_borrowed=True), sliced))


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
