"""Blocks: runs of elements that are stored one array a leaf."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

import numpy as np

from .._runtime.arrays import Array, array_module, is_device
from .elements import Element, Structure, unflatten

# A block and a few temporaries stay in L2, and a ufunc's fixed cost of 1 µs is spread thin.
HOST_BLOCK_BYTES = 256 << 10
HOST_BLOCK_ELEMENTS = 16384
DEVICE_BLOCK_BYTES = 64 << 20


class Leaf(NamedTuple):
    dtype: np.dtype
    shape: tuple[int, ...]

    @property
    def nbytes(self) -> int:
        return self.dtype.itemsize * math.prod(self.shape)


class Spec(NamedTuple):
    """The type of an element."""

    structure: Structure
    leaves: tuple[Leaf, ...]

    @property
    def is_numeric(self) -> bool:
        return all(leaf.dtype.kind in "biufc" for leaf in self.leaves)


def block_length(element_bytes: int, on_device: bool) -> int:
    """How many elements of this size make a block."""
    fitting = max(1, (DEVICE_BLOCK_BYTES if on_device else HOST_BLOCK_BYTES) // max(1, element_bytes))
    return fitting if on_device else min(fitting, HOST_BLOCK_ELEMENTS)


@dataclass(frozen=True, slots=True)
class Block:
    """Elements that are already computed. Whoever receives a block may write to its memory."""

    structure: Structure
    columns: tuple[Array, ...]  # one for each leaf: [length, *the leaf's shape], contiguous
    length: int

    @property
    def spec(self) -> Spec:
        return Spec(self.structure, tuple(Leaf(column.dtype, column.shape[1:]) for column in self.columns))

    @property
    def on_device(self) -> bool:
        return any(map(is_device, self.columns))

    def slice(self, start: int, stop: int | None = None) -> "Block":
        stop = self.length if stop is None else min(stop, self.length)
        return Block(self.structure, tuple(column[start:stop] for column in self.columns), stop - start)

    def __iter__(self) -> Iterator[Element]:
        leaves = [iter(column) for column in self.columns]
        if self.structure is None:
            return leaves[0]
        rows = zip(*leaves, strict=True) if leaves else repeat((), self.length)
        if any(self.structure.children):
            return map(unflatten, repeat(self.structure), rows)
        return rows if self.structure.kind is tuple else map(self.structure.build, rows)


def batched(blocks: Sequence[Block], size: int) -> Block:
    """The elements of `blocks`, a multiple of `size` in all, as batches that share no memory."""
    count = sum(block.length for block in blocks) // size
    columns = tuple(
        array_module(parts[0]).concatenate(parts).reshape(count, size, *parts[0].shape[1:])
        for parts in zip(*(block.columns for block in blocks), strict=True)
    )
    return Block(blocks[0].structure, columns, count)
