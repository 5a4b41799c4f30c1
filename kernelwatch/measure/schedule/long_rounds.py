"""How many calls a case makes in one process, so that a cost that few of them pay is met."""

from ...verdict.evidence import THOROUGH_CALLS

# These meet a cost on every 500th call; and one that falls as seldom at random, but for one time in 60.
CALLS_OF_AN_UNTOUCHED_CASE, CALLS_OF_A_TOUCHED_CASE = 512, 2048
# Changed code that is one step away is given this many calls, or more if they take less than these seconds.
CALLS_NEAR_A_CHANGE, SECONDS_NEAR_A_CHANGE = 4096, 0.25
_LONGEST_CALL = 0.0025  # of those that are made more than `THOROUGH_CALLS` times
_SHARE_OF_THE_BUDGET, _MOST_SECONDS = 0.75, 10.0
# Each of a hundred cases of a millisecond can make all its calls. A larger run must end all the same.
_FULLY_SERVED, _SECONDS_A_CALL, _LEAST_SECONDS = 100, 0.0022, 0.06


def seconds_for_calls(calls: int, cases: int, budget: float) -> float:
    """What each of so many cases may spend on them, of all lanes' seconds."""
    share = min(_SHARE_OF_THE_BUDGET * budget / cases, _MOST_SECONDS)
    if calls <= THOROUGH_CALLS:
        return share
    return min(share, max(_LEAST_SECONDS, calls * _SECONDS_A_CALL * (_FULLY_SERVED / cases) ** 2))


def affordable_calls(wanted: int, seconds: float, call_seconds: float, timed_seconds: float) -> int:
    """A call by every contender takes `call_seconds`, and the quickest times `timed_seconds` of its own."""
    most = int(seconds / max(call_seconds, 1e-9))
    if most < THOROUGH_CALLS:
        return 1
    return min(wanted, most if min(timed_seconds, call_seconds) <= _LONGEST_CALL else THOROUGH_CALLS)
