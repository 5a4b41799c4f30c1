"""Where a worker's code and data lie. All contenders of a round get the same layout, and the next another.

A process keeps a speed of its own, from its addresses. Equal on both sides, that drops out of the ratio. One
layout for all rounds would turn it into a bias, since a library that grows moves all that follows it.
"""

import contextlib
import ctypes
import os
import random
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ...model import Installation

_MOST_BYTES_MOVED = 64 << 20
_ADDR_NO_RANDOMIZE, _ASK_ONLY = 0x40000, 0xFFFFFFFF


@dataclass(frozen=True)
class Layout:
    """`seed` is the hash seed, and picks how far the worker moves its heap and what it maps."""

    seed: int = 0
    padding: int = 0  # of the environment, which moves the stack

    @classmethod
    def drawn(cls) -> Self:
        """Seeds have one length, for the environment's sake."""
        return cls(random.randrange(10**8, 10**9), random.randrange(4096))


@contextlib.contextmanager
def fixed_addresses() -> Iterator[None]:
    """For the programs that this thread starts meanwhile.

    Where the system refuses, as in a default Docker container, they are random, and rounds are only noisier.
    """
    with contextlib.ExitStack() as stack:
        if sys.platform == "linux":
            personality = ctypes.CDLL(None).personality
            if (before := personality(ctypes.c_ulong(_ASK_ONLY))) != -1:
                stack.callback(personality, before)
                personality(before | _ADDR_NO_RANDOMIZE)
        yield


def move_libraries(installation: Installation) -> None:
    """To other physical pages, unless a live process has them mapped.

    Which pages hold a hot loop can change its speed by half, and they outlast every process. Moved between
    rounds, they are noise that the statistics see, and not a bias of one build.
    """
    if not hasattr(os, "posix_fadvise"):
        return
    libraries = [installation.home / name for name in installation.files if name.endswith(".so")]
    random.shuffle(libraries)
    dropped: list[Path] = []
    with contextlib.suppress(OSError):
        room = _MOST_BYTES_MOVED
        for path in libraries:
            if (size := path.stat().st_size) <= room:
                with path.open("rb") as file:
                    os.fsync(file.fileno())  # a page that is not yet on disk cannot be dropped
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                dropped.append(path)
                room -= size
        for path in dropped:  # now, so that no sample waits for the disk
            path.read_bytes()
