"""Tells apart the iterators over one shuffle, so that each has another order."""

import mmap
import sys
from multiprocessing.context import get_spawning_popen
from typing import Any


class Epochs:
    """PyTorch's DataLoader starts each epoch's workers from a dataset that has itself never been iterated.

    The workers of one epoch must agree on its number, or a later `shard` would lose elements.
    """

    def __init__(self, started: int = 0, spawned: int = 0) -> None:
        self._started = started
        self._spawned = self._spawned_before = spawned  # processes that were sent a copy
        # Shared with forked processes: the last epoch's number, above 32 bits of its workers' seed.
        self._shared = memoryview(mmap.mmap(-1, 8)).cast("Q")

    def next(self) -> tuple[int, ...]:
        """A key for the next iterator's order: its number, and in a loader's worker the loader's epoch.

        A repeated shuffle appends its pass, from 1 on, to the key. The 0 keeps a worker's apart from those.
        """
        number, self._started = self._started, self._started + 1
        loading = sys.modules.get("torch.utils.data")
        if not (worker := loading and loading.get_worker_info()):
            return (number,)
        if self._spawned_before:
            return number, 0, self._spawned_before - worker.id
        seed, (epoch, last_seed) = (worker.seed - worker.id) % 2**32, divmod(self._shared[0], 2**32)
        epoch += seed != last_seed
        self._shared[0] = epoch << 32 | seed
        return number, 0, epoch

    def __reduce__(self) -> tuple[Any, ...]:
        is_for_a_process = get_spawning_popen() is not None
        self._spawned += is_for_a_process
        return Epochs, (self._started, self._spawned if is_for_a_process else 0)
