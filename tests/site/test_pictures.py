import json
import re

import pytest
from pytest import approx

from kernelwatch.errors import UsageError
from kernelwatch.site.names import settings_of
from kernelwatch.site.pictures import declared_pictures
from kernelwatch.store.history import History

from ..scratch_project import REPOSITORY


def test_declared_pictures_plot_ours_beside_peers_and_the_limit(visit, history):
    tab = visit(history.html, "pictures.html")
    rate, cost = "#figure-0 .chart", "#figure-1 .chart"
    assert tab.texts("#figure-0 .xtick") == ["small", "large"]
    assert (tab.y_axis(rate), tab.traces("ours", rate)[0]["y"]) == (["GB/s", "linear"], approx([10, 10]))
    assert {peer["name"]: peer["y"] for peer in tab.traces("peer", rate)} == {"numpy": [2.5], "torch": [5]}
    assert tab.traces("limit", rate)[0]["y"][0] == approx(40)
    assert (tab.y_axis(cost), tab.traces("ours", cost)[0]["y"]) == (
        ["ns per item", "log"],
        approx([0.8, 0.8]),
    )
    assert tab.texts("figure .note") == ["No case matches time_copy and has a parameter named sise."]
    assert tab.text("#unmeasured").endswith("measured on this machine: On a GPU.")
    tab.page.locator("#figure-0 summary").click()
    assert tab.texts("#figure-0 tbody tr") == [
        "ours, small 10.0 GB/s 25% of the CPU's bandwidth, run A",  # not the newest commit's 20 GB/s
        "ours, large 10.0 GB/s",
        "numpy, small 2.50 GB/s ours: 4.00× as fast as numpy (3.60–4.40), run A",
        "torch, small 5.00 GB/s ours: 2.00× as fast as torch (1.80–2.20), run A",
        "hardware limit for our work, small 40.0 GB/s the CPU's bandwidth, run A",
    ]
    assert (
        tab.texts("#figure-0 .sources li")[0]
        == f"Run A: 2024-03-05 12:01 UTC, at {history.short(4)}, 2 threads"
    )


def test_the_roofline_has_every_case_that_did_its_work_under_the_limit_that_fits_it(visit, history):
    tab = visit(history.html, "pictures.html")
    points = {trace["name"]: [*trace["x"], *trace["y"]] for trace in tab.traces("ours", ".whole .chart")}
    assert points == {"copy": approx([0.125, 0.125, 1.25, 1.25]), "math": approx([100, 125])}
    reading, copying = tab.traces("limit", ".whole .chart")
    assert (reading["x"], reading["y"]) == (approx([0.0625, 2.5, 200]), approx([5, 200, 200]))
    assert (copying["x"], copying["y"]) == (approx([0.0625, 5, 200]), approx([2.5, 200, 200]))
    assert [trace["y"][1] for trace in tab.traces("ceiling", ".whole .chart")] == approx([5, 200])
    assert tab.machine("Laptop").traces("limit", ".whole .chart") == []
    assert "kernelwatch bench --peers --store" in tab.texts(".note")[0]


def test_this_projects_pictures_name_cases_that_its_suite_has():
    declared = json.loads((REPOSITORY / "asv.conf.json").read_text())["kernelwatch"]["pictures"]
    cases = History(REPOSITORY / "results").cases
    for picture in declared_pictures(declared):
        shown = [case for case in cases if re.search(picture.cases, case.name)]
        assert len({settings_of(case)[picture.x] for case in shown}) > 1, picture.title
        needed = {"B/s": "bytes_moved", "FLOP/s": "flops"}.get(picture.y, "items")
        assert all(getattr(case.work, needed) for case in shown), picture.title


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
