import re

import pytest

from .browser import serving
from .example import MEMORY, MULTIPLY, NOTHING, SMALL


def test_each_change_has_its_figures_and_leads_to_its_own_evidence(visit, history):
    tab = visit(history.html)
    assert tab.texts("#changes .subject") == ["Drop the parser", "Check bounds", "Stream the stores v1.0"]
    *_, slower, faster = tab.texts("#changes [data-finding]")
    figures = r"(1.25× slower) (1.2\d–1.2\d) math time_multiply 8.00 ms → 10.0 ms .*"
    assert re.fullmatch(r"2.00× faster \S+ copy Copy.time_copy \(small, native\) 2.00 ms → 1.00 ms", faster)
    link = tab.page.locator("#changes .hash").last.get_attribute("href")
    assert link == f"https://example.invalid/commit/{history.hashes[2]}"
    words, interval = re.fullmatch(figures, slower).groups()
    assert tab.click(words).rows("#cases") == [
        [MULTIPLY, "8.00 ms", "10.0 ms", f"{words} {interval}", "", "slower"]
    ]
    assert len(tab.click("Show all cases").rows("#cases")) == 5


def test_a_regression_has_its_cause_and_flame_graph_beside_it(visit, history):
    tab = visit(history.html)
    for page in "index.html", f"compare.html#head={history.short(5)}":
        assert tab.open(page).texts(".causes li") == ["+2.00 ms in check_bounds math.py:7", "Flame graph"]
        assert "check_bounds" in tab.click("Flame graph").text("body")


def test_failed_and_lost_cases_come_with_their_reasons(visit, history):
    assert visit(history.html).texts("#broken .findings li") == [
        "failed text time_print wrong answer: 41",
        "lost text time_parse there is no parser",
    ]


def test_shares_and_peers_come_whole_from_one_run(visit, history):
    tab = visit(history.html)
    assert tab.texts("#cases tr[data-case]") == [
        "small 1.00 ms 20.0 GB/s 25%A of the CPU's bandwidth, at 2.00 ms "
        "2.00× as fast as torchA 1.80–2.20, 2.00 ms against 4.00 ms",
        "large 200 ms 10.0 GB/s",
        "time_multiply 10.0 ms 100 GFLOP/s 62%A* of the CPU's arithmetic, at 8.00 ms "  # it has changed since
        "1.25× slower than numpyA* 1.14–1.39, 8.00 ms against 6.40 ms",
        "time_nothing did no work faster than the hardware allows 1.00 µs",
        "track_memory 1.00 MiB",
        "time_parse lost there is no parser",
        "time_print failed wrong answer: 41",
    ]
    assert tab.text("#runs") == f"Run A: 2024-03-05 12:01 UTC, at {history.short(4)}, 2 threads"
    assert tab.texts(".left-out") == ["2 cases skipped: no GPU"]
    assert tab.texts(".tile")[0] == (
        "copy 2.00× as fast as the best peer in 1 of 4 cases, 2 not measured "
        f"2.00× faster since {history.short(0)}, in 1 of 4 timed cases"
    )


def test_what_changed_is_on_the_first_screen_and_a_tile_takes_the_focus_along(visit, history):
    tab = visit(history.html, height=700)
    assert tab.page.locator("#changes .change").first.bounding_box()["y"] < 600
    assert tab.texts(".machines .chip") == ["Desk, 2 cores, 2024-03-07", "Laptop, 2 cores, 2024-03-06"]
    tab.page.locator(".tile[data-family=math]").press("Enter")
    assert tab.texts("h3:focus") == ["math"]


def test_one_list_ranks_the_cases_by_peer_or_by_limit(visit, history):
    tab = visit(history.html)
    assert [row[0] for row in tab.rows("#ranked")] == [MULTIPLY, SMALL]
    assert [row[0] for row in tab.click("Share of the limit", "#ranked").rows("#ranked")] == [SMALL, MULTIPLY]


def test_every_page_keeps_the_machine(visit, history):
    tab = visit(history.html).machine("Laptop")
    for page in "Compare", "History", "Pictures", "History", "Compare", "toy":
        assert "laptop" in tab.click(page, "header").page.url, page


