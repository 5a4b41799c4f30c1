"""A child process that runs only while it has a request to answer, and never outlives its parent."""

import contextlib
import json
import os
import selectors
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

# A suspended process cannot notice that its parent has died, and SIGKILL leaves the parent no time to
# clean up. So a shell waits on a pipe that only the parent holds, and kills the group when it closes.
GUARD_SCRIPT = 'read -r line; kill -s KILL -- "-$0"'
LIVENESS_CHECK_SECONDS = 0.25
OUTPUT_TAIL_BYTES = 8000
PIPE_BYTES = 4096


class ProcessEnded(Exception):
    """The process died, or was killed for taking too long."""


class GuardedProcess:
    """Runs `command REQUEST_FD REPLY_FD` in a process group of its own, and talks to it in JSON lines."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str], folder: Path) -> None:
        with contextlib.ExitStack() as resources, contextlib.ExitStack() as child_ends:
            self._output = resources.enter_context(tempfile.TemporaryFile("a+b", buffering=0))
            child_requests, self._requests = os.pipe()
            self._replies, child_replies = os.pipe()
            for own_end, child_end in (self._requests, child_requests), (self._replies, child_replies):
                resources.callback(os.close, own_end)
                child_ends.callback(os.close, child_end)
            self._selector = resources.enter_context(selectors.DefaultSelector())
            self._selector.register(self._replies, selectors.EVENT_READ)
            self._child = subprocess.Popen(
                [*command, str(child_requests), str(child_replies)],
                env=env,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                pass_fds=(child_requests, child_replies),
                start_new_session=True,
            )
            resources.callback(self._child.wait)
            resources.callback(self._signal, signal.SIGKILL)
            guard = subprocess.Popen(
                ["/bin/sh", "-c", GUARD_SCRIPT, str(self._child.pid)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
            resources.enter_context(guard)
            self._resources = resources.pop_all()
        self.is_alive = True
        self._last_output = ""

    @property
    def pid(self) -> int:
        return self._child.pid

    def send(self, request: object) -> None:
        if not self.is_alive:
            raise ProcessEnded("the process has already ended")
        self._output.truncate(0)
        # Written first, so that the process wakes once; but only what fits the pipe while nobody reads it.
        line = json.dumps(request).encode() + b"\n"
        with contextlib.suppress(BrokenPipeError):  # `receive` says how it died
            os.write(self._requests, line[:PIPE_BYTES])
            self._signal(signal.SIGCONT)
            if rest := line[PIPE_BYTES:]:
                os.write(self._requests, rest)

    def receive(self, timeout: float) -> Any:
        """Wait for the reply, then suspend the process, so that its idle threads cannot spin."""
        reply = bytearray()
        waited = 0.0
        while not reply.endswith(b"\n"):
            start = time.monotonic()
            is_readable = self._selector.select(min(LIVENESS_CHECK_SECONDS, timeout))
            # Time that this process spent stopped (Ctrl-Z) is not held against the child.
            waited += min(time.monotonic() - start, 2 * LIVENESS_CHECK_SECONDS)
            if is_readable and (chunk := os.read(self._replies, 1 << 16)):
                reply += chunk
            elif is_readable or self._child.poll() is not None:
                raise self._ended()
            elif waited >= timeout:
                self.close()
                raise ProcessEnded(f"timed out after {timeout:g} s")
        self._suspend()
        return json.loads(reply)

    def output(self) -> str:
        """The end of what the process has printed since the last request."""
        if self.is_alive:
            start = max(0, os.fstat(self._output.fileno()).st_size - OUTPUT_TAIL_BYTES)
            tail = os.pread(self._output.fileno(), OUTPUT_TAIL_BYTES, start)
            self._last_output = tail.decode(errors="replace")
        return self._last_output

    def close(self) -> None:
        """Kill the process and whatever it started."""
        self.output()
        self.is_alive = False
        self._resources.close()

    def _suspend(self) -> None:
        """Return only once every thread has stopped: until then they would compete with the next sample."""
        self._signal(signal.SIGSTOP)
        _, status = os.waitpid(self._child.pid, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            self._child.returncode = os.waitstatus_to_exitcode(status)
            raise self._ended()

    def _ended(self) -> ProcessEnded:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._child.wait(timeout=2)
        self.close()
        status = self._child.returncode
        if status < 0:
            return ProcessEnded(f"crashed with signal {-status} ({signal.strsignal(-status)})")
        last_line = self._last_output.strip().rpartition("\n")[2]
        return ProcessEnded(f"exited with status {status}" + (f": {last_line}" if last_line else ""))

    def _signal(self, number: int) -> None:
        # macOS refuses to signal a group that holds only zombies.
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, number)
