"""Blocks: runs of elements that are stored one array a leaf."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._runtime.arrays import Array, array_module, is_device, on_device_of
from .._runtime.native import extension
from .elements import Element, Structure, zipped
from .specs import Leaf, Spec

Guard: TypeAlias = tuple[tuple[int, Any, Any, Any], ...]  # see trace/guards.py


class Lease(NamedTuple):
    """The terms of a block that was computed ahead of its consumer, from things that can change.

    Its elements count only while the guard holds. Whoever finds that it does not notes in `expiry` how many
    were used, always at least one. The block's maker then computes the rest again.
    """

    guard: Guard
    expiry: list[int]
    offset: int = 0  # of a slice, in the block that was leased


@dataclass(slots=True, eq=False)
class Block:
    """Elements that are already computed. Whoever receives one may write to it, unless it is borrowed."""

    spec: Spec
    columns: tuple[Array, ...]  # one for each leaf: [length, *the leaf's shape], contiguous; or a `range`
    length: int
    lease: Lease | None = None
    is_borrowed: bool = False

    @staticmethod
    def of(structure: Structure, columns: Sequence[Array], length: int) -> "Block":
        leaves = tuple(Leaf(column.dtype, column.shape[1:]) for column in columns)
        return Block(Spec(structure, leaves, any(map(is_device, columns))), tuple(columns), length)

    def slice(self, start: int, stop: int | None = None) -> "Block":
        stop = self.length if stop is None else min(stop, self.length)
        lease = self.lease and Lease(self.lease.guard, self.lease.expiry, self.lease.offset + start)
        columns = tuple([column[start:stop] for column in self.columns])
        return Block(self.spec, columns, stop - start, lease, self.is_borrowed)

    def owned(self) -> "Block":
        """This block, or a copy of it if it is borrowed."""
        if not self.is_borrowed:
            return self
        if self.columns and type(self.columns[0]) is range:
            return Block(self.spec, (_numbers(self.columns[0]),), self.length, self.lease)
        return replace(joined([self]), lease=self.lease)

    def take(self, indices: np.ndarray) -> "Block":
        """A copy of the elements at these indices."""
        if self.spec.on_device:
            with self.columns[0].device:
                on_device = array_module(self.columns[0]).asarray(indices)
                columns = tuple(column.take(on_device, axis=0) for column in self.columns)
        else:
            columns = self.spec.empty(len(indices))
            for column, out in zip(self.columns, columns, strict=True):
                column.take(indices, axis=0, out=out, mode="clip")  # the default mode copies twice
        return Block(self.spec, columns, len(indices))

    def new_lease(self, guard: Guard = ()) -> Lease | None:
        """For a block that is computed from this one, and from what `guard` watches."""
        if self.lease:
            guard = self.lease.guard + guard
        return Lease(guard, []) if guard else None

    @property
    def has_expired(self) -> bool:
        return self.lease is not None and bool(self.lease.expiry)

    @property
    def used(self) -> int:
        """How many elements counted, once its receiver is done with it."""
        return self.lease.expiry[0] - self.lease.offset if self.lease and self.lease.expiry else self.length

    def expire(self, used: int) -> None:
        assert self.lease
        self.lease.expiry[:] = [self.lease.offset + used]

    def __iter__(self) -> Iterator[Element]:
        if self.spec.variants:
            elements = self._mixed_elements()
        elif self.spec.structure is None:
            elements = iter(self.columns[0])
        else:
            elements = zipped(self.spec.structure, map(iter, self.columns), self.length)
        return extension("data").Guarded(elements, *self.lease) if self.lease else elements

    def _mixed_elements(self) -> Iterator[Element]:
        with on_device_of(*self.columns):
            order = self.columns[-1].tobytes()
            tags = [1 << index for index in range(len(self.spec.variants))]
            streams = {tag: self._variant(tag, count) for tag in tags if (count := order.count(tag))}
        return streams[order[0]] if len(streams) == 1 else map(next, map(streams.__getitem__, order))

    def _variant(self, tag: int, count: int) -> Iterator[Element]:
        """The `count` elements that have this tag."""
        *columns, tags = self.columns
        if count < self.length:
            columns = [column.compress(tags == tag, 0) for column in columns]
        dtypes = self.spec.variants[tag.bit_length() - 1]
        leaves = [column.astype(dtype, copy=False) for column, dtype in zip(columns, dtypes, strict=True)]
        return zipped(self.spec.structure, map(iter, leaves), count)


def joined(blocks: Sequence[Block]) -> Block:
    """A copy of the elements of blocks of one type, with no lease."""
    spec, length = blocks[0].spec, sum(block.length for block in blocks)
    all_parts = zip(*(block.columns for block in blocks), strict=True)
    if spec.on_device:
        with blocks[0].columns[0].device:
            return Block(
                spec, tuple(array_module(parts[0]).concatenate(parts) for parts in all_parts), length
            )
    columns = spec.empty(length)
    for parts, out in zip(all_parts, columns, strict=True):
        np.concatenate(parts, out=out)
    return Block(spec, columns, length)


def _numbers(numbers: range) -> np.ndarray:
    if max(abs(numbers.start), abs(numbers.stop), abs(numbers.step)) < 2**50:  # NumPy counts them in floats
        return np.arange(numbers.start, numbers.stop, numbers.step, dtype=np.int64)
    # Modulo 2**64, so it is exact even where the step or a product is not an int64.
    column = np.arange(len(numbers), dtype=np.uint64)
    column *= numbers.step % 2**64
    column += numbers.start % 2**64
    return column.view(np.int64)
