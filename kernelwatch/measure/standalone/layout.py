"""Moves what this process is yet to allocate and map, by as much as its counterpart in the round does."""

from __future__ import annotations

import contextlib
import mmap
import random

from . import system

_ADDR_NO_RANDOMIZE, _ASK_ONLY = 0x40000, 0xFFFFFFFF
_MOST_PAGES = 1 << 16  # caches and branch predictors hash an address's bits up to about there


def take_layout(seed: int) -> list[object]:
    """Returns what must be kept alive."""
    if system.IS_LINUX:  # a benchmark's own programs are to have random addresses again
        with contextlib.suppress(ImportError):
            import ctypes

            personality = ctypes.CDLL(None).personality
            personality(personality(ctypes.c_ulong(_ASK_ONLY)) & ~_ADDR_NO_RANDOMIZE)
    chance = random.Random(seed)
    gap = mmap.mmap(-1, chance.randrange(1, _MOST_PAGES) * mmap.PAGESIZE, flags=mmap.MAP_PRIVATE, prot=0)
    # Python keeps small objects by size, and leaves larger ones to `malloc`.
    sizes = [chance.randrange(480) for _ in range(chance.randrange(1000))] + [chance.randrange(1 << 16)]
    return [gap, *map(bytes, sizes), *map(float, range(chance.randrange(1000)))]
