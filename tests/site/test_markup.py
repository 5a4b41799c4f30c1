"""Whatever users wrote stays text, on our pages and on asv's."""

import re
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest

from kernelwatch.model import Cause, Explanation, Problem

from .browser import serving
from .example import LIMITS
from .synthetic import MadeUp, benchmark

# Debian's builds of the libraries that asv's pages load from CDNs.
LIBRARIES = [Path("/usr/share/javascript", name) for name in ("jquery", "jquery-flot", "bootstrap")]


def marked(word):
    return f"<u>{word}</u>&amp;"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    axes = {marked("axis"): [marked("value"), "</script>%{x}"]}
    work = [{"bytes_moved": 1e6, "flops": 1e6}] * 2
    timed = benchmark("suite.time_it", work=work, pretty_name=marked("pretty"), code=marked("code"), **axes)
    picture = {"title": marked("title"), "note": marked("note"), "cases": "time_it", "x": marked("axis")}
    history = MadeUp(
        tmp_path_factory.mktemp("markup"),
        [timed, benchmark("suite.track_it", unit=marked("unit"))],
        [marked("first"), marked("second"), marked("third")],
        project=marked("project"),
        project_url="javascript:alert(1)",
        show_commit_url="javascript:alert(1)//",
        kernelwatch={"pictures": [picture]},
    )
    history.git("tag", marked("tag"), history.hashes[1])
    history.machine("desk", cpu=marked("cpu"))
    first, second = history.cases["suite.time_it"]
    for position, value in enumerate([1.0, 2.0, Problem("failed", marked("reason"))]):
        history.add_result(position, {first: 1.0, second: value, "suite.track_it": 3.0})
    cause = Explanation(
        second, "", "", 1.0, 2.0, [], causes=[Cause(marked("function"), marked("file"), 0.0, 1.0)]
    )
    history.add_pair(0, 1, {second: (1.0, 2.0)}, explanations=[cause])
    history.add_bench(2, LIMITS, {first: (1.0, {marked("peer") + "</script>": 2.0})})
    history.publish()
    return history.html


def assert_shows(tab, *words):
    text = tab.page.locator("body").text_content()
    assert [word for word in words if marked(word) not in text] == []
    assert tab.page.locator("u").count() == 0


def test_our_pages(visit, site):
    tab = visit(site)
    assert_shows(
        tab, "project", "second", "tag", "cpu", "pretty", "value", "reason", "unit", "function", "file"
    )
    assert tab.page.locator("[href^=javascript]").count() == 0
    assert_shows(tab.open("compare.html"), "second", "third", "pretty", "value", "reason", "unit")

    assert_shows(tab.open("compare.html#head=" + quote(marked("tag"))), "function", "file")

    assert_shows(tab.open("pictures.html"), "title", "note", "peer")
    assert tab.page.locator("#figure-0 .xtick, #figure-0 .xtitle").all_text_contents() == [
        marked("value"),
        marked("axis"),
    ]

    tab.open("index.html").click(marked("value"))
    assert_shows(tab, "pretty", "axis", "value", "code", "first", "peer")
    assert tab.page.locator(".annotation-text").text_content() == marked("tag")
    assert tab.hover_over_point(0)[1:3] == [marked("first"), marked("value")]
    assert tab.choose("Benchmark", "suite.track_it").page.locator(".ytitle").text_content() == marked("unit")


def stand_in_for_cdns(tab, site):
    def library(route):
        name = Path(urlsplit(route.request.url).path).name.replace("-3.3.1", "")
        found = [path for folder in LIBRARIES for path in folder.rglob(name)]
        # Debian lacks the table sorter, the hash function and a bar plugin, none of which draws text.
        lacking = "$.fn.stupidtable = $.fn.stupidsort = function () {}; window.md5 = String;"
        content = {"path": found[0]} if found else {"body": lacking, "content_type": "text/javascript"}
        route.fulfill(**content, headers={"Access-Control-Allow-Origin": "*"})

    unpinned = re.sub(r' integrity="[^"]*"', "", (site / "asv.html").read_text())
    tab.allowed.append("https://")
    tab.page.route(re.compile("^https://"), library)
    tab.page.route("**/asv.html", lambda route: route.fulfill(body=unpinned, content_type="text/html"))


def tooltip(tab, selector):
    tab.page.mouse.move(0, 0)
    tab.page.locator(f"{selector} >> visible=true").first.hover()
    return tab.page.locator(".tooltip-inner").last.text_content()


@pytest.mark.skipif(
    not all(folder.is_dir() for folder in LIBRARIES),
    reason="needs Debian's libjs-jquery, libjs-jquery-flot and libjs-bootstrap",
)
def test_asvs_own_pages(visit, site):
    with serving(site) as host:
        tab = visit(host)
        stand_in_for_cdns(tab, site)
        tab.click("asv")
        assert tooltip(tab, ".benchmark-plot") == marked("code")
        assert_shows(tab, "pretty", "project")

        tab.click("Benchmark list")
        assert marked("cpu") in tooltip(tab, "#summarylist-navigation a.btn")

        tab.page.goto(f"{host}/index.html#suite.time_it")  # as asv's feed links to it
        tab.page.locator("#main-graph").get_by_text("tag").wait_for()
        assert tab.page.url == f"{host}/asv.html#suite.time_it"
        assert marked("cpu") in tooltip(tab, "#graphdisplay-state-params a.btn")
        assert_shows(tab, "tag", "axis", "value", "pretty")
