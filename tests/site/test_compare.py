from pytest import approx

from .example import MULTIPLY, PRINT, SMALL


def rows(tab):
    """For each case: base, head, the ratio with its interval, and the verdict."""
    return {
        name: (base, head, [float(each) for each in ratio.replace("–", " ").split()], verdict)
        for name, base, head, ratio, _, verdict in tab.rows("#cases > div")
    }


def test_a_paired_verdict_reads_both_ways(visit, history):
    tab = (
        visit(history.html, "compare.html").choose("Base", history.short(4)).choose("Head", history.short(5))
    )
    assert next(iter(rows(tab).items())) == (
        MULTIPLY,
        ("8.00 ms", "10.0 ms", approx([1.25] * 3, 0.01), "slower"),
    )
    assert tab.texts("#not-paired") == []
    assert rows(tab.click("Swap"))[MULTIPLY] == ("10.0 ms", "8.00 ms", approx([0.8] * 3, 0.01), "faster")


def test_commits_that_were_never_paired_are_judged_by_the_series(visit, history):
    tab = visit(history.html, f"compare.html#base={history.hashes[1]}&head={history.short(6)}")
    found = rows(tab)
    assert found[SMALL][2:] == (approx([0.5] * 3, 0.01), "faster")  # as measured it is 0.45
    assert found[PRINT] == ("275 ms", "–", [], "failed")
    assert tab.text("#command") == f"kernelwatch compare {history.short(1)} {history.short(6)}"
    assert tab.text("#cases summary") == "2 measured at only one of the two"

    tab.choose("Machine", "laptop").choose("Base", history.short(1))
    assert rows(tab) == {SMALL: ("10.0 ms", "15.0 ms", approx([1.5], 0.01), "inconclusive")}
    assert "drift is in these values" in tab.text("#cases .reason")
