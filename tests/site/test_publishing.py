"""Histories with little in them, or with something odd."""

import json
import re

from .synthetic import MadeUp, benchmark

CASE = "suite.time_it"


def test_no_results_give_a_page_that_says_what_to_run(visit, scratch):
    scratch.asv("publish")
    tab = visit(scratch.html)
    assert tab.text("h1") == "No results yet"
    assert "asv run" in tab.text("pre")


def test_one_commit_of_a_plain_project(visit, tmp_path):
    history = MadeUp(tmp_path, [benchmark(CASE), benchmark("suite.time_broken")], ["Only", "Amended"])
    history.add_result(0, {CASE: 2e-6, "suite.time_broken": None})
    history.add_result(1, {CASE: 1.0})
    history.git("reset", "--soft", "HEAD~1")
    history.publish()

    tab = visit(history.html)
    assert tab.texts("thead th") == ["Case", "Time", "Recent commits"]
    assert tab.texts("tr[data-case]") == ["time_broken failed no reason was stored", "time_it 2.00 µs"]
    assert tab.texts("#broken li") == ["failed suite time_broken no reason was stored"]
    assert "Only one commit is measured" in tab.text("#changes")
    assert history.short(1) in tab.text("#unplaced")
    assert tab.texts("header nav a") == ["Overview", "History", "Compare", "asv"]
    assert len(tab.click("time_it").traces("measured")[0]["y"]) == 1
    assert "Only one commit is measured" in tab.click("Compare").text("#problem")


def test_a_long_history(visit, tmp_path):
    """Commits 20 to 29 each add 1%; the machine slows by half at 40; and no pair joins 54 to 55."""
    history = MadeUp(tmp_path, [benchmark(CASE)], [f"Commit {number}" for number in range(60)])
    true = [1.01 ** min(max(number - 19, 0), 10) for number in range(60)]
    for number, seconds in enumerate(true):
        history.add_result(number, {CASE: seconds * (1.5 if number >= 40 else 1)})
        if number not in (0, 55):
            history.add_pair(number - 1, number, {CASE: (true[number - 1], seconds)})
    history.publish()

    tab = visit(history.html)
    [creep] = tab.texts("#changes .findings li")
    words, interval = re.fullmatch(
        r"(1.(?:09|1[012])× slower) (\S+) .* by several pairs together .*", creep
    ).groups()
    assert tab.text("#changes .subject") in [f"Somewhere in {count} commits" for count in range(10, 16)]
    assert tab.texts("#changes .hash")[0] in map(history.short, range(16, 22))
    assert tab.click(words).rows("#cases")[0][3:] == [f"{words} {interval}", "", "slower"]
    assert [len(trace["x"]) for trace in tab.click("History").traces("drift-free")] == [55, 5]
    for head, verdict in ((52, "1 slower"), (57, "1 inconclusive")):
        tab.open(f"compare.html#base={history.short(3)}&head={history.short(head)}")
        assert tab.text("#counts") == verdict


def test_a_bad_picture_is_refused_without_a_traceback(scratch):
    conf = json.loads((scratch.root / "asv.conf.json").read_text())
    scratch.write({"asv.conf.json": json.dumps({**conf, "kernelwatch": {"pictures": [{"title": "Rate"}]}})})
    output = scratch.asv("publish", expect=1).stdout
    assert 'lacks "cases"' in output
    assert "Traceback" not in output
