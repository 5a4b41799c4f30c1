"""One history with an awkward case of each kind."""

import json
import re

import pytest

from kernelwatch.model import Problem

from .synthetic import MadeUp, benchmark, measurement

TRACKED = {
    "count.track_large": [1_234_567_991] * 7,
    "count.track_percent": [99.96] * 7,
    "count.track_errors": [0] * 6 + [5],
    "count.track_balance": [-5] * 6 + [-2],
    "count.track_rate": [100] * 6 + [50],
}
CRASH, WRONG = Problem("failed", "ImportError: no luck"), Problem("failed", "wrong answer")
TIMED = {
    "crash.time_mended": [1, 1, CRASH, 1.5, 1.5, 1.5, 1.5],
    "crash.time_broken": [1, 1, 1, 1, 1, CRASH, WRONG],
    "quiet.time_tolerant": [1, 1, 1, 1, 1.1, 1.1, 1.1],
    "quiet.time_configured": [1, 1, 1, 1, 1.1, 1.1, 1.1],
    "quiet.time_forgiven": [1, 2, 2, 2, 2, 3, 3],
    "quiet.time_ignored": [1, 2, 2, 2, 2, 3, 3],
}
HIDDEN, NOISY, GROWN, ON_GPU = "long.time_hidden", "long.time_noisy", "grown.time_it", "gpu.time_it"
SETTINGS = {"count.track_rate": {"higher_is_better": True}, "quiet.time_tolerant": {"threshold": 0.2}}


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    units = dict.fromkeys(TRACKED, "unit") | dict.fromkeys([*TIMED, HIDDEN, NOISY, GROWN, ON_GPU], "seconds")
    listed = [benchmark(name, unit, settings=SETTINGS.get(name, {})) for name, unit in units.items()]
    made_up = MadeUp(tmp_path_factory.mktemp("findings"), listed, [f"Commit {number}" for number in range(7)])
    made_up.configure(
        regressions_thresholds={".*configured": 0.2},
        regressions_first_commits={".*forgiven": made_up.hashes[1], ".*ignored": None, "gone": "no-such-tag"},
    )
    true = TRACKED | TIMED
    for at in range(7):
        values = {case: found[at] for case, found in true.items()}
        unpaired = {HIDDEN: 1 if at < 4 else 0.6, NOISY: 1 if at < 6 else 3, GROWN: 1}
        made_up.add_result(at, values | unpaired | {ON_GPU: Problem("skipped", "no GPU")}, is_edited=at == 6)
        made_up.add_result(at, {case: values[case] for case in TRACKED}, "laptop")
        if at:
            sides = {case: (found[at - 1], found[at]) for case, found in true.items()}
            undecided = measurement(
                HIDDEN, [(1, factor * (0.6 if at == 4 else 1)) for factor in (0.98, 1.02)]
            )
            made_up.add_pair(at - 1, at, sides | {HIDDEN: undecided}, is_edited=at == 6)
    made_up.add_pair(1, 3, {"crash.time_mended": (1, 1.5)})
    made_up.add_pair(2, 4, {HIDDEN: (1, 0.6)})
    listing = {**made_up.benchmarks, GROWN: benchmark(GROWN, size=[1, 2]), "version": 2}
    (made_up.results / "benchmarks.json").write_text(json.dumps(listing))
    made_up.output = made_up.publish()
    return made_up


def findings(tab, case, within="#changes"):
    """The subject of each one's commit, and its words."""
    tab.page.eval_on_selector_all(
        "#changes details:not(li *)", "all => all.forEach(each => each.open = true)"
    )
    selector = f'[data-finding="{case}"]'
    return list(
        zip(
            tab.texts(f"{within} .change:has({selector}) .subject"),
            tab.texts(f"{within} {selector}"),
            strict=True,
        )
    )


