"""A crowded site: a thousand cases, long names and a tag on every commit."""

import itertools

import pytest

from .example import LIMITS
from .synthetic import MadeUp, benchmark

LONG = "a_name_that_goes_on_and_on_" * 3
WIDE = f"{LONG}.time_{LONG}"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    listed = [
        benchmark(WIDE, work=[{"bytes_moved": 1e9, "flops": 1e9}] * 2, kind=[LONG, "b"]),
        benchmark("many.time_it", size=range(1000)),
        benchmark("many.track_it", unit=LONG),
    ]
    picture = {"title": LONG, "cases": "time_a", "x": "kind", "y": "B/s"}
    settings = {"pictures": [picture], "front_page": {"page": "pictures"}}
    made_up = MadeUp(tmp_path_factory.mktemp("layout"), listed, [LONG] * 14, kernelwatch=settings)
    first, second = made_up.cases[WIDE]
    for at in range(14):
        made_up.git("tag", f"v1.{at}" + LONG * (at % 2), made_up.hashes[at])
        many = {case: 1.0 + size for size, case in enumerate(made_up.cases["many.time_it"]) if at == 13}
        made_up.add_result(
            at, {first: 1 + (at == 13), second: 1, "many.track_it": 123_456_789_012} | many, LONG
        )
    made_up.add_pair(12, 13, {first: (1, 2)}, LONG)
    made_up.add_bench(13, LIMITS, {first: (2, {LONG: 3})}, LONG)
    made_up.publish()
    return made_up.html


def test_many_cases_are_shown_a_part_at_a_time_but_sorted_and_filtered_whole(visit, site):
    tab = visit(site)
    assert tab.text("h1") == "Pictures"  # the front page that the project chose
    many = ".family:last-of-type"
    assert len(tab.click("Overview").rows(many)) == 300
    assert len(tab.click("Show 500 more of 701 rows").rows(many)) == 800
    assert (
        tab.click("Time or value", many).click("Time or value", many).rows(many)[1][0] == "many.time_it(999)"
    )
    tab.page.get_by_label("Filter cases").fill("932")
    assert tab.rows(many) == [["many.time_it(932)", "933 s", ""]]


def test_the_sticky_header_never_hides_the_focused_row(visit, site):
    tab = visit(site, height=500).click("Overview")
    tab.page.get_by_role("link", name="size=60", exact=True).focus()
    is_on_top = """() => {
        const {left, top} = document.activeElement.getBoundingClientRect();
        return document.elementFromPoint(left + 2, top + 2) === document.activeElement;
    }"""
    for _ in range(25):
        tab.page.keyboard.press("Shift+Tab")
        assert tab.page.evaluate(is_on_top)


@pytest.mark.parametrize("width", [320, 800])
def test_nothing_overlaps_or_overflows(visit, site, width):
    tab = visit(site, width=width)
    clipped = "all => all.filter(each => each.scrollWidth > each.clientWidth + 1).map(each => each.outerHTML)"
    for page in "Pictures", "Overview", "Compare", "History":
        assert tab.click(page).page.evaluate("document.documentElement.scrollWidth") == width, page
        assert tab.page.eval_on_selector_all(".card, td, th, .size", clipped) == [], page
    measure = "all => all.map(each => each.getBoundingClientRect().toJSON())"
    for selector in ".annotation-text", ".xtick text", "#legend li":
        boxes = tab.page.eval_on_selector_all(selector, measure)
        assert boxes and all(box["left"] >= 0 and box["right"] <= width for box in boxes)
        for a, b in itertools.combinations(boxes, 2):
            assert min(a["right"], b["right"]) <= max(a["left"], b["left"]) or a["bottom"] <= b["top"], (
                selector
            )
