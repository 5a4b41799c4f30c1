"""From a case's work, its time and a machine's limits to its rate and its share of what is possible."""

from __future__ import annotations

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # the GPU check reports with this module before msgspec is installed
    from .model import Work

# A kernel can beat a probe by a little, or find more of its data in a cache. It cannot beat it this much.
IMPOSSIBLE_SHARE = 4.0
# More arithmetic for each byte than this, and a case's rate is told in FLOP/s.
_COMPUTE_BOUND_INTENSITY = 4.0


@dataclass(frozen=True)
class Limits:
    """The best rates of one device. Caches make bandwidth depend on the size of the working set."""

    flops: float  # float32 FLOP/s
    sizes: Sequence[int]  # working sets in bytes, ascending
    read: Sequence[float]  # bytes/s at each size
    write: Sequence[float]
    copy: Sequence[float]  # bytes read plus bytes written

    def least_seconds(self, work: Work) -> float:
        """How long the work takes at these limits: the longer of its arithmetic and its traffic."""
        moved, written = work.bytes_moved, work.bytes_written
        copied = min(written, moved - written)
        traffic = (
            2 * copied / self._at(self.copy, moved)
            + (written - copied) / self._at(self.write, moved)
            + (moved - written - copied) / self._at(self.read, moved)
        )
        return max(traffic, work.flops / self.flops)

    def _at(self, rates: Sequence[float], size: float) -> float:
        above = bisect.bisect_left(self.sizes, size)
        if above in (0, len(rates)):
            return rates[min(above, len(rates) - 1)]
        low, high = self.sizes[above - 1], self.sizes[above]
        weight = math.log(size / low) / math.log(high / low)
        return rates[above - 1] ** (1 - weight) * rates[above] ** weight


def assumed_limits(device: str, cpus: int) -> Limits:
    """The fastest current hardware, in round numbers: for spotting absent work where no probe has run."""
    if device == "gpu":
        return Limits(2e15, [1], [2e13], [2e13], [2e13])
    rates = [6e11 * cpus, 1.5e11 * cpus]  # a core's own caches, then the shared one
    return Limits(4e11 * cpus, [2**21 * cpus, 2**22 * cpus], rates, rates, rates)


def rate(work: Work | None, seconds: float) -> tuple[float, str] | None:
    """The rate that says most about this work, and its unit: "FLOP/s", "B/s" or "items/s"."""
    if not work or seconds <= 0:
        return None
    flops, moved, items = work.flops, work.bytes_moved, work.items
    if moved and flops <= _COMPUTE_BOUND_INTENSITY * moved:
        return moved / seconds, "B/s"
    if moved or (flops and not items):
        return flops / seconds, "FLOP/s"
    return (items / seconds, "items/s") if items else None


def share_of_limit(work: Work | None, seconds: float, limits: Limits | None) -> float | None:
    """1.0 at the hardware's limit. None without limits, or for work that has no bytes or FLOPs."""
    if not work or not limits or seconds <= 0:
        return None
    return limits.least_seconds(work) / seconds or None


def did_no_work(work: Work | None, seconds: float, limits: Limits | None) -> bool:
    """Whether the time is too short for the work to have been done. An item takes at least one operation."""
    if not work or not limits:
        return False
    least = max(limits.least_seconds(work), work.items / limits.flops)
    return seconds * IMPOSSIBLE_SHARE < least
