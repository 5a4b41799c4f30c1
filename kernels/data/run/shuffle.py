"""Shuffle, as a running stage.

Each draw picks one of `size` elements: the next to arrive, or one of the `size - 1` in the buffer, whose
place the new one then takes. At the end, the buffer is given out in a random order.
"""

import itertools
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ..._runtime.native import extension
from ..blocks import Block, joined
from ..elements import Element
from ..plan.stages import Shuffle
from ..specs import Spec
from .driver import AGAIN, UNLIMITED, Chunk, Move, Pull, Resume, end, until_finished
from .held import NOTHING, Held
from .sources import give_in_order

_SLOTS_AT_ONCE = 256


def shuffles_in_blocks(spec: Spec) -> bool:
    """The native loop swaps bytes on the host. Any other elements are shuffled one by one."""
    return not (spec.on_device or spec.has_objects)


def shuffling(stage: Shuffle) -> Resume:
    """For one iterator. How far another has read, as its `prefetch` may, makes no difference to it."""
    epoch, passes = stage.epochs.next() if stage.epochs else (0,), [0]
    return lambda pull: (AGAIN, partial(_start_pass, stage, epoch, passes, passes[0]))


def _start_pass(stage: Shuffle, epoch: tuple[int, ...], passes: list[int], number: int, pull: Pull) -> Move:
    if stage.epochs:
        passes[0] = number + 1
    sequence = np.random.SeedSequence(stage.seed, spawn_key=(*epoch, number) if number else epoch)
    (key,) = sequence.generate_state(1, np.uint64)
    return _Shuffler(min(stage.buffer_size, UNLIMITED), int(key)).fill(NOTHING, pull)


class _Shuffler(NamedTuple):
    """The buffer is one block, until elements come that do not fit it. From then on it is a list."""

    size: int
    key: int

    def fill(self, held: Held, pull: Pull) -> Move:
        return Pull(min(UNLIMITED, pull.most + self.size), in_bulk=True), partial(self._hold, held, pull)

    def _hold(self, held: Held, pull: Pull, chunk: Chunk | None) -> Move:
        if chunk is None:
            return self._exchange(joined(held.blocks()), 0, pull, None) if held.length else end()
        if not (isinstance(chunk, Block) and held.suits(chunk) and shuffles_in_blocks(chunk.spec)):
            return self._exchange_elements(held.elements(), 0, pull, chunk)
        missing = self.size - 1 - held.length
        if chunk.length <= missing:
            return self.fill(held.then(chunk), pull)
        buffer = joined(held.then(chunk.slice(0, missing)).blocks())
        return self._exchange(buffer, 0, pull, chunk.slice(missing))

    def _exchange(self, buffer: Block, drawn: int, pull: Pull, chunk: Chunk | None) -> Move:
        if chunk is None:
            return give_in_order(buffer, self._order(buffer.length, drawn), end, pull)
        if not isinstance(chunk, Block) or chunk.spec != buffer.spec:
            return self._exchange_elements(list(buffer), drawn, pull, chunk)
        sizes = tuple(leaf.nbytes for leaf in buffer.spec.leaves)
        slots = self._slots(drawn, chunk.length)
        # `swap(n)` leaves the first n elements of the chunk exchanged, however many were before.
        swap = partial(
            extension("data").swap_rows, buffer.columns, buffer.length, chunk.columns, sizes, slots, [0]
        )

        def give(_: object) -> Move:
            swap(chunk.length)
            return chunk, resume

        def resume(pull: Pull) -> Move:
            swap(chunk.used)
            return Pull(*pull[:3]), partial(self._exchange, buffer, drawn + chunk.used, pull)

        return AGAIN, give

    def _exchange_elements(self, buffer: list[Element], drawn: int, pull: Pull, chunk: Chunk | None) -> Move:
        if chunk is None:
            return map(buffer.__getitem__, self._order(len(buffer), drawn).tolist()), end
        count = [drawn]

        def resume(pull: Pull) -> Move:
            return Pull(), partial(self._exchange_elements, buffer, count[0], pull)

        return until_finished(partial(self._loop, buffer, count), chunk, resume)

    def _loop(
        self, buffer: list[Element], drawn: list[int], elements: Iterator[Element], finished: list[bool]
    ) -> Iterator[Element]:
        held = self.size - 1
        buffer += itertools.islice(elements, held - len(buffer))
        starts = itertools.count(drawn[0], _SLOTS_AT_ONCE)
        slots = itertools.chain.from_iterable(self._slots(start, _SLOTS_AT_ONCE).tolist() for start in starts)
        for slot, element in zip(slots, elements, strict=False):
            drawn[0] += 1
            if slot < held:
                element, buffer[slot] = buffer[slot], element
            yield element
        finished.append(True)

    def _slots(self, drawn: int, count: int) -> np.ndarray:
        extension("data").choose_slots(slots := np.empty(count, np.int64), count, self.key, drawn, self.size)
        return slots

    def _order(self, count: int, drawn: int) -> np.ndarray:
        extension("data").choose_order(order := np.empty(count, np.int64), count, self.key, drawn)
        return order
