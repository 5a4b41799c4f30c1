"""Keeps two runs from disturbing each other's times and overwriting each other's results."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from ..digests import digest_of
from ..errors import UsageError


@contextlib.contextmanager
def measuring_lock(env_dir: Path, results_dir: Path, *, stores: bool) -> Iterator[None]:
    """A run that `stores` also locks the results folder itself, which two checkouts may share."""
    holder = env_dir / f"run-{digest_of(results_dir.resolve())}.pid"
    with contextlib.ExitStack() as stack:
        try:
            env_dir.mkdir(parents=True, exist_ok=True)
            descriptors = [os.open(holder, os.O_RDWR | os.O_CREAT, 0o666)]
        except OSError as error:
            raise UsageError(f"cannot write to {env_dir}: {error.strerror}") from None
        with contextlib.suppress(OSError):  # then nothing can be stored, as the run will say
            if stores:
                results_dir.mkdir(parents=True, exist_ok=True)
                descriptors.append(os.open(results_dir, os.O_RDONLY))
        for descriptor in descriptors:
            stack.callback(os.close, descriptor)
        for descriptor in descriptors:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                process = f" (process {holder.read_text()})" if descriptor == descriptors[0] else ""
                raise UsageError(
                    f"another run{process} is measuring this project. Two at once would disturb each other's "
                    "times and overwrite each other's results: wait for it, or stop it."
                ) from None
            except OSError:  # some network file systems cannot lock a folder
                continue
        holder.write_text(str(os.getpid()))
        yield


@contextlib.contextmanager
def refusing_runs(env_dir: Path) -> Iterator[None]:
    """While its environments are removed."""
    with contextlib.ExitStack() as stack:
        for holder in env_dir.glob("run-*.pid"):
            try:
                fcntl.flock(stack.enter_context(holder.open()), fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UsageError(f"a run (process {holder.read_text()}) is using {env_dir}") from None
        yield
