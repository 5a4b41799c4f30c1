"""Requests and replies, as lines of JSON on a socket. That leaves stdout to the benchmarks."""

from __future__ import annotations

import array
import contextlib
import errno
import json
import os
import socket
import sys
import traceback
from collections.abc import Iterable
from typing import Any

_COLLISIONS = (errno.EADDRINUSE, errno.EAGAIN, errno.EBUSY)
_MOST_FILES = 2


class Skip(Exception):
    """The case does not apply here."""


class MissingPeer(Exception):
    """The peer's library is not installed."""


class Refusal(Exception):
    """A failure whose message is the whole reason."""


def describe_error(error: BaseException) -> str:
    if isinstance(error, Refusal):
        return str(error)
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def place_among(frames: Iterable[tuple[str, object]], folder: str) -> str:
    """The innermost file and line of a traceback that lies under `folder`, to follow an error's message."""
    inside = ((os.path.relpath(os.path.join(folder, path), folder), line) for path, line in frames)
    places = [
        f"{path}:{line}"
        for path, line in inside
        if not path.startswith(("..", "<")) and "-packages" not in path
    ]
    return as_text(f" ({places[-1]})") if places else ""


def as_text(text: object) -> str:
    """Without the lone surrogates that no JSON reader takes."""
    return str(text).encode(errors="backslashreplace").decode()


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._owner = 0
        self.files: list[int] = []  # those that came with the last request
        self.adopt(descriptor)

    def adopt(self, descriptor: int) -> None:
        if self._owner:
            self._socket.close()
        self._socket: socket.socket = socket.socket(fileno=descriptor)
        self._socket.set_inheritable(False)
        self._socket.settimeout(None)
        self._owner = os.getpid()

    def serve(self, handlers: object) -> None:
        """Answer each request with the method of its name, until "close"."""
        while True:
            name, arguments = self._receive()
            if name == "close":
                return
            try:
                self.reply(getattr(handlers, name)(**arguments))
            except BaseException as error:
                self._send(_outcome_of(error))

    def reply(self, result: object) -> None:
        self._send({"result": result})

    def _send(self, reply: dict[str, Any]) -> None:
        for stream in sys.stdout, sys.stderr:
            with contextlib.suppress(Exception):  # a benchmark may have closed or replaced it
                stream.flush()
        if os.getpid() != self._owner:  # a benchmark's own fork, which came back here
            os._exit(0)
        self._socket.sendall(json.dumps(reply, skipkeys=True, default=_plain).encode() + b"\n")

    def _receive(self) -> Any:
        line, files = b"", array.array("i")
        while not line.endswith(b"\n"):
            chunk, extras, _, _ = self._socket.recvmsg(1 << 14, socket.CMSG_SPACE(4 * _MOST_FILES))
            if not chunk:
                os._exit(0)
            line += chunk
            for _, _, descriptors in extras:
                files.frombytes(descriptors)
        self.files = list(files)
        return json.loads(line)


def _plain(value: Any) -> object:
    return value.tolist() if hasattr(value, "tolist") else as_text(value)


def _outcome_of(error: BaseException) -> dict[str, str]:
    if isinstance(error, Skip) or type(error).__name__ in ("SkipNotImplemented", "Skipped"):
        return {"problem": "skipped", "reason": as_text(error) or "the benchmark skipped itself"}
    if isinstance(error, MissingPeer):
        return {"problem": "missing", "reason": as_text(error)}
    if not isinstance(error, Refusal):
        with contextlib.suppress(Exception):
            traceback.print_exc()
    collided = isinstance(error, OSError) and error.errno in _COLLISIONS
    return {"problem": "blocked" if collided else "failed", "reason": as_text(describe_error(error))}
