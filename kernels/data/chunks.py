"""How running stages talk to one another without calling one another.

A running stage is a generator. It yields PULL to be sent its source's next chunk (None at the end), RESTART
to have its source start over, or a chunk of its own. A chunk is a `Block`, or an iterator that calls the
user's functions as its elements are drawn. Errors come only from drawing, so each surfaces at its element.
A stage exhausts a chunk before it pulls the next one.
"""

import enum
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import TypeAlias

from .elements import Element


class Request(enum.Enum):
    PULL = enum.auto()
    RESTART = enum.auto()


PULL, RESTART = Request

Chunk: TypeAlias = Iterable[Element]
Running: TypeAlias = Generator[Request | Chunk, Chunk | None, None]
Start: TypeAlias = Callable[[], Running]
# Transforms elements, and appends to the list when they have run out. An error ends only the generator.
Loop: TypeAlias = Callable[[Iterator[Element], list[bool]], Iterator[Element]]


def drive(stages: Sequence[Start]) -> Iterator[Chunk]:
    """The chunks of the last stage."""
    running: list[Running | None] = [None] * len(stages)
    level = last = len(stages) - 1
    reply: Chunk | None = None
    while True:
        stage = running[level] = running[level] or stages[level]()
        try:
            message = stage.send(reply)
        except StopIteration:
            message = None
        reply = None
        if message is Request.PULL:
            level -= 1
        elif message is Request.RESTART:
            running[:level] = [None] * level
        elif level < last:
            level, reply = level + 1, message
        elif message is None:
            return
        else:
            yield message


def until_finished(loop: Loop, chunk: Chunk) -> Running:
    """Yield `loop` over the chunk, and after each error a new one that goes on from there."""
    elements = iter(chunk)
    finished: list[bool] = []
    while not finished:
        yield loop(elements, finished)
