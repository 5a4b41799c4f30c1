"""Which earlier commits to pair a commit with, so that errors do not add up along the history."""

from collections.abc import Sequence

_RADIX = 8


def partners(measured_ancestors: Sequence[str]) -> list[str]:
    """The nearest of `measured_ancestors`, which come nearest first, and an older anchor.

    Number the measured commits from zero. A commit's anchor is its number with the last non-zero octal
    digit cleared, so any two of n commits are within 2 log8(n) pairs, and an anchor's build is much reused.
    """
    number = len(measured_ancestors)
    if number == 0:
        return []
    place = _RADIX
    while number % place == 0:
        place *= _RADIX
    return list(dict.fromkeys([measured_ancestors[0], measured_ancestors[number % place - 1]]))
