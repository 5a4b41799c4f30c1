"""Which commits a site shows, and where."""

import shutil

import pytest

from .example import LIMITS
from .synthetic import MadeUp, benchmark

CASE = "suite.time_it"


@pytest.fixture
def made_up(tmp_path):
    """Commit 1 doubles the time, and so does 3."""
    made_up = MadeUp(tmp_path, [benchmark(CASE)], [f"Commit {number}" for number in range(5)])
    times = [1, 2, 2, 4, 4]
    for at, seconds in enumerate(times):
        made_up.add_result(at, {CASE: seconds})
        if at:
            made_up.add_pair(at - 1, at, {CASE: (times[at - 1], seconds)})
    return made_up


def test_links_outlast_new_branches_and_environments_and_tags_keep_to_themselves(visit, made_up):
    made_up.publish()
    tab = visit(made_up.html)
    links = [
        tab.page.get_by_role("link", name=name).first.get_attribute("href")
        for name in ("Overview", "time_it", "Compare")
    ]

    side, tag = (
        made_up.branch_off("refs/heads/side", 2, "On the side"),
        made_up.branch_off("refs/tags/v0", 0, "Fix"),
    )
    made_up.add_result(side, {CASE: 3})
    made_up.add_pair(2, side, {CASE: (2, 3)})
    made_up.add_bench(side, LIMITS, {CASE: (3, {"peer": 6})})
    made_up.add_result(tag, {CASE: 9})
    made_up.add_result(4, {CASE: 7}, environment="virtualenv-py3.10")
    made_up.configure(branches=["made-up", "side"])
    made_up.publish()
    assert (
        tab.open(links[1]).traces("measured")[0]["y"] == [1, 2, 2, 4, 4] and len(tab.traces("measured")) == 1
    )
    assert tab.open(links[2]).rows("#cases")[0][1:3] == ["4.00 s", "4.00 s"]

    assert tab.open("index.html").text("h1") == f"Performance at {made_up.short(4)}"
    assert tab.rows("#cases") == [[CASE, "4.00 s", ""]]
    assert tab.texts("#changes .subject") == ["Commit 3", "Commit 1"]
    assert tab.click("Desk, 2 cores, 2024-03-07 · virtualenv-py3.11 · side").rows("#cases") == [
        [CASE, "3.00 s", "2.00× as fast as peer 1.80–2.20, 3.00 s against 6.00 s", ""]
    ]
    assert (
        tab.click("Desk, 2 cores, 2024-03-07 · virtualenv-py3.11 · tagged commits").text("h1")
        == f"Performance at {made_up.short(tag)}"
    )

    [[*_, ratio, _, verdict]] = tab.open("compare.html").choose("Base", made_up.short(side)).rows("#cases")
    assert (ratio[:12], verdict) == ("1.33× slower", "slower")

    made_up.configure(
        branches=["side", "HEAD"], kernelwatch={"front_page": {"environment": "virtualenv-py3.10"}}
    )
    made_up.publish()
    assert tab.open("index.html").rows("#cases")[0][1] == "7.00 s"
    assert tab.open(links[0]).rows("#cases")[0][1] == "4.00 s"


def test_a_range_shows_that_range_alone(visit, made_up):
    made_up.add_bench(4, LIMITS, {CASE: (4, {"peer": 8})})
    made_up.publish("HEAD~4..HEAD~1")
    tab = visit(made_up.html)
    assert (tab.text("h1"), tab.text("#range")) == (
        f"Performance at {made_up.short(3)}",
        "This site shows only HEAD~4..HEAD~1.",
    )
    assert (tab.texts("#changes .subject"), tab.texts("#unplaced, #runs")) == (["Commit 3"], [])
    tab.click("time_it")
    assert (
        tab.traces("measured")[0]["x"]
        == tab.traces("drift-free")[0]["x"]
        == list(map(made_up.short, (1, 2, 3)))
    )
    assert "does not name one commit" in tab.open(f"compare.html#head={made_up.short(4)}").text("#problem")
    assert "no results in HEAD..HEAD" in made_up.publish("HEAD..HEAD")
    assert tab.open("index.html").text("h1") == "No results in this range"


@pytest.mark.parametrize(("depth", "heading"), [(1, "The history is cut off"), (3, "Performance at")])
def test_a_shallow_clone_says_how_to_get_the_history(visit, made_up, depth, heading):
    made_up.git("read-tree", "--empty")
    made_up.commit("Not measured")
    clone = made_up.root.with_name("clone")
    made_up.git("clone", "--quiet", f"--depth={depth}", made_up.root.as_uri(), clone)
    shutil.copytree(made_up.results, clone / "results")
    shutil.copy(made_up.root / "asv.conf.json", clone)
    assert "git fetch --unshallow" in made_up.publish(root=clone)
    tab = visit(clone / "html")
    assert tab.text("h1").startswith(heading)
    assert f"leaves out {6 - depth} measured commits. Run git fetch --unshallow" in tab.text("#cut-off")
