"""Repeat, take and shard, as running stages."""

import itertools
from collections.abc import Iterator
from functools import partial

from ..._runtime.arrays import on_device_of
from ..blocks import Block
from ..elements import Element
from .driver import AGAIN, RESTART, UNLIMITED, Chunk, Move, Pull, end, until_finished


def repeat(passes: int | None, pull: Pull, has_yielded: bool = False) -> Move:
    return end() if passes == 0 else (pull, partial(_repeat_chunk, passes, has_yielded, pull))


def _repeat_chunk(passes: int | None, has_yielded: bool, pull: Pull, chunk: Chunk | None) -> Move:
    if chunk is None:
        if passes is None and not has_yielded:
            return end()
        return RESTART, lambda _: repeat(passes and passes - 1, pull)
    if isinstance(chunk, Block) or has_yielded or passes is not None:
        return chunk, partial(repeat, passes, has_yielded=True)
    yielded = [False]
    return until_finished(partial(_watch, yielded), chunk, lambda pull: repeat(passes, pull, yielded[0]))


def _watch(yielded: list[bool], elements: Iterator[Element], finished: list[bool]) -> Iterator[Element]:
    for element in elements:
        yielded[0] = True
        yield element
    finished.append(True)


def take(count: int, pull: Pull) -> Move:
    return (Pull(min(pull.most, count), *pull[1:]), partial(_take_chunk, count)) if count else end()


def _take_chunk(count: int, chunk: Chunk | None) -> Move:
    if chunk is None:
        return end()
    if isinstance(chunk, Block):
        block = chunk.slice(0, count)
        return block, lambda pull: take(count - block.used, pull)
    left = [count]
    return until_finished(partial(_take_elements, left), chunk, lambda pull: take(left[0], pull))


def _take_elements(left: list[int], elements: Iterator[Element], finished: list[bool]) -> Iterator[Element]:
    for element in elements if left[0] else ():
        left[0] -= 1
        yield element
        if not left[0]:
            break
    finished.append(True)


def shard(count: int, skip: int, pull: Pull) -> Move:
    """Gives one element in `count`, starting after `skip` others."""
    wanted = Pull(min(UNLIMITED, pull.most * count + (skip >= count) * skip), in_bulk=pull.in_bulk)
    return wanted, partial(_shard_chunk, count, skip, pull)


def _shard_chunk(count: int, skip: int, pull: Pull, chunk: Chunk | None) -> Move:
    if chunk is None:
        return end()
    if not isinstance(chunk, Block):
        skips = [skip]
        return until_finished(
            partial(_shard_elements, count, skips), chunk, lambda pull: shard(count, skips[0], pull)
        )
    if skip >= chunk.length:
        return shard(count, skip - chunk.length, pull)
    own = slice(skip, None, min(count, chunk.length))
    with on_device_of(*chunk.columns):
        columns = tuple(column[own].copy() for column in chunk.columns)
    block = Block(chunk.spec, columns, len(range(chunk.length)[own]), chunk.new_lease())

    def resume(pull: Pull) -> Move:
        if not block.has_expired:
            return shard(count, (skip - chunk.length) % count, pull)
        chunk.expire(skip + (block.used - 1) * count + 1)
        return shard(count, count - 1, pull)

    return block, resume


def _shard_elements(
    count: int, skips: list[int], elements: Iterator[Element], finished: list[bool]
) -> Iterator[Element]:
    for element in elements:
        if skips[0]:
            skips[0] -= 1
        else:
            skips[0] = count - 1
            yield element
    finished.append(True)


def unwind(pull: Pull) -> Move:
    """Draw elements from the driver's own frame, so that the iterators after this one start a new stack."""
    return pull, partial(_unwind_chunk, pull)


def _unwind_chunk(pull: Pull, chunk: Chunk | None) -> Move:
    if chunk is None or isinstance(chunk, Block):
        return chunk, unwind
    draw = partial(_draw_one, iter(chunk), [], pull)
    return AGAIN, lambda _: draw()


def _draw_one(elements: Iterator[Element], drawn: list[Element], pull: Pull) -> Move:
    """`drawn` keeps the element in case this move is made again."""
    chunk: Chunk = drawn
    try:
        if not drawn:
            drawn += itertools.islice(elements, 1)
    except BaseException as error:
        chunk = map(_raise, [error])
    else:
        if not drawn:
            return unwind(pull)
    return chunk, partial(_draw_one, elements, [])


def _raise(error: BaseException) -> Element:
    raise error
