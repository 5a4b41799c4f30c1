"""Gives each side its own copy of what changed code caches at a fixed path.

A table that one side has left there would serve both, and make them look the same. The user's files stay as
they are: the copies lie beside them while the job lasts.
"""

import contextlib
import os
import secrets
import shutil
import threading
from collections.abc import Iterable
from pathlib import Path

import msgspec

from ...digests import digest_of_path
from ...file_kinds import is_module
from ...files import write_atomically
from ...model import SIDES


class PrivateFiles:
    def __init__(self) -> None:
        self._token, self._lock = secrets.token_hex(4), threading.Lock()
        self._paths: set[str] = set()
        # By side and file: all that was written with it.
        self._made: dict[tuple[str, str], frozenset[str]] = {}
        self._note: Path | None = None

    def recall(self, note: Path | None) -> None:
        """A later job finds the shared file there already, and would never see it being made."""
        with self._lock:
            if note and not self._note:
                self._note = note
                self._paths |= self._noted()

    def places_for(self, side: str) -> dict[str, str]:
        """The outermost first, since a folder stands for all that is in it."""
        with self._lock:
            return {path: self._copy_of(path, side) for path in sorted(self._paths, key=len)}

    def note_made(self, side: str, paths: Iterable[str]) -> None:
        """A file may be valid only with the others, or be made only if its folder is missing."""
        written = {path for path in paths if self._token not in path}
        files = {path for path in written if os.path.isfile(path)}
        together = frozenset(files | written.intersection(map(os.path.dirname, files)))
        with self._lock:
            self._made = {(side, path): together for path in files if not is_module(path)} | self._made

    def made_by_the_other(self, side: str, paths: Iterable[str]) -> set[str]:
        """From now on each side has its own of those."""
        with self._lock:
            found = {
                path: self._made[other, path]
                for path in paths
                for other in SIDES
                if other != side and (other, path) in self._made
            }
            self._paths.update(*found.values())
        return set(found)

    def close(self) -> None:
        """Remembers those that the sides made differently. A download, say, is the same for both."""
        copies = {path: [Path(self._copy_of(path, side)) for side in SIDES] for path in self._paths}
        differs = any(
            all(map(Path.exists, both)) and _contents(both[0]) != _contents(both[1])
            for both in copies.values()
        )
        with contextlib.suppress(OSError):
            if differs and self._note:
                write_atomically(self._note, msgspec.json.encode(self._paths | self._noted()))
        for copy in (each for both in copies.values() for each in both):
            shutil.rmtree(copy, ignore_errors=True)
            with contextlib.suppress(OSError):
                copy.unlink()

    def _copy_of(self, path: str, side: str) -> str:
        return f"{path}.kernelwatch-{self._token}-{side}"

    def _noted(self) -> set[str]:
        with contextlib.suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self._note.read_bytes(), type=set[str]) if self._note else set()
        return set()


def _contents(path: Path) -> list[str]:
    return [
        digest_of_path(each, whole=True) for each in [path, *sorted(path.rglob("*") if path.is_dir() else ())]
    ]
