import json
import re

import pytest
from pytest import approx

from kernelwatch.errors import UsageError
from kernelwatch.measure.worker import Target
from kernelwatch.site.pictures import declared_pictures

from ..scratch_project import REPOSITORY


def test_declared_pictures_plot_ours_beside_peers_and_the_limit(visit, history):
    tab = visit(history.html, "pictures.html")
    rate, cost = "#figure-0 .chart", "#figure-1 .chart"
    assert tab.texts("#figure-0 .xtick") == ["small", "large"]
    assert (tab.y_axis(rate), tab.traces("ours", rate)[0]["y"]) == (["GB/s", "linear"], approx([20, 10]))
    assert {peer["name"]: peer["y"] for peer in tab.traces("peer", rate)} == {"numpy": [5], "torch": [10]}
    assert tab.traces("limit", rate)[0]["y"][0] == approx(40)
    assert (tab.y_axis(cost), tab.traces("ours", cost)[0]["y"]) == (
        ["ns per item", "log"],
        approx([0.4, 0.8]),
    )
    assert tab.texts("figure .note") == [
        "None of its cases has a result on this machine yet.",
        "No case matches time_copy and has a parameter named sise.",
    ]
    tab.page.locator("#figure-0 summary").click()
    assert tab.texts("#figure-0 tbody tr")[:2] == ["ours, small 20.0 GB/s", "ours, large 10.0 GB/s"]


def test_the_roofline_has_every_case_that_did_its_work(visit, history):
    tab = visit(history.html, "pictures.html")
    points = {trace["name"]: [*trace["x"], *trace["y"]] for trace in tab.traces("ours", ".whole .chart")}
    assert points == {"copy": approx([0.125, 0.125, 2.5, 1.25]), "math": approx([100, 100])}
    [roof] = tab.traces("limit", ".whole .chart")
    assert (roof["x"], roof["y"]) == (approx([0.0625, 5, 200]), approx([2.5, 200, 200]))
    assert tab.click("laptop").traces("limit", ".whole .chart") == []
    assert "kernelwatch bench --peers --store" in tab.texts(".note")[0]


def test_this_projects_pictures_name_cases_that_its_suite_has():
    declared = json.loads((REPOSITORY / "asv.conf.json").read_text())["kernelwatch"]["pictures"]
    with Target(REPOSITORY / "benchmarks") as target:
        cases = target.discover().cases
    for picture in declared_pictures(declared):
        shown = [case for case in cases if re.search(picture.cases, case.name)]
        assert len({case.params[picture.x] for case in shown}) > 1, picture.title
        needed = {"B/s": "bytes_moved", "FLOP/s": "flops"}.get(picture.y, "items")
        assert all(case.work[needed] for case in shown), picture.title


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"x": None}, 'needs a str for "x"'),
        ({"y": "speed"}, 'needs one of .* for "y"'),
        ({"style": "pie"}, 'needs one of .* for "style"'),
        ({"cases": "("}, "no regular expression"),
        ({"colour": "red"}, 'has "colour"'),
    ],
)
def test_a_mistake_in_a_picture_is_named(change, message):
    with pytest.raises(UsageError, match=message):
        declared_pictures([{"title": "Rate", "cases": "copy", "x": "size", **change}])
