import pytest
from hypothesis import given
from hypothesis import strategies as st

from kernelwatch.verdict import Judgement, Verdict
from kernelwatch.verdict.bisection import Standing, bisect, classify


@given(st.integers(1, 40), st.integers(0, 40), st.sets(st.integers(1, 80)))
def test_the_suspects_are_the_culprit_and_its_untestable_neighbours(culprit, later, unbuildable):
    last = culprit + later
    unbuildable -= {last}

    def test(commit):
        if commit in unbuildable:
            return Standing.UNTESTABLE
        return Standing.BAD if commit >= culprit else Standing.GOOD

    suspects = bisect(0, range(1, last + 1), test)
    assert culprit in suspects.commits
    assert set(suspects.commits[:-1]) <= unbuildable
    assert (test(suspects.last_good), test(suspects.commits[-1])) == (Standing.GOOD, Standing.BAD)


@pytest.mark.parametrize(
    ("overall", "step", "standing"),
    [
        (("slower", 2.0), ("slower", 1.9), "bad"),
        (("slower", 2.0), ("slower", 1.05), "good"),
        (("slower", 2.0), ("inconclusive", 1.8), "bad"),
        (("slower", 2.0), ("failed", None), "skipped"),
        (("faster", 0.5), ("faster", 0.55), "bad"),
        (("faster", 0.5), ("slower", 3.0), "good"),
        (("slower", None), ("same", 1.0), "good"),
        (("failed", None), ("failed", None), "bad"),
        (("failed", None), ("slower", 2.0), "good"),
        (("failed", None), ("lost", None), "skipped"),
    ],
)
def test_a_commit_is_bad_when_it_is_nearer_the_bad_end(overall, step, standing):
    overall, step = (Judgement("case", Verdict(verdict), ratio) for verdict, ratio in (overall, step))
    assert classify(step, overall).value == standing
