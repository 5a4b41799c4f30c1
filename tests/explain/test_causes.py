"""From made-up profiles to their causes. A name in capitals has changed, and one in np is NumPy's."""

import pytest

from kernelwatch.measure.profiles.causes import causes_in
from kernelwatch.measure.profiles.changes import Timing
from kernelwatch.measure.profiles.frames import Frame, Owner
from kernelwatch.measure.profiles.shares import Profile
from kernelwatch.model import Explanation
from kernelwatch.report.wording import NO_CAUSE, causes_of
from kernelwatch.verdict import Comparison, Judgement, Verdict


def frame(name):
    if name.startswith("np"):
        return Frame(name, "numpy.so")
    return Frame(name, "a.py", Owner.CHANGE if name.isupper() else Owner.PROJECT)


def timing(microseconds):
    test = Frame("test", "suite.py", Owner.SUITE)
    ticks = {(test, *map(frame, stack.split())): 1000.0 * each for stack, each in microseconds.items()}
    return Timing(Profile(ticks, {frame("AUDIT"): 41}), sum(microseconds.values()) / 1e6)


def lines(base, head, judged=None):
    old, new = timing(base), timing(head)
    explanation = Explanation(
        "case", "a", "b", old.seconds, new.seconds, [], causes=causes_in([(old, new)] * 6)
    )
    found = Judgement("case", Verdict.SLOWER)
    found.base_value, found.head_value = (
        each / 1e6 for each in judged or map(sum, [base.values(), head.values()])
    )
    Comparison("a", "b", "", [found]).explain(found, explanation)
    return causes_of(found)


def many(stack, microseconds):
    return {stack.format(at): microseconds for at in range(400)}


@pytest.mark.parametrize(
    ("base", "head", "expected"),
    [
        (
            {"SAVE spin": 100},
            {"SAVE spin": 100, "SAVE AUDIT spin": 256},
            ["+256 µs under AUDIT (a.py:41), in spin"],
        ),
        ({"RUN AUDIT": 100}, {"RUN AUDIT": 40}, ["-60.0 µs in AUDIT (a.py:41)"]),
        (
            {"run ghi np_cos": 100},
            {"run ghi np_cos": 300},
            ["+200 µs under ghi (a.py), in np_cos (numpy.so, from ghi)"],
        ),
        ({"RUN OLD": 21, "RUN": 9}, {"RUN NEW": 43, "RUN": 9}, ["+22.0 µs under RUN (a.py), in NEW"]),
        ({"A": 50, "B": 50}, {"A": 93, "B": 29}, ["+43.0 µs in A (a.py)", "-21.0 µs in B (a.py)"]),
        (
            many("main run F{}", 1),
            many("main run F{}", 1.5),
            ["+200 µs under run (a.py), spread over many functions"],
        ),
        (
            many("RUN np_all np_encode np_{}", 1),
            many("RUN np_all np_encode np_{}", 1.5),
            ["+200 µs under RUN (a.py), in np_encode (numpy.so, from RUN)"],
        ),
        (many("F{}", 1), many("F{}", 1.5), ["+200 µs spread over a.py"]),
    ],
)
def test_the_changed_function_leads_and_the_parts_add_up(base, head, expected):
    assert lines(base, head) == expected


def test_causes_are_scaled_to_the_verdict():
    assert lines({"A": 100}, {"A": 143}, judged=(80, 102)) == ["+22.0 µs in A (a.py)"]


def test_profiles_that_do_not_show_the_verdicts_change_give_no_cause():
    assert lines({"A": 50, "B": 50}, {"A": 60, "B": 41}, judged=(100, 200)) == [NO_CAUSE]
