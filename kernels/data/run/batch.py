"""Batch, as a running stage."""

import functools
import itertools
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._runtime.arrays import array_module, on_device_of
from ..blocks import Block, joined
from ..elements import Element, stack
from ..specs import TAG, Leaf, Spec, Variant, promotions
from .driver import UNLIMITED, Chunk, Move, Pull, end, until_finished
from .held import NOTHING, Held


def batches_in_blocks(spec: Spec) -> bool:
    """Any other elements are stacked one by one: each batch of strings has a width of its own."""
    return spec.is_numeric


class Batcher(NamedTuple):
    """The start of a batch is held either as blocks or, in a list, as loose elements."""

    size: int
    drop_remainder: bool

    def start(self, pull: Pull) -> Move:
        return self._ask(NOTHING, pull)

    def _ask(self, held: Held | list[Element], pull: Pull) -> Move:
        missing = self.size - _count(held)
        if missing < self.size:
            wanted = Pull(missing, missing, True, pull.may_borrow)
        else:
            wanted = Pull(min(UNLIMITED, pull.most * self.size), self.size, True, pull.may_borrow)
        return wanted, partial(self._add, held or NOTHING, pull)

    def _add(self, held: Held | list[Element], pull: Pull, chunk: Chunk | None) -> Move:
        count = _count(held)
        if chunk is None:
            if not count or self.drop_remainder:
                return end()
            if isinstance(held, list):
                return map(stack, [held]), end
            blocks = held.blocks()
            return batched(joined(blocks) if len(blocks) > 1 else blocks[0].owned(), count), end
        if not isinstance(chunk, Block) or not batches_in_blocks(chunk.spec):
            return self._add_elements(held, chunk, None)
        if count and (isinstance(held, list) or not held.suits(chunk)):
            missing = min(self.size - count, chunk.length)
            return self._add_elements(held, chunk.slice(0, missing), chunk.slice(missing))
        held = held if isinstance(held, Held) else NOTHING
        if count + chunk.length < self.size:
            return self._ask(held.then(chunk), pull)
        if count:
            taken = self.size - count
            batches = batched(joined(held.then(chunk.slice(0, taken)).blocks()), self.size)
        else:
            taken = chunk.length - chunk.length % self.size
            batches = batched(chunk if taken == chunk.length else chunk.slice(0, taken), self.size)
        batches.lease = chunk.new_lease()
        return batches, partial(self._after, batches, count, chunk, taken)

    def _after(self, batches: Block, held_before: int, block: Block, taken: int, pull: Pull) -> Move:
        if batches.has_expired:
            block.expire(batches.used * self.size - held_before)
        elif taken < block.length:
            return self._add(NOTHING, pull, block.slice(taken))
        return self._ask(NOTHING, pull)

    def _add_elements(self, held: Held | list[Element], chunk: Chunk, rest: Block | None) -> Move:
        loose = held if isinstance(held, list) else held.elements()

        def resume(pull: Pull) -> Move:
            if rest is not None and rest.length and not rest.has_expired:
                return self._add(loose, pull, rest)
            return self._ask(loose, pull)

        return until_finished(partial(_stack_elements, self.size, loose), chunk, resume)


def _count(held: Held | list[Element]) -> int:
    return len(held) if isinstance(held, list) else held.length


def _stack_elements(
    size: int, loose: list[Element], elements: Iterator[Element], finished: list[bool]
) -> Iterator[Element]:
    while True:
        loose += itertools.islice(elements, min(size - len(loose), UNLIMITED))  # keeps those before an error
        if len(loose) < size:
            break
        try:
            batch = stack(loose)
        except (ValueError, TypeError):
            del loose[:]
            raise
        del loose[:]
        yield batch
    finished.append(True)


def batched(block: Block, size: int) -> Block:
    """A view of a multiple of `size` elements as batches, with no lease."""
    count, spec = block.length // size, batched_spec(block.spec, size)
    columns = [
        column.reshape((count, size, *leaf.shape))
        for column, leaf in zip(block.columns, block.spec.leaves, strict=True)
    ]
    if spec.variants:
        with on_device_of(tags := columns[-1]):
            present = np.bitwise_or.reduce(tags.get() if spec.on_device else tags, axis=1)
            columns[-1] = array_module(tags).asarray(_tags_of_batches(block.spec.variants).take(present))
    return Block(spec, tuple(columns), count, None, block.is_borrowed)


@functools.lru_cache(maxsize=256)
def batched_spec(spec: Spec, size: int) -> Spec:
    leaves = tuple(Leaf(dtype, (size, *shape)) for dtype, shape in spec.leaves)
    if not spec.variants:
        return Spec(spec.structure, leaves, spec.on_device)
    return Spec(spec.structure, (*leaves[:-1], TAG), spec.on_device, tuple(promotions(spec.variants)))


@functools.lru_cache(maxsize=256)
def _tags_of_batches(variants: tuple[Variant, ...]) -> np.ndarray:
    """For each set of variants, the tag of a batch that has just those."""
    known, tags = promotions(variants), [0]
    for bits in range(1, 1 << len(variants)):
        present = [variant for index, variant in enumerate(variants) if bits >> index & 1]
        tags.append(1 << known.index(tuple(np.result_type(*dtypes) for dtypes in zip(*present, strict=True))))
    return np.array(tags, np.uint8)
