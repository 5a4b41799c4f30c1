import re

import pytest
from playwright.sync_api import sync_playwright

from kernelwatch.model import Explanation, Function, Stack
from kernelwatch.report.flame_graph import file_name, flame_graph
from tests.site.browser import MISSING, find_chromium, launch

MARKUP = "</script><img src=x onerror=alert(1)>{{ 7 * 7 }}<!--&amp;"
EXPLANATION = Explanation(
    f"time_it({MARKUP})",
    "base",
    "head",
    0.005,
    0.008,
    [Function(MARKUP, "a.py", 0.001, 0.005), Function("gone", "a.py", 0.001, 0.0)],
    [
        Stack(["main", "load", MARKUP], 0.001, 0.005),
        Stack(["main", "load", "read"], 0.001, 0.001),
        Stack(["main", "gone"], 0.001, 0.0),
        Stack(["main", "__proto__"], 0.002, 0.002),
    ],
)


@pytest.fixture(scope="module")
def browser():
    if not find_chromium():
        pytest.skip(MISSING)
    with sync_playwright() as playwright, launch(playwright) as browser:
        yield browser


@pytest.fixture
def page(browser, tmp_path):
    path, page, complaints = tmp_path / "graph.html", browser.new_page(), []
    path.write_text(flame_graph(EXPLANATION), encoding="utf-8")
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: complaints.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert complaints == [path.as_uri()]


def frame(page, name):
    return page.locator("#graph").get_by_role("button", name=name, exact=True)


def share(page, name):
    return frame(page, name).bounding_box()["width"] / page.locator("#graph").bounding_box()["width"]


def test_names_stay_text(page):
    assert page.title() == page.inner_text("h1") == EXPLANATION.case
    assert f"{MARKUP} (a.py)" in page.locator("td").all_inner_texts()
    frame(page, MARKUP).hover()
    assert page.inner_text("#details").startswith(f"{MARKUP}\n1 ms → 5 ms (+4 ms)")
    assert not page.locator("img").count()


def test_widths_zoom_and_search(page):
    assert share(page, "load") == pytest.approx(6 / 8, abs=0.01)
    assert not frame(page, "gone").count()
    frame(page, "load").click()
    assert share(page, "read") == pytest.approx(1 / 6, abs=0.01)
    assert not frame(page, "__proto__").count()
    page.click("#reset")
    page.select_option("#widths", "base")
    assert share(page, "gone") == pytest.approx(1 / 5, abs=0.01)
    page.fill("#search", "AD")
    assert page.locator(".match").all_inner_texts() == ["load", "read"]
    assert page.inner_text("#matches") == "Matches: 2 ms → 6 ms (+4 ms)"


def test_file_names_are_safe_and_distinct():
    cases = ["../../x", "a('b/c')", "a('b:c')", "A('b/c')", "é" * 500, "x" * 500, "-rf", "", "a\nb"]
    names = [file_name(case) for case in cases]
    assert len({name.lower() for name in names}) == len(cases)
    assert all(re.fullmatch(r"\w[\w.-]{0,120}\.html", name, re.ASCII) for name in names)
