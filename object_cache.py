"""The cache of object files with which setup.py compiles only what has changed."""

import contextlib
import hashlib
import json
import os
import re
import time
import uuid
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

MOST_BYTES = 256 << 20  # about fifty builds with nothing in common
_ENTRY_OR_DRAFT = re.compile(r"[0-9a-f]{32}-[0-9a-f]{32}\.\w+")


class ObjectCache:
    """Object files, named by a digest of the command and one of all the files that the compiler read.

    An entry is a line that lists those files, then the object. It appears by a rename and is never changed,
    so any number of builds may share the folder. One that is missing or damaged is compiled again.
    """

    def __init__(self, folder: str, toolchain: Sequence[str], places: Mapping[str, str]) -> None:
        """`toolchain` describes the compiler. `places` names each folder that differs between builds."""
        self._folder, self._opened = Path(folder), time.time()
        self._folder.mkdir(parents=True, exist_ok=True)
        self._toolchain, self._places = _digest(*toolchain), places
        self._file_digests: dict[str, str] = {}

    def fetch(self, command: Sequence[str], target: Path) -> bool:
        """Writes what `command` would compile to `target`, if the cache has it."""
        key = self._key(command)
        for entry in self._folder.glob(f"{key}-*.entry"):
            with contextlib.suppress(OSError, ValueError), entry.open("rb") as file:
                inputs, checksum = json.loads(file.readline())
                if entry == self._entry(key, inputs) and zlib.crc32(content := file.read()) == checksum:
                    target.write_bytes(content)
                    os.utime(entry)
                    return True
        return False

    def store(self, command: Sequence[str], target: Path) -> None:
        """Keeps `target`, which `command` has compiled with `-MD`."""
        content, paths = target.read_bytes(), _prerequisites(target.with_suffix(".d"))
        inputs = list(map(self._portable, paths))
        with contextlib.suppress(OSError):  # a full or read-only cache only costs time
            entry = self._entry(self._key(command), inputs)
            if any(self._opened <= os.path.getctime(path) <= time.time() for path in paths):
                return  # edited during the build, so the compiler may have read something else
            draft = entry.with_suffix(f".{uuid.uuid4().hex}")
            draft.write_bytes(json.dumps([inputs, zlib.crc32(content)]).encode() + b"\n" + content)
            draft.replace(entry)

    def trim(self) -> None:
        """Drops the entries that were used longest ago, and nothing else that the folder may hold."""
        with contextlib.suppress(OSError):  # another build is trimming too
            ours = (path for path in self._folder.iterdir() if _ENTRY_OR_DRAFT.fullmatch(path.name))
            stats = {path: path.stat() for path in ours}
            kept = 0
            for path in sorted(stats, key=lambda path: -stats[path].st_mtime):
                if (kept := kept + stats[path].st_size) > MOST_BYTES:
                    path.unlink()

    def _key(self, command: Sequence[str]) -> str:
        return _digest(self._toolchain, *map(self._portable, command))

    def _entry(self, key: str, inputs: list[str]) -> Path:
        return self._folder / f"{key}-{_digest(*inputs, *map(self._file_digest, inputs))}.entry"

    def _file_digest(self, path: str) -> str:
        if path not in self._file_digests:
            self._file_digests[path] = hashlib.sha256(Path(self._located(path)).read_bytes()).hexdigest()
        return self._file_digests[path]

    def _portable(self, text: str) -> str:
        """With names in place of the folders that differ from one build to the next."""
        for place, name in sorted(self._places.items(), key=lambda item: -len(item[0])):
            text = text.replace(place, f"<{name}>")
        return text

    def _located(self, path: str) -> str:
        for place, name in self._places.items():
            path = path.replace(f"<{name}>", place)
        return path


def _digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


def _prerequisites(rule: Path) -> list[str]:
    """The files in the Makefile rule that the compiler's `-MD` writes."""
    _, _, names = rule.read_text().replace("\\\n", " ").partition(": ")
    return [re.sub(r"\\([ #])", r"\1", name).replace("$$", "$") for name in re.findall(r"(?:\\ |\S)+", names)]
