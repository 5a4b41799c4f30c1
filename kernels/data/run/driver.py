"""How running stages talk to one another without calling one another.

A running stage is a function from a reply to a `Move`: a message, and the function for the next reply.

    message      goes to                              the reply is
    a `Pull`     the stage before                     its next chunk, or None at the end
    a chunk      the stage after, or the consumer     the next `Pull`
    None         the same: it is the end
    RESTART      the driver: start the source over    the same again
    AGAIN        the driver: note the progress        the same again

A chunk is a `Block`, or an iterator that calls the user's functions as its elements are drawn. Errors come
only from drawing, so each surfaces at its element. A stage exhausts a chunk before it pulls the next one.

A move may be made twice, to no other effect. So an exception that can come anywhere, as Ctrl-C does, loses
nothing: the next draw makes the move again. A generator would be over.
"""

import enum
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from ..._runtime.native import extension, get_num_threads
from ..elements import Element
from ..specs import Spec

# Python's share of a block is some 10 µs. A block in bulk is as large as the threads' L2 caches hold.
BULK_BYTES_A_THREAD = 1 << 20
# For elements that are drawn one by one, it is better to keep little and not to compute far ahead.
HOST_BLOCK_BYTES = 256 << 10
HOST_BLOCK_ELEMENTS = 16384
DEVICE_BLOCK_BYTES = 64 << 20
UNLIMITED = sys.maxsize


class Pull(NamedTuple):
    """Asks for a chunk. The lengths are hints."""

    most: int = UNLIMITED
    multiple: int = 1
    in_bulk: bool = False  # whether the elements go on in blocks, or are drawn one by one
    may_borrow: bool = False  # whether a block may be memory that its maker keeps
    may_be_range: bool = False  # whether a borrowed block's column may be a `range`

    def length_for(self, spec: Spec) -> int:
        """How many elements of this type to give."""
        size = spec.nbytes or 1
        if spec.on_device:
            fitting = DEVICE_BLOCK_BYTES // size
        elif self.in_bulk:
            threads = get_num_threads()
            fitting = max(2 * threads, BULK_BYTES_A_THREAD * threads // size)
        else:
            fitting = min(HOST_BLOCK_ELEMENTS, max(HOST_BLOCK_BYTES // size, get_num_threads()))
        return min(self.most, max(self.multiple, fitting - fitting % self.multiple))


class Request(enum.Enum):
    RESTART = enum.auto()
    AGAIN = enum.auto()


RESTART, AGAIN = Request

Chunk: TypeAlias = Iterable[Element]
Move: TypeAlias = tuple[Pull | Chunk | Request | None, "Resume"]
Resume: TypeAlias = Callable[[Any], Move]
# Transforms elements, and appends to the list when they have run out. An error ends only the generator.
Loop: TypeAlias = Callable[[Iterator[Element], list[bool]], Iterator[Element]]


def end(_: object = None) -> Move:
    return None, end


_ONE_BY_ONE = Pull()
_NOTHING: Iterator[Element] = iter(())


def stream(starts: Sequence[Resume], is_stopped: Sequence[bool] = ()) -> Iterator[Element]:
    """The elements of the last stage. They end early once `is_stopped` has an item."""
    position = len(starts) - 1, _ONE_BY_ONE
    return extension("data").Stream(_advance, [_NOTHING, position, list(starts), starts, is_stopped])


def _advance(state: list[Any]) -> None:
    """Put the next chunk's elements first in `state`. Each move is committed by a statement with no call."""
    state[0] = _NOTHING  # so that the next chunk can have the last one's memory, which is still cached
    _, (level, reply), stages, starts, is_stopped = state
    last = len(stages) - 1
    while not is_stopped:
        mover = level
        message, resume = stages[level](reply)
        if type(message) is Pull:
            level, reply = level - 1, message
        elif message is RESTART:
            stages[:level] = starts[:level]
        elif message is AGAIN:
            pass
        elif level < last:
            level, reply = level + 1, message
        elif message is None:
            break
        else:
            stages[mover], state[1], state[0] = resume, (last, _ONE_BY_ONE), iter(message)
            return
        stages[mover], state[1] = resume, (level, reply)
    state[:] = [None]


def until_finished(loop: Loop, chunk: Chunk, then: Resume) -> Move:
    """Give `loop` over the chunk, and after each error a new one that goes on from there."""
    return _go_on(loop, iter(chunk), [], then, None)


def _go_on(
    loop: Loop, elements: Iterator[Element], finished: list[bool], then: Resume, pull: Pull | None
) -> Move:
    if finished:
        return then(pull)
    return loop(elements, finished), partial(_go_on, loop, elements, finished, then)
