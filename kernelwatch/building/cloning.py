"""Gives a build a whole environment of its own, so that whatever its commands write is its alone.

The files are copied, since a command may write into one that is there. Those that the build has left alone
then become hard links: they take no space, and both sides run their libraries from the same physical pages.
"""

import contextlib
import os
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path

_LARGEST_SCRIPT = 1 << 20


class Clone:
    def __init__(self, original: Path, home: Path, besides: Collection[str]) -> None:
        """`besides` are names at the top of `original`."""
        self._original, self._home = str(original), str(home)
        self._states: dict[str, tuple[int, ...]] = {}
        self._copies: list[str] = []
        home.mkdir(parents=True)
        for name, entry in self._entries("", besides):
            target = self._home + name
            if entry.is_symlink():
                os.symlink(self._moved(os.fsencode(os.readlink(entry.path))), target)
            elif entry.is_dir():
                os.mkdir(target)
                continue
            elif entry.is_file():
                self._copy(name, entry)
            else:
                continue
            self._states[target] = _state(target)

    def is_as_cloned(self, path: Path) -> bool:
        return str(path) in self._states and self._states[str(path)] == _state(str(path))

    def share_what_is_unchanged(self) -> None:
        draft = f"{self._home}/.link"
        for name in self._copies:
            with contextlib.suppress(OSError):  # it is gone, or this file system has no links
                if self._states[self._home + name] == _state(self._home + name):
                    os.link(self._original + name, draft)
                    os.replace(draft, self._home + name)

    def _entries(self, folder: str, besides: Collection[str] = ()) -> Iterator[tuple[str, os.DirEntry]]:
        for entry in list(os.scandir(self._original + folder)):
            if entry.name not in besides:
                yield f"{folder}/{entry.name}", entry
                if entry.is_dir(follow_symlinks=False):
                    yield from self._entries(f"{folder}/{entry.name}")

    def _copy(self, name: str, entry: os.DirEntry) -> None:
        target, status = self._home + name, entry.stat()
        if name.endswith(".pyc"):  # these are only ever replaced whole, and are half of all files
            with contextlib.suppress(OSError):
                return os.link(entry, target)
        if status.st_size > _LARGEST_SCRIPT:
            shutil.copyfile(entry, target)
            self._copies.append(name)
        else:
            content = Path(entry).read_bytes()
            moved = content if b"\0" in content else self._moved(content)
            Path(target).write_bytes(moved)
            if moved == content:
                self._copies.append(name)
        os.chmod(target, status.st_mode)
        os.utime(target, ns=(status.st_atime_ns, status.st_mtime_ns))

    def _moved(self, text: bytes) -> bytes:
        """A script's `#!`, say, names the environment that it installs into."""
        return text.replace(os.fsencode(self._original), os.fsencode(self._home))


def _state(path: str) -> tuple[int, ...]:
    status = os.lstat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
