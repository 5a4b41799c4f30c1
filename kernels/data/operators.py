"""Sources, repeat, take and batch, as running stages."""

import itertools
from collections.abc import Iterator

import numpy as np

from .._runtime.arrays import array_module
from .blocks import HOST_BLOCK_ELEMENTS, Block, batched, block_length
from .chunks import PULL, RESTART, Chunk, Running, until_finished
from .elements import Element, stack


def _passes(count: int | None) -> Iterator[int]:
    return itertools.count() if count is None else iter(range(count))


def read_block(source: Block, passes: int | None) -> Running:
    """Copies of the source's elements, so that no function or consumer can change the dataset."""
    if not source.length:
        return
    length = block_length(sum(leaf.nbytes for leaf in source.spec.leaves), source.on_device)
    passes_per_block = length // source.length
    if passes_per_block > 1:
        for done in itertools.count(0, passes_per_block):
            count = passes_per_block if passes is None else min(passes_per_block, passes - done)
            if count <= 0:
                return
            columns = [
                array_module(column).tile(column, (count,) + (1,) * (column.ndim - 1))
                for column in source.columns
            ]
            yield Block(source.structure, tuple(columns), count * source.length)
    for _ in _passes(passes):
        for start in range(0, source.length, length):
            part = source.slice(start, start + length)
            yield Block(part.structure, tuple(column.copy() for column in part.columns), part.length)


def read_range(numbers: range, passes: int | None) -> Running:
    if not numbers[HOST_BLOCK_ELEMENTS:]:
        yield from read_block(_range_block(numbers), passes)
        return
    for _ in _passes(passes):
        remaining = numbers
        while remaining:
            yield _range_block(remaining[:HOST_BLOCK_ELEMENTS])
            remaining = remaining[HOST_BLOCK_ELEMENTS:]


def _range_block(numbers: range) -> Block:
    # Modulo 2**64, so it is exact even where the step or a product is not an int64.
    column = np.arange(len(numbers), dtype=np.uint64)
    column *= numbers.step % 2**64
    column += numbers.start % 2**64
    return Block(None, (column.view(np.int64),), len(numbers))


def repeat(count: int | None) -> Running:
    yielded = False

    def watch(elements: Iterator[Element], finished: list[bool]) -> Iterator[Element]:
        nonlocal yielded
        for element in elements:
            yielded = True
            yield element
        finished.append(True)

    for index in _passes(count):
        if index:
            yield RESTART
        yielded = False
        while (chunk := (yield PULL)) is not None:
            if isinstance(chunk, Block):
                yielded = yielded or chunk.length > 0
                yield chunk
            elif yielded or count is not None:
                yield chunk
            else:
                yield from until_finished(watch, chunk)
        if count is None and not yielded:
            return


def take(count: int) -> Running:
    def loop(elements: Iterator[Element], finished: list[bool]) -> Iterator[Element]:
        nonlocal count
        if count:
            for element in elements:
                count -= 1
                yield element
                if not count:
                    break
        finished.append(True)

    while count and (chunk := (yield PULL)) is not None:
        if isinstance(chunk, Block):
            chunk = chunk.slice(0, count)
            count -= chunk.length
            yield chunk
        else:
            yield from until_finished(loop, chunk)


def batch(size: int, drop_remainder: bool) -> Running:
    return _Batcher(size).run(drop_remainder)


class _Batcher:
    """Holds the start of a batch, either as blocks or as loose elements."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._blocks: list[Block] = []
        self._in_blocks = 0
        self._loose: list[Element] = []

    def run(self, drop_remainder: bool) -> Running:
        while (chunk := (yield PULL)) is not None:
            if isinstance(chunk, Block) and chunk.spec.is_numeric:
                yield from self._add_block(chunk)
            else:
                yield from self._add_elements(chunk)
        if self._loose and not drop_remainder:
            yield map(stack, [self._loose])
        elif self._in_blocks and not drop_remainder:
            yield batched(self._blocks, self._in_blocks)

    def _add_block(self, block: Block) -> Running:
        if self._loose or (self._blocks and self._blocks[0].spec != block.spec):
            missing = min(self._size - len(self._loose) - self._in_blocks, block.length)
            yield from self._add_elements(block.slice(0, missing))
            block = block.slice(missing)
        total = self._in_blocks + block.length
        if total >= self._size:
            used = block.length - total % self._size
            batches = batched([*self._blocks, block.slice(0, used)], self._size)
            self._blocks, self._in_blocks, block = [], 0, block.slice(used)
            yield batches
        if block.length:
            self._blocks.append(block)
            self._in_blocks += block.length

    def _add_elements(self, chunk: Chunk) -> Running:
        self._loose += itertools.chain.from_iterable(self._blocks)
        self._blocks, self._in_blocks = [], 0
        return until_finished(self._loop, chunk)

    def _loop(self, elements: Iterator[Element], finished: list[bool]) -> Iterator[Element]:
        loose, size = self._loose, self._size
        for element in elements:
            loose.append(element)
            if len(loose) == size:
                full = loose.copy()
                loose.clear()
                yield stack(full)
        finished.append(True)


def unwind() -> Running:
    """Draw elements from the driver's own frame, so that the iterators after this one start a new stack."""
    while (chunk := (yield PULL)) is not None:
        if isinstance(chunk, Block):
            yield chunk
        else:
            yield from _one_at_a_time(iter(chunk))


def _one_at_a_time(elements: Iterator[Element]) -> Running:
    while True:
        try:
            chunk: Chunk = (next(elements),)
        except StopIteration:
            return
        except BaseException as error:
            chunk = _raising(error)
        yield chunk


def _raising(error: BaseException) -> Iterator[Element]:
    yield from ()
    raise error
