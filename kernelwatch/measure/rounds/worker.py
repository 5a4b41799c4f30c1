"""The tool's handle on a process that runs benchmarks; `standalone/server.py` is the other end."""

import contextlib
import json
import os
import re
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import IO, Any, Self

import msgspec

from ...model import Problem
from .layout import fixed_addresses
from .processes import Processes, processor_seconds, send_signal

ENTRY = Path(__file__).parents[1] / "standalone" / "__main__.py"
NOT_INSTALLED = "not installed: "
CRASHED = "crashed with signal"
MAX_REASON_LENGTH = 300
_LIVENESS_CHECK_SECONDS = 1.0
_COMPUTING_SHARE = 0.6  # of a core, which other lanes may want too
_ANSWER_SECONDS = 60.0  # for a request that runs none of the suite's code
_OUTPUT_TAIL_BYTES = 8000
_MOST_OUTPUT_BYTES = 1 << 22
_FOLDERS_OF_A_PATH = re.compile(r"(?<![\w./])/(?:[^\s/'\"]+/)+")


class NotMeasured(Exception):
    """A request gave no result. `output` is what the worker printed."""

    def __init__(self, problem: Problem, output: str = "") -> None:
        super().__init__(problem.reason)
        self.problem, self.output = problem, output
        self.was_computing = False  # it timed out, and was not waiting for anything
        self.has_collided = False  # a port or a lock was taken

    def during(self, step: str) -> "NotMeasured":
        return NotMeasured(msgspec.structs.replace(self.problem, reason=f"{step}: {self}"), self.output)


class _Reply(msgspec.Struct):
    result: Any = None
    problem: str = ""
    reason: str = ""


_REPLIES = msgspec.json.Decoder(_Reply)


def one_line(reason: str) -> str:
    """Make a reason fit for a table and for records that are shared, which name no local folder."""
    return _FOLDERS_OF_A_PATH.sub("", " ".join(reason[: 10 * MAX_REASON_LENGTH].split()))[:MAX_REASON_LENGTH]


