from pytest import approx


def rows(tab):
    """For each case: base, head, ratio and verdict."""
    found = {}
    for row in tab.page.locator("#cases > table tbody tr").all():
        name, base, head, ratio, _, verdict = row.locator("th a, td").all_inner_texts()
        found[name.split()[1]] = (base, head, float(ratio.split()[0]) if ratio else None, verdict)
    return found


def test_a_paired_verdict_reads_both_ways(visit, history):
    tab = (
        visit(history.html, "compare.html").choose("Base", history.short(4)).choose("Head", history.short(5))
    )
    assert next(iter(rows(tab).items())) == (
        "time_multiply",
        ("8.00 ms", "10.0 ms", approx(1.25, 0.01), "slower"),
    )
    assert tab.texts("#not-paired") == []
    assert rows(tab.click("Swap"))["time_multiply"] == ("10.0 ms", "8.00 ms", approx(0.8, 0.01), "faster")


def test_commits_that_were_never_paired_get_a_ratio_but_no_verdict(visit, history):
    tab = visit(history.html, f"compare.html#base={history.hashes[1]}&head={history.short(6)}")
    found = rows(tab)
    assert found["Copy.time_copy"][2:] == (approx(0.5, 0.01), "chained")  # as measured it is 0.45
    assert found["time_print"] == ("275 ms", "–", None, "failed")
    assert tab.text("#command") == f"kernelwatch compare {history.short(1)} {history.short(6)}"
    assert tab.text("#cases summary") == "2 measured at only one of the two"

    tab.choose("Machine", "laptop").choose("Base", history.short(1))
    assert rows(tab) == {"Copy.time_copy": ("10.0 ms", "15.0 ms", approx(1.5, 0.01), "unpaired")}
