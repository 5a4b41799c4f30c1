"""Tells apart the iterators over one shuffle, so that each has another order.

PyTorch's DataLoader starts each epoch's workers from a dataset that has itself never been iterated. The
workers of an epoch must agree on its number, as must those of every rank, or a later `shard` would lose
elements. So each process counts, for each shuffle, the epochs of its own workers alone.
"""

import os
import struct
import sys
from multiprocessing.context import get_spawning_popen
from typing import IO, Any

from ..._runtime.imports import import_late

_ENTRY = struct.Struct("8sQ")  # a shuffle's name, and the seed that the workers of one epoch share
# By process, a file to which its forked workers append. All read the same order there, with no lock.
_logs: dict[int, IO[bytes]] = {}


class Epochs:
    def __init__(self, started: int = 0, ticket: int = 0) -> None:
        """`ticket` counts the processes that the sender of this copy has spawned with it."""
        self._started, self._spawned = started, 0
        self._ticket, self._holder, self._name = ticket, os.getpid(), os.urandom(8)

    def next(self) -> tuple[int, ...]:
        """A key for the next iterator's order: its number, and in a loader's worker the loader's epoch.

        A repeated shuffle appends its pass, from 1 on, to the key. The 0 keeps a worker's apart from those.
        """
        number, self._started = self._started, self._started + 1
        if not (worker := _loading() and _loading().get_worker_info()):
            return (number,)
        if self._ticket and self._holder == os.getpid():
            return number, 0, self._ticket - worker.id
        return number, 0, self._forked_epoch((worker.seed - worker.id) % 2**64)

    def _forked_epoch(self, seed: int) -> int:
        if not (log := _logs.get(os.getppid())):
            return 0
        log.write(_ENTRY.pack(self._name, seed))
        entries = _ENTRY.iter_unpack(os.pread(log.fileno(), log.tell() // _ENTRY.size * _ENTRY.size, 0))
        return list(dict.fromkeys(each for name, each in entries if name == self._name)).index(seed)

    def __reduce__(self) -> tuple[Any, ...]:
        is_for_a_process = get_spawning_popen() is not None
        self._spawned += is_for_a_process
        return Epochs, (self._started, self._spawned if is_for_a_process else 0)


def _loading() -> Any:
    return sys.modules.get("torch.utils.data")


def _open_log() -> None:
    if _loading() and os.getpid() not in _logs:
        log, fcntl = import_late("tempfile").TemporaryFile(buffering=0), import_late("fcntl")
        fcntl.fcntl(log, fcntl.F_SETFL, os.O_APPEND)
        _logs[os.getpid()] = log


os.register_at_fork(before=_open_log)
