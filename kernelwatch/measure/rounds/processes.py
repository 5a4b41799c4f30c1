"""Owns the process groups and the temporary folder of one job, and leaves neither behind."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import Self

from .private_files import PrivateFiles


class Cancelled(Exception):
    """The job has been interrupted."""


class Processes:
    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="kernelwatch-", ignore_cleanup_errors=True)
        self.began = os.stat(self._scratch.name).st_mtime
        self.private_files = PrivateFiles()
        # By file that a worker wrote: the markers that it met then.
        self.ran_before: dict[str, list[str]] = {}
        self._groups: set[int] = set()
        self._lock = threading.Lock()
        self._is_cancelled = False
        self._guard = subprocess.Popen(
            [sys.executable, "-I", "-S", Path(__file__).with_name("guard.py"), self._scratch.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.cancel()
        self._guard.communicate()
        self.private_files.close()
        self._scratch.cleanup()

    def new_folder(self) -> Path:
        """All have paths of one length, since that moves what a process allocates."""
        return Path(tempfile.mkdtemp(dir=self._scratch.name)).resolve()

    def adopt(self, group: int) -> None:
        with self._lock:
            self._groups.add(group)
            self._tell_guard(f"+{group}\n")
        if self._is_cancelled:
            self.kill(group)

    def kill(self, group: int) -> None:
        with self._lock:
            if group in self._groups:
                send_signal(group, signal.SIGKILL)
                self._groups.remove(group)
                self._tell_guard(f"-{group}\n")

    def cancel(self) -> None:
        """Kill everything. Whichever threads were waiting for a worker get `Cancelled`."""
        self._is_cancelled = True
        for group in list(self._groups):
            self.kill(group)

    def raise_if_cancelled(self) -> None:
        if self._is_cancelled:
            raise Cancelled

    def _tell_guard(self, line: str) -> None:
        assert self._guard.stdin
        with contextlib.suppress(OSError, ValueError):  # a signal to every process has ended it too
            self._guard.stdin.write(line.encode())


def send_signal(group: int, number: int) -> None:
    # macOS refuses to signal a group that holds only zombies.
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


def processor_seconds(pid: int) -> float:
    """What the process has used so far, or 0 where the system does not say."""
    with contextlib.suppress(OSError):
        user, system = _status_fields(str(pid))[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
    return 0.0


def current_cpu() -> int | None:
    """Where the scheduler has put this thread, which is a core that was free."""
    with contextlib.suppress(OSError):
        return int(_status_fields("thread-self")[36])
    return None


def _status_fields(process: str) -> list[bytes]:
    """Those after its name, which may hold spaces."""
    return Path("/proc", process, "stat").read_bytes().rpartition(b")")[2].split()