class Worker:
    """A process in a group of its own. Any request may raise `NotMeasured`."""

    def __init__(
        self, processes: Processes, channel: socket.socket, output: IO[bytes], pid: int, parent: Any
    ) -> None:
        self.pid = pid
        self.timeout = _ANSWER_SECONDS
        self.is_alive = True
        self._processes, self._channel, self._output = processes, channel, output
        self._parent: subprocess.Popen | Worker = parent
        self._is_suspended = False
        self._status: int | None = None
        self._last_output = ""
        channel.settimeout(_LIVENESS_CHECK_SECONDS)
        processes.adopt(pid)

    @classmethod
    def spawn(cls, processes: Processes, python: Path, environ: Mapping[str, str], folder: Path) -> Self:
        processes.raise_if_cancelled()
        (ours, theirs), output = socket.socketpair(), _new_output()
        with theirs, fixed_addresses():
            child = subprocess.Popen(
                [python, ENTRY, f"{theirs.fileno():06}"],
                env=environ,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        return cls(processes, ours, output, child.pid, child)

    def fork(self) -> "Worker":
        (ours, theirs), output = socket.socketpair(), _new_output()
        with theirs, contextlib.suppress(OSError):  # `wait` says how it died
            socket.send_fds(self._channel, [b'["fork", {}]\n'], [theirs.fileno(), output.fileno()])
        child = Worker(self._processes, ours, output, self.wait(int), self)
        child.wait()
        return child

    def request(self, name: str, kind: Any = Any, /, **arguments: object) -> Any:
        self.send(name, **arguments)
        return self.wait(kind)

    def send(self, name: str, /, **arguments: object) -> None:
        """The first half of a request, so that several workers can be busy at once. `wait` is the second."""
        self.resume()
        with contextlib.suppress(OSError):
            self._channel.sendall(json.dumps([name, arguments]).encode() + b"\n")

    def wait(self, kind: Any = Any) -> Any:
        try:
            reply = _REPLIES.decode(self._receive())
            if not reply.problem:
                return msgspec.convert(reply.result, kind)
        except msgspec.DecodeError as error:
            raise self._end(f"it gave an answer that makes no sense: {error}") from None
        reason = one_line((NOT_INSTALLED if reply.problem == "missing" else "") + reply.reason)
        if reply.problem in ("skipped", "missing"):
            raise NotMeasured(Problem("skipped", reason))
        failure = NotMeasured(Problem("failed", reason, reply.problem == "blocked"), self.output())
        failure.has_collided = reply.problem == "blocked"
        raise failure

    def suspend(self) -> None:
        """Until the next request, so that its idle threads cannot spin."""
        if self.is_alive and not self._is_suspended:
            send_signal(self.pid, signal.SIGSTOP)
            self._is_suspended = True

    def resume(self) -> None:
        if self.is_alive and self._is_suspended:
            send_signal(self.pid, signal.SIGCONT)
            self._is_suspended = False

    def output(self) -> str:
        """The end of what the process has printed."""
        if self.is_alive:
            start = max(0, os.fstat(self._output.fileno()).st_size - _OUTPUT_TAIL_BYTES)
            tail = os.pread(self._output.fileno(), _OUTPUT_TAIL_BYTES, start)
            self._last_output = tail.decode(errors="replace")
        return self._last_output

    def close(self) -> None:
        """Kill the process and whatever it started, and wait until its files and ports are free."""
        if self.is_alive:
            self._processes.kill(self.pid)
            self.output()
            self.is_alive = False
            self._channel.close()
            self._output.close()
            self._exit_status(waits=True)

    def _receive(self) -> bytes:
        reply, waited = bytearray(), 0.0
        busy_seconds: list[float] = []  # at each check
        while self.is_alive and not reply.endswith(b"\n"):
            start = time.monotonic()
            if self.timeout < _LIVENESS_CHECK_SECONDS:
                self._channel.settimeout(self.timeout)
            try:
                chunk = self._channel.recv(1 << 16)
            except TimeoutError:
                # Time that this process spent stopped (Ctrl-Z) is not held against the worker.
                waited += min(time.monotonic() - start, 2 * _LIVENESS_CHECK_SECONDS)
                busy_seconds.append(processor_seconds(self.pid))
                if waited >= self.timeout:
                    raise self._timeout(busy_seconds) from None
                chunk = b"" if self._exit_status(waits=False) is not None else b" "
            except OSError:
                chunk = b""
            if not chunk:
                raise self._death()
            reply += chunk
        if not self.is_alive:
            raise self._end("the process has already ended")
        if os.fstat(self._output.fileno()).st_size > _MOST_OUTPUT_BYTES:
            self._output.truncate(0)
        return bytes(reply)

    def _exit_status(self, *, waits: bool) -> int | None:
        if self._status is None and isinstance(self._parent, subprocess.Popen):
            self._status = self._parent.wait() if waits else self._parent.poll()
        elif self._status is None and isinstance(self._parent, Worker) and self._parent.is_alive:
            with contextlib.suppress(NotMeasured):
                self._status = self._parent.request("status", child=self.pid, waits=waits)
        return self._status

    def _timeout(self, busy_seconds: list[float]) -> NotMeasured:
        error = self._end(f"timed out after {self.timeout:g} s", is_blocked=True)
        watched = (len(busy_seconds) - 1) * _LIVENESS_CHECK_SECONDS
        error.was_computing = busy_seconds[-1] - busy_seconds[0] > _COMPUTING_SHARE * watched
        return error

    def _death(self) -> NotMeasured:
        self.close()
        status = self._status or 0
        if status < 0:
            reason = f"{CRASHED} {-status} ({signal.strsignal(-status)})"
            return self._end(reason, is_blocked=-status == signal.SIGKILL)  # as when memory runs out
        last_line = self._last_output.strip().rpartition("\n")[2]
        return self._end(f"exited with status {status}" + (f": {last_line}" if last_line else ""))

    def _end(self, reason: str, is_blocked: bool = False) -> NotMeasured:
        self.close()
        self._processes.raise_if_cancelled()
        return NotMeasured(Problem("failed", one_line(reason), is_blocked), self._last_output)


def _new_output() -> IO[bytes]:
    return tempfile.TemporaryFile("a+b", buffering=0)
