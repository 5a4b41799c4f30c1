"""Turns a recording's addresses into frames that mean the same in any build, and name no local folder."""

import bisect
import functools
import os
import re
from collections.abc import Collection, Sequence
from enum import IntEnum
from pathlib import Path, PurePath
from typing import NamedTuple

from ...model import CHECKOUT, Installation, Suite
from ..changes.differences import label_of
from ..rounds.worker import ENTRY
from .recording import Recording
from .symbols import SymbolTable

MOST_NAME_LENGTH = 200
_TIMING_LOOP, _TIMER = "<timeit-src>", ("Timer.timeit", "timeit.py")
_MAPPING = re.compile(r"^(\w+)-(\w+) ..x. (\w+) \S+ \d+ *(.*)$", re.MULTILINE)
# The language's own library. Its time counts as its caller's, which is the code that someone can change.
_RUNTIME = re.compile(
    r"/(lib(c|m|mvec|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+|c\+\+abi|ffi)|ld)([-.][^/]*)?\.so[.\d]*$"
    r"|/lib-dynload/|/_probes\.[^/]*$|^\[v"
)
# What differs between builds of a library: the interpreter's tag, a repair tool's hash, and the version.
_BUILD_MARKS = re.compile(r"(\.(cpython-[^.]+|abi3)|(-[0-9a-f]{8})+[-.\w]*?)?\.so[.\d]*$")
_CYTHONS_RUNTIME = "__Pyx"
_COMPREHENSION = re.compile(r"(\.<locals>)?\.<(listcomp|setcomp|dictcomp|genexpr)>")


class Owner(IntEnum):
    """The later are the likelier to be what a change is put down to."""

    OTHER = 0
    SUITE = 1
    PROJECT = 2
    CHANGE = 3  # it differs between the builds


class Frame(NamedTuple):
    name: str
    file: str = ""
    owner: Owner = Owner.OTHER


INTERPRETER = Frame("(the interpreter)")


class Place(NamedTuple):
    """Where a thread was. Frames are outermost first."""

    python: tuple[Frame, ...]
    native: tuple[Frame, ...]  # those that the innermost Python frame has called
    runtime: tuple[str, ...]  # the names of the runtime's functions that these have called in turn
    is_harness: bool  # in the worker's own code

    @property
    def frames(self) -> tuple[Frame, ...]:
        return self.python + self.native or (INTERPRETER,)


@functools.lru_cache(64)
def _symbols(path: str, changed: int) -> SymbolTable:
    return SymbolTable(path)


class Namer:
    """`changed` holds the labels of the functions that differ between the builds."""

    def __init__(
        self, recording: Recording, suite: Suite, build: Installation, changed: Collection[str]
    ) -> None:
        self._suite, self._build, self._changed = suite, build, changed
        self.lines: dict[Frame, int] = {}  # of the Python frames that it has named
        roots = [*map(Path, recording.import_path), build.home]
        self._roots = {each for root in roots for each in (root, root.resolve()) if each.name}
        self._mappings = [
            (int(start, 16), int(end, 16), int(offset, 16), path)
            for start, end, offset, path in _MAPPING.findall(recording.maps)
        ]
        self._interpreter = self._mappings and self._locate(recording.interpreter)[0]
        self._codes = {address: (name, file, line) for address, name, file, line in recording.codes}
        self._file = functools.cache(self._describe_file)
        self._native = functools.cache(self._describe_native)

    def place(self, addresses: Sequence[int], codes: Sequence[int]) -> Place:
        native: list[Frame] = []
        runtime = []
        for frame, is_runtime in map(self._native, addresses):
            if frame.name == "_PyEval_EvalFrameDefault":  # a part of it that the compiler has moved away
                break
            if not is_runtime:
                native.append(frame)
            elif not native:
                runtime.append(frame.name)
        python: list[Frame] = []
        is_harness = False
        for name, file, line in filter(None, map(self._codes.get, codes)):
            if file == _TIMING_LOOP or PurePath(file).parent == ENTRY.parent:
                if python and python[-1][:2] == _TIMER and file != _TIMING_LOOP:
                    python.pop()
                is_harness = not python and not native and file != _TIMING_LOOP
                break
            python.append(frame := self._python_frame(_COMPREHENSION.sub("", name), file))
            self.lines[frame] = min(line, self.lines.get(frame, line))
        return Place(_outermost_first(python), _outermost_first(native), tuple(runtime), is_harness)

    def _python_frame(self, name: str, path: str) -> Frame:
        file, owner, in_build = self._file(path)
        function = name.replace(".<locals>", "").replace(".<lambda>", "")
        is_changed = label_of(in_build, function) in self._changed
        return Frame(name[:MOST_NAME_LENGTH], file, Owner.CHANGE if is_changed else owner)

    def _locate(self, address: int) -> tuple[str, int]:
        """The file that is mapped there, and the offset in it."""
        after = bisect.bisect(self._mappings, address, key=lambda mapping: mapping[0])
        start, end, offset, path = self._mappings[after - 1]
        return (path, address - start + offset) if start <= address < end else ("", 0)

    def _describe_native(self, address: int) -> tuple[Frame, bool]:
        path, offset = self._locate(address)
        is_runtime = path == self._interpreter or bool(_RUNTIME.search(path))
        if not os.path.isfile(path):
            return Frame("(generated code)"), is_runtime
        name = _symbols(path, os.stat(path).st_mtime_ns).name_at(offset)[:MOST_NAME_LENGTH]
        file, owner, _ = self._file(path)
        is_runtime |= name.startswith(_CYTHONS_RUNTIME)
        file = _BUILD_MARKS.sub(".so", file)
        return Frame(name or f"(unnamed code in {PurePath(file).name})", file, owner), is_runtime

    def _describe_file(self, file: str) -> tuple[str, Owner, str]:
        """Its name to show, its owner, and its path in the build."""
        if not os.path.isabs(file):
            return file[-MOST_NAME_LENGTH:], Owner.OTHER, ""
        path, owner = Path(file), Owner.OTHER
        in_build = os.path.relpath(path.resolve(), self._build.home.resolve())
        if path.resolve().is_relative_to(self._suite.folder.resolve()) and "-packages" not in file:
            owner = Owner.SUITE
        elif in_build in self._build.own_files or in_build.startswith(f"{CHECKOUT}/"):
            owner = Owner.PROJECT
        roots = [root for root in self._roots if path.is_relative_to(root)]
        # Environments may lie within the project, in folders whose names differ from side to side.
        if path.is_relative_to(self._suite.root) and not any(map(path.is_relative_to, self._suite.excluded)):
            roots.append(self._suite.root)
        return str(path.relative_to(max(roots, default=path.parent))), owner, in_build


def _outermost_first(frames: Sequence[Frame]) -> tuple[Frame, ...]:
    """A function that calls itself appears once."""
    return tuple(frame for at, frame in enumerate(frames) if not at or frame != frames[at - 1])[::-1]
