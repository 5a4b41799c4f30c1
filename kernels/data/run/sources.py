"""Sources, as running stages."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ..._runtime.arrays import Array, array_module, on_device_of
from ..blocks import Block
from ..conversions import generated_element
from ..elements import Element
from ..specs import Leaf, Spec
from .calls import stopped
from .driver import Move, Pull, Resume, end

RANGE_SPEC = Spec(None, (Leaf(np.dtype(np.int64), ()),))
_LONGEST_RANGE = 1 << 30  # in one block


def read_block(source: Block, passes: int | None, pull: Pull) -> Move:
    """Lends the source's elements or copies them, so that no function or consumer can change the dataset."""
    left = None if passes is None else passes * source.length
    if not source.length or left == 0:
        return end()
    copies = Pull().length_for(source.spec) // source.length
    if (copies := min(copies, passes or copies)) > 1:  # so that a short source still fills whole blocks
        with on_device_of(*source.columns):
            columns = [_tiled(column, copies) for column in source.owned().columns]
        source = Block(source.spec, tuple(columns), copies * source.length, is_borrowed=True)
    return _read(source, 0, left, pull)


def _tiled(column: Array, copies: int) -> Array:
    return array_module(column).tile(column, (copies,) + (1,) * (column.ndim - 1))


def _read(source: Block, start: int, left: int | None, pull: Pull) -> Move:
    is_lent = pull.may_borrow and (
        pull.may_be_range or not any(type(each) is range for each in source.columns)
    )
    length = min(source.length - start, source.length if is_lent else pull.length_for(source.spec))
    if left is not None:
        length = min(length, left)
        left -= length
    block = source if length == source.length else source.slice(start, start + length)
    resume = end if left == 0 else partial(_read, source, (start + length) % source.length, left)
    return block if is_lent else block.owned(), resume


def read_range(numbers: range, passes: int | None, pull: Pull) -> Move:
    if not numbers[_LONGEST_RANGE:]:
        return read_block(Block(RANGE_SPEC, (numbers,), len(numbers), is_borrowed=True), passes, pull)
    return _read_long_range(numbers, passes, numbers[:0], pull)


def _read_long_range(numbers: range, passes: int | None, rest: range, pull: Pull) -> Move:
    if not rest:
        if passes == 0:
            return end()
        rest, passes = numbers, passes and passes - 1
    part = rest[: _LONGEST_RANGE if pull.may_be_range else pull.length_for(RANGE_SPEC)]
    block = Block(RANGE_SPEC, (part,), len(part), is_borrowed=True)
    return block if pull.may_be_range else block.owned(), partial(
        _read_long_range, numbers, passes, rest[len(part) :]
    )


def read_generator(make_iterator: Callable[[], Iterable[Any]], pull: Pull) -> Move:
    values = itertools.chain.from_iterable(map(_call, [make_iterator]))
    return map(generated_element, values), end


def _call(make_iterator: Callable[[], Iterable[Any]]) -> Iterator[Element]:
    try:
        return iter(make_iterator())
    except StopIteration as error:  # let through, it would end the iteration as if all were well
        stopped(error)


def gather(source: Block, pull: Pull) -> Move:
    """The source's elements at the indices that the stage before gives."""
    return Pull(pull.most, pull.multiple, in_bulk=True), partial(_gather_chunk, source, pull)


def _gather_chunk(source: Block, pull: Pull, indices: Block | None) -> Move:
    return (
        end() if indices is None else give_in_order(source, indices.columns[0], partial(gather, source), pull)
    )


def give_in_order(source: Block, indices: np.ndarray, then: Resume, pull: Pull) -> Move:
    if not len(indices):
        return then(pull)
    length = pull.length_for(source.spec)
    return source.take(indices[:length]), partial(give_in_order, source, indices[length:], then)