def test_a_confirmed_pair_is_not_hidden_and_opens_itself(visit, made_up):
    tab = visit(made_up.html)
    assert "unconfirmed" not in tab.texts("#confirmed .badge")
    assert tab.texts("#unconfirmed [data-finding]") == []  # until it is opened
    assert [subject for subject, _ in findings(tab, NOISY, "#unconfirmed")] == ["Commit 6"]
    [(subject, text)] = findings(tab, HIDDEN)
    words, interval = re.match(r"(1.6\d× faster) (\S+) ", text).groups()
    assert subject == "Commit 4"
    assert f"measured over 2 commits since {made_up.short(2)}, and placed by" in text
    assert tab.click(words).rows("#cases") == [
        [HIDDEN, "1.00 s", "600 ms", f"{words} {interval}", "", "faster"]
    ]


def test_tracked_values_are_shown_as_they_are(visit, made_up):
    tab = visit(made_up.html)
    assert {"1,234,567,991", "99.96"} <= {row[1] for row in tab.rows("#cases")}
    found = {row[0]: row[1:3] for row in tab.open(f"compare.html#base={made_up.short(0)}").rows("#cases")}
    assert (found["count.track_large"], found["count.track_percent"]) == (
        ["1,234,567,991"] * 2,
        ["99.96"] * 2,
    )
    tab.open("case.html#benchmark=count.track_large&machine=desk")
    assert tab.texts("#commits tbody tr")[1].endswith("1,234,567,991 1,234,567,991 ±0.0%")
    assert tab.traces("measured")[0]["y"] == [1_234_567_991] * 7
    assert tab.hover_over_point(0)[-1] == "measured 1,234,567,991"


@pytest.mark.parametrize(("machine", "kind"), [("desk", "worse"), ("laptop", "unconfirmed")])
def test_changes_from_zero_below_zero_and_in_a_rate_are_findings(visit, made_up, machine, kind):
    tab = visit(made_up.html).machine(machine.title())
    for case, figures in ("errors", "0 → 5"), ("balance", "-5 → -2"), ("rate", "(perhaps )?2.00× lower"):
        [(subject, text)] = findings(tab, f"count.track_{case}")
        assert subject == "Commit 6" and re.match(f"{kind} {figures} ", text)
        assert ("uncommitted edits to the suite" in text) == (machine == "desk")


def test_each_crash_has_its_own_reason_and_a_slowdown_across_one_is_placed(visit, made_up):
    tab = visit(made_up.html)
    mended, crashed = findings(tab, "crash.time_mended")
    assert crashed == ("Commit 2", "failed crash time_mended ImportError: no luck")
    assert mended[0] == "Somewhere in 2 commits"
    assert re.match("1.50× slower .* No cause", mended[1])
    reasons = [(subject, text.split("broken ")[1]) for subject, text in findings(tab, "crash.time_broken")]
    assert reasons == [("Commit 6", WRONG.reason), ("Commit 5", CRASH.reason)]
    assert findings(tab, "crash.time_broken", "#broken") == [
        ("Commit 6", "failed crash time_broken wrong answer")
    ]
    assert f"1.23× slower since {made_up.short(0)}, in 2 of 2 timed cases" in tab.text(
        ".tile[data-family=crash]"
    )


def test_thresholds_and_first_commits_are_followed(visit, made_up):
    tab = visit(made_up.html)
    assert [findings(tab, f"quiet.time_{name}") for name in ("tolerant", "configured", "ignored")] == [[]] * 3
    assert [subject for subject, _ in findings(tab, "quiet.time_forgiven")] == ["Commit 5"]
    assert "regressions_first_commits is ignored: there is no commit 'no-such-tag'" in made_up.output


def test_families_without_results_are_visible_and_say_why(visit, made_up):
    tab = visit(made_up.html)
    assert (
        tab.texts(".family h3") == tab.texts(".tile b") == ["count", "crash", "gpu", "grown", "long", "quiet"]
    )
    assert tab.text(".tile[data-family=gpu]") == "gpu Not measured 1 case skipped: no GPU"
    told = "The results of 7 commits are left out: the benchmark had other axes of parameters then."
    assert f"{GROWN}: {told}" in tab.texts(".left-out")
    assert told in tab.open(f"case.html#benchmark={GROWN}").text("#problem")
    assert f"{GROWN} had other axes of parameters at 7 commits" in made_up.output
