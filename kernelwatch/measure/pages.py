"""Moves a build's native libraries to other physical pages.

Which pages hold a hot loop can change its speed by half, and they outlast every process. Moved between
rounds, they are noise that the statistics see, and not a bias of one build.
"""

import contextlib
import os
import random
from pathlib import Path

from ..model import Installation

_MOST_BYTES = 64 << 20


def move_libraries(installation: Installation) -> None:
    """Pages that a live process has mapped stay where they are."""
    if not hasattr(os, "posix_fadvise"):
        return
    libraries = [installation.home / name for name in installation.files if name.endswith(".so")]
    random.shuffle(libraries)
    dropped: list[Path] = []
    with contextlib.suppress(OSError):
        room = _MOST_BYTES
        for path in libraries:
            if (size := path.stat().st_size) <= room:
                with path.open("rb") as file:
                    os.fsync(file.fileno())  # a page that is not yet on disk cannot be dropped
                    os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
                dropped.append(path)
                room -= size
        for path in dropped:  # now, so that no sample waits for the disk
            path.read_bytes()
