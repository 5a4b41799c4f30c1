"""Sees, through an audit hook, what a case reads and what it would share with another process."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from . import system
from .channel import as_text
from .origins import Origins
from .reach import Reach

_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", "/lib/", "/System/")
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_STARTS = ("os.system", "os.posix_spawn", "os.exec", "os.fork", "os.forkpty", "os.spawn")
_REMOVALS = ("os.remove", "os.rmdir", "os.truncate", "shutil.rmtree")
_ARRIVALS = ("os.rename", "os.link", "os.symlink")  # their second argument is written
# What the hook adds to an event that it ignores, and to one that it looks into.
_IGNORED_SECONDS, _HANDLED_SECONDS = 3e-7, 5e-5
_MOST_INPUTS = 200


class Watch:
    """`own` are folders that no other contender uses; `known` are those whose content is accounted for."""

    def __init__(self, own: list[str], known: list[str], changes: dict[str, Any] | None) -> None:
        self._packages = changes["packages"] if changes else ()
        self._own = _folders(own)
        worker = os.path.dirname(__file__)
        # A build over the user's own Python has packages outside its prefix.
        installed = [sys.prefix, sys.base_prefix, *(each for each in sys.path if each.endswith("-packages"))]
        self._known = (*_folders([*own, *known, worker, *installed]), *_SYSTEM_FOLDERS)
        self._inside: set[int] = set()  # the threads that are in the hook, whose own events do not count
        self._overhead = 0.0
        self._inputs: set[str] = set()
        self._written: set[str] = set()  # outside its own folders
        self._accounted_for: set[str] = set()  # the files that it, or its `setup_cache`, has written
        self._made: set[str] = set()  # those of `_written` that no other library's import has made
        self._claim = ""  # a port, a lock or a file that another process would meet
        self._has_started_process = self._has_opened_for_writing = False
        self._bytes_at_start, self._children_at_start = 0, system.work_of_children()
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._open,
            "os.listdir": self._list,
            "os.scandir": self._list,
            "os.mkdir": self._make_folder,
            "socket.bind": self._bind,
            "fcntl.flock": self._lock,
            "fcntl.lockf": self._lock,
            "sqlite3.connect": self._connect,
            "ctypes.dlopen": self._load_library,
            **dict.fromkeys(_STARTS, self._start_process),
            "subprocess.Popen": self._start_program,
            **dict.fromkeys(_REMOVALS, self._write),
            **dict.fromkeys(_ARRIVALS, lambda source, target, *rest: self._write(target)),
        }
        self.origins = Origins(own[0])
        self.reach = Reach(changes, self.origins, self.uncounted) if changes else None

    def begin_listening(self) -> None:
        """Once the suite's runner has started, whose own files are no inputs."""
        if hasattr(sys, "addaudithook"):
            sys.addaudithook(self._hear)
        else:
            self._start_process()  # nothing is known

    @contextlib.contextmanager
    def unseen(self) -> Iterator[None]:
        entered = {threading.get_ident()} - self._inside
        self._inside |= entered
        try:
            yield
        finally:
            self._inside -= entered

    @contextlib.contextmanager
    def uncounted(self) -> Iterator[None]:
        """For work of our own that writes."""
        with self.unseen():
            before = system.bytes_written()
            yield
            self._bytes_at_start += system.bytes_written() - before

    def held_after_import(self, files_at_start: set[int]) -> str:
        """What the imports hold on to. What they have let go of matters only if a case comes back to it."""
        with self.unseen():
            self._notice_children()
            still_open = set(system.open_files()) - files_at_start or not system.HAS_PROC
            held = "a process" if system.has_children() else self._claim if still_open else ""
        self._claim, self._has_started_process = "", not hasattr(sys, "addaudithook")
        return held

    def start_case(self, made_by_cache: list[str]) -> None:
        self._accounted_for.update(made_by_cache)
        self.origins.adopt()
        with self.unseen():
            self._bytes_at_start, self._has_opened_for_writing = self._bytes_to_files(), False
            self._children_at_start = system.work_of_children()

    def report(self, *, with_sharing: bool = True) -> dict[str, Any]:
        """The fields of `measure.rounds.witness.Observation`."""
        with self.unseen():
            self._notice_children()
            origins = self.origins.report()
            found: dict[str, Any] = self.reach.report(origins["code"]) if self.reach else {}
            shares = self._claim or ("a process" if self._has_started_process else self._unseen_writing())
            found.update(
                origins,
                shares=shares if with_sharing else "",
                called=[*found.get("called", ()), *origins["called"]],
                inputs=sorted(self._inputs - self._written),
                written=list(self._accounted_for)[:_MOST_INPUTS],
                made=list(self._made & self._accounted_for)[:_MOST_INPUTS],
            )
            return _as_texts(found)

    def overhead(self) -> float:
        """The seconds that watching has cost so far."""
        return self._overhead + (self.reach.overhead if self.reach else 0.0)

    def _notice_children(self) -> None:
        """Native code, and `multiprocessing`, start processes without an event."""
        if system.has_children() or system.work_of_children() > self._children_at_start:
            self._start_process()

    def _bytes_to_files(self) -> int:
        return system.bytes_written() - os.fstat(1).st_size

    def _unseen_writing(self) -> str:
        """Native code raises no events, but the kernel counts what it writes."""
        if self._has_opened_for_writing or self._bytes_to_files() <= self._bytes_at_start:
            return ""
        return "a file"

    def _hear(self, event: str, arguments: tuple) -> None:
        handler = self._handlers.get(event)
        if handler is None:
            self._overhead += 0 if self._inside else _IGNORED_SECONDS
            if event == "exec":  # by whatever name a file was imported, or without an import
                self.origins.ran(getattr(arguments[0], "co_filename", "<"))
            if event != "object.__getattr__" or arguments[1] != "__code__" or not self.reach:
                return
        if threading.get_ident() not in self._inside:
            self._overhead += _HANDLED_SECONDS
            with self.unseen(), contextlib.suppress(OSError, TypeError, ValueError):
                if handler:
                    handler(*arguments)
                elif self.reach:
                    self.reach.code_read(arguments[0], sys._getframe(1).f_code.co_filename)

    def _open(self, path: Any, mode: object, flags: int) -> None:
        if isinstance(path, int):
            return
        if flags & _WRITING:
            self._has_opened_for_writing = True
            is_kept = (
                not flags & os.O_TRUNC and os.path.exists(path) and _whole(path) not in self._accounted_for
            )
            # A log that both sides append to harms neither, unless a case reads it.
            self._write(path, is_claim=not flags & os.O_APPEND or bool(flags & os.O_RDWR))
            if is_kept:  # what was in it may still be read
                self._accounted_for.discard(_whole(path))
        if flags & os.O_WRONLY:
            return
        path = _whole(path)
        with contextlib.suppress(ValueError):
            path = importlib.util.source_from_cache(path)
        if path in self._written:
            self._claim = "a file"
        self._input(path)
        if self.reach:
            self.reach.opened(path)
            if path not in self._accounted_for and not _is_device(path):
                self.reach.check_age(path)

    def _start_program(self, program: Any, *rest: object) -> None:
        self._start_process()
        if os.sep in os.fsdecode(program):
            self.origins.ran(os.fsdecode(program))

    def _load_library(self, name: Any) -> None:
        if os.sep in str(name):
            self._open(name, "r", 0)

    def _list(self, path: Any) -> None:
        if not isinstance(path, int) and not sys._getframe(2).f_code.co_filename.startswith("<frozen import"):
            folder = _whole(path or ".")
            self._input(os.path.join(folder, ""))
            if self.reach:
                self.reach.listed(folder)

    def _input(self, path: str) -> None:
        if not path.startswith(self._known) and len(self._inputs) <= _MOST_INPUTS:
            self._inputs.add(path)

    def _is_shared(self, path: str) -> bool:
        return not (_is_device(path) or os.path.join(path, "").startswith(self._own) or "__pycache__" in path)

    def _write(self, path: Any, *rest: object, is_claim: bool = True) -> None:
        self._accounted_for.add(_whole(path))
        if self._is_shared(_whole(path)):
            if self._is_asked_by_project():
                self._made.add(_whole(path))
            self._written.add(_whole(path))
            if is_claim:
                self._claim = "a file"

    def _is_asked_by_project(self) -> bool:
        """What another library caches as it is imported, such as a list of fonts, is none of the change's."""
        frame: Any = sys._getframe()
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        name, path = (frame.f_globals.get("__name__", ""), frame.f_code.co_filename) if frame else ("", "")
        return "-packages" not in path or name == "__main__" or name.partition(".")[0] in self._packages

    def _make_folder(self, path: Any, *rest: object) -> None:
        if not os.path.isdir(path):
            self._write(path)

    def _connect(self, database: Any) -> None:
        if os.fsdecode(database) not in ("", ":memory:"):
            self._open(os.fsdecode(database).split("file:")[-1].partition("?")[0], "r+", os.O_RDWR)

    def _bind(self, socket: object, address: Any) -> None:
        if isinstance(address, tuple):
            self._claim = "a port" if address[1] else self._claim
        elif os.fsdecode(address).startswith("\0") or self._is_shared(_whole(address)):
            self._claim = "a socket"

    def _lock(self, descriptor: int, *rest: object) -> None:
        if not system.HAS_PROC or self._is_shared(os.readlink(f"/proc/self/fd/{descriptor}")):
            self._claim = "a lock"

    def _start_process(self, *arguments: object) -> None:
        self._has_started_process = True
        if self.reach:
            self.reach.note("a process that it starts")


def _as_texts(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _as_texts(each) for name, each in value.items()}
    return list(map(_as_texts, value)) if isinstance(value, (list, tuple)) else as_text(value)


def _is_device(path: str) -> bool:
    return path.startswith(("/dev/", "/proc/", "/sys/")) and not path.startswith("/dev/shm/")


def _whole(path: Any) -> str:
    return os.path.realpath(os.fsdecode(path))


def _folders(paths: list[str]) -> tuple[str, ...]:
    return tuple(os.path.join(os.path.realpath(path), "") for path in paths)
