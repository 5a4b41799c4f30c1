"""How many calls a case makes in one process, so that a cost that few of them pay is met."""

from ...verdict.evidence import LONG_ROUND_CALLS, THOROUGH_CALLS

# They meet a cost that falls at random on one call in 500, but for one time in 60.
CALLS_OF_A_TOUCHED_CASE = 2048
# Changed code that is one step away is given this many calls, or more if they take less than these seconds.
CALLS_NEAR_A_CHANGE, SECONDS_NEAR_A_CHANGE = 4096, 0.25
_LONGEST_CALL = 0.0025  # of those that are made more than `THOROUGH_CALLS` times

# Each of a hundred cases of a millisecond can make all its calls. A larger run must end all the same.
_FULLY_SERVED, _SECONDS_FOR_THEM = 100, 450.0
_LEAST_SECONDS, _MOST_SECONDS = 0.06, 10.0


def seconds_for_a_long_round(cases: int) -> float:
    share = _SECONDS_FOR_THEM / cases * min(1, _FULLY_SERVED / cases)
    return min(max(_LEAST_SECONDS, share), _MOST_SECONDS)


def affordable_calls(wanted: int, seconds: float, call_seconds: float, timed_seconds: float) -> int:
    """A call by every contender takes `call_seconds`, and the quickest times `timed_seconds` of its own."""
    most = seconds / max(call_seconds, 1e-9)
    if most >= LONG_ROUND_CALLS and min(timed_seconds, call_seconds) <= _LONGEST_CALL:
        return min(wanted, int(most))
    return min(wanted, THOROUGH_CALLS if most >= THOROUGH_CALLS else 1)
