import re

import pytest

from .browser import serving


def test_changes_have_one_row_a_commit_with_size_interval_case_and_link(visit, history):
    tab = visit(history.html)
    assert tab.texts("#changes .subject") == ["Drop the parser", "Check bounds", "Stream the stores v1.0"]
    *_, slower, faster = tab.texts("#changes .findings li")
    assert slower == "1.25× slower 1.25–1.25× math time_multiply"
    assert re.fullmatch(r"2.00× faster (1.99|2.00)–2.0[01]× copy Copy.time_copy \(small, native\)", faster)
    link = tab.page.locator("#changes .hash").last.get_attribute("href")
    assert link == f"https://example.invalid/commit/{history.hashes[2]}"


def test_failed_and_lost_cases_come_with_their_reasons(visit, history):
    assert visit(history.html).texts("#broken .findings li") == [
        "failed text time_print wrong answer: 41",
        "lost text time_parse there is no parser",
    ]


def test_each_case_has_time_rate_share_and_peer(visit, history):
    tab = visit(history.html)
    assert tab.texts("tr[data-case]") == [
        "small 1.00 ms 20.0 GB/s 50% 2.00× torch",
        "large 200 ms 10.0 GB/s 25%",
        "time_multiply 10.0 ms 100 GFLOP/s 50% 0.80× numpy",  # level with it when run, and slower since
        "time_nothing did no work 1.00 µs",
        "track_memory 1.00 MiB",
        "time_parse lost",
        "time_print failed",
    ]
    assert tab.texts(".left-out") == ["2 cases skipped: no GPU"]
    assert tab.texts(".tile")[0] == f"copy 2.00× the best peer's speed 2.00× faster since {history.short(0)}"


def test_the_sparkline_follows_the_pairs_and_not_the_drift(visit, history):
    points = visit(history.html).page.locator("tr[data-case] polyline").first.get_attribute("points")
    heights = [float(point.split(",")[1]) for point in points.split()]
    assert heights == pytest.approx([3, 3, 21, 21, 21, 21], abs=0.3)


def test_a_machine_without_pairs_or_peers_says_so(visit, history):
    tab = visit(history.html).click("laptop")
    assert tab.texts("#changes .subject") == ["Rename"]
    assert tab.texts("#changes .findings li") == [
        "1.50× slower unconfirmed copy Copy.time_copy (small, native)"
    ]
    assert tab.texts("tr[data-case]") == ["small, native 15.0 ms 1.33 GB/s"]
    assert "kernelwatch bench --peers --store" in tab.text(".note")


def test_the_filter_narrows_the_cases_and_survives_a_reload(visit, history):
    tab = visit(history.html)
    tab.page.get_by_label("Filter cases").fill("COPY large")
    tab.page.reload()
    assert tab.texts("tr[data-case] a") == ["large"]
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
        assert tab.page.eval_on_selector_all("tbody tr", overflowing) == 0, page

    for scheme, background, ink in ("dark", "14, 18, 24", "#9ba8b8"), ("light", "246, 247, 249", "#5b6675"):
        tab.page.emulate_media(color_scheme=scheme)
        tab.page.wait_for_function("ink => chart.layout.font.color === ink", arg=ink)
        assert tab.page.evaluate("getComputedStyle(document.body).backgroundColor") == f"rgb({background})"