def test_a_view_that_names_a_test_file_stays_on_the_overview(visit, history):
    tab = visit(history.html, "index.html#sort-tests%2Ftest_parse.py=value")
    assert "index.html" in tab.page.url and tab.texts(".family")


def test_a_table_sorts_by_value_and_keeps_its_order_in_the_url(visit, history):
    tab = visit(history.html)
    table = ".family:nth-of-type(2)"

    def state():
        sorts = tab.page.eval_on_selector_all(f"{table} thead th", "all => all.map(each => each.ariaSort)")
        return [row[0] for row in tab.rows(table)], sorts[1], set(sorts[:1] + sorts[2:])

    assert state() == ([MULTIPLY, NOTHING, MEMORY], "none", {"none"})
    assert tab.click("Time or value", table) and state() == (
        [NOTHING, MULTIPLY, MEMORY],
        "ascending",
        {"none"},
    )
    tab.page.keyboard.press("Enter")  # the heading has kept the focus
    tab.page.reload()
    assert state() == ([MEMORY, MULTIPLY, NOTHING], "descending", {"none"})
    for page in "index.html", "pictures.html", "compare.html", "case.html":
        assert tab.open(page).page.locator("thead th").count() > 0
        assert tab.page.locator("thead th:not([aria-sort]), thead th:not(:has(button))").count() == 0


def test_the_sparkline_follows_the_pairs_and_not_the_drift(visit, history):
    points = visit(history.html).page.locator("tr[data-case] polyline").first.get_attribute("points")
    heights = [float(point.split(",")[1]) for point in points.split()]
    assert heights == pytest.approx([3, 3, 21, 21, 21, 21], abs=0.3)


def test_a_machine_without_pairs_or_peers_says_so(visit, history):
    tab = visit(history.html).machine("Laptop")
    assert tab.texts("#changes .subject") == ["Rename"]
    assert tab.texts("#changes .findings li") == [
        "unconfirmed perhaps 1.50× slower copy Copy.time_copy (small, native) 10.0 ms → 15.0 ms"
    ]
    assert tab.texts("#cases tr[data-case]") == ["small, native 15.0 ms 1.33 GB/s"]
    assert "kernelwatch bench --peers --store" in tab.text(".note")


def test_the_filter_narrows_the_cases_and_survives_a_reload(visit, history):
    tab = visit(history.html)
    tab.page.get_by_label("Filter cases").fill("COPY large")
    tab.page.reload()
    assert tab.texts("#cases tr[data-case] a") == ["large"]
    assert tab.texts(".family h3") == ["copy"]
    tab.page.get_by_label("Filter cases").fill("no such case")
    assert tab.text("#no-match") == "No case matches."


def test_every_view_is_reached_by_clicking_under_a_sub_path(visit, history):
    with serving(history.root.parent) as host:
        tab = visit(f"{host}/project/html", "")
        assert tab.click("Pictures").texts("figure h2")[0] == "Copy rate"
        assert tab.click("History").text("h1") == "text · time_print"  # the latest news
        assert tab.click("Compare").text("#counts") == "1 failed 1 lost 3 same"
        assert tab.click("Overview").click("small").traces("measured")[0]["y"][-1] == pytest.approx(1)
        for link in tab.page.locator("footer a").all():
            assert tab.page.request.get(tab.root + link.get_attribute("href")).ok


def test_every_view_fits_a_phone_and_follows_its_colour_scheme(visit, history):
    tab = visit(history.html, width=360, height=740, color_scheme="dark")
    overflowing = "rows => rows.filter(row => row.scrollWidth > row.clientWidth + 1).length"
    for page in ("index.html", "pictures.html", "compare.html", "case.html"):
        assert tab.open(page).page.evaluate("document.documentElement.scrollWidth") == 360, page
        assert tab.page.eval_on_selector_all("tr, td, .tile, .legend li, .change", overflowing) == 0, page

    for scheme, background, ink in ("dark", "14, 18, 24", "#9ba8b8"), ("light", "246, 247, 249", "#5b6675"):
        tab.page.emulate_media(color_scheme=scheme)
        tab.page.wait_for_function("ink => chart.layout.font.color === ink", arg=ink)
        assert tab.page.evaluate("getComputedStyle(document.body).backgroundColor") == f"rgb({background})"
