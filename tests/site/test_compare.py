from .example import MULTIPLY, PRINT, SMALL


def rows(tab):
    """For each case: base, head, the change in words, and the verdict."""
    return {
        name: (base, head, " ".join(word for word in ratio.split() if "–" not in word), verdict)
        for name, base, head, ratio, _, verdict in tab.rows("#cases > div")
    }


def test_a_paired_verdict_reads_both_ways(visit, history):
    tab = (
        visit(history.html, "compare.html").choose("Base", history.short(4)).choose("Head", history.short(5))
    )
    assert next(iter(rows(tab).items())) == (
        MULTIPLY,
        ("8.00 ms", "10.0 ms", "1.25× slower", "slower"),
    )
    assert tab.texts("#not-paired") == []
    assert rows(tab.click("Swap"))[MULTIPLY] == ("10.0 ms", "8.00 ms", "1.25× faster", "faster")


def test_commits_that_were_never_paired_are_judged_by_the_series(visit, history):
    tab = visit(history.html, f"compare.html#base={history.hashes[1]}&head={history.short(6)}")
    found = rows(tab)
    assert found[SMALL][2:] == ("2.00× faster", "faster")  # as measured it is 2.2
    assert found[PRINT] == ("275 ms", "–", "", "failed")
    assert tab.text("#command") == f"kernelwatch compare {history.short(1)} {history.short(6)}"
    assert tab.text("#cases summary") == "2 measured at only one of the two"

    tab.choose("Machine", "Laptop, 2 cores, 2024-03-06").choose("Base", history.short(1))
    assert rows(tab) == {SMALL: ("10.0 ms", "15.0 ms", "perhaps 1.50× slower", "inconclusive")}
    assert "drift is in these values" in tab.text("#cases .reason")


def test_the_default_view_names_its_commits_and_claims_no_change_that_may_be_noise(visit, history):
    tab = visit(history.html, "compare.html")
    assert f"base={history.short(5)}&head={history.short(6)}" in tab.page.url
    assert rows(tab)[SMALL][2] == "no clear change 1.00× faster to 1.00× slower"
