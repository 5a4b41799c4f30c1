"""Whether rounds from an earlier run measured the same thing as a new one."""

import statistics

from ..model import SIDES, Measurement
from .evidence import Evidence
from .rules import GROSS_CHANGE, ROUNDS_AGREE_WITHIN
from .turns import sample_change


def bears_out(new: Measurement, old: Measurement) -> bool:
    """`new` has one round. It must have read the same files, and lie among the old rounds."""
    fresh, stored = Evidence.of(new), Evidence.of(old)
    if new.problems or old.problems or not (fresh.changes and stored.changes) or new.inputs != old.inputs:
        return False
    spread = statistics.stdev(stored.changes) if len(stored.changes) > 1 else 0.0
    least, most = ROUNDS_AGREE_WITHIN
    is_time = new.unit == "seconds"
    usual = statistics.median(stored.changes)  # a large change varies more
    leeway = min(
        most, max(is_time * max(least / 2, abs(usual) / 10), 3 * spread, 3 * (fresh.errors[0] or 0.0))
    )
    # A time's level drifts with the machine, so only a gross change there shows other work.
    levels = (
        sample_change(*(statistics.median(each.values_of(side)) for each in (old, new))) for side in SIDES
    )
    return (
        abs(fresh.changes[0] - usual) <= leeway
        and abs(fresh.excess - stored.excess) <= most
        and max(map(abs, levels)) <= (GROSS_CHANGE if is_time else most)
    )
