import pytest
from pytest import approx

from .example import MEASURED

COPY = "case.html#benchmark=copy.Copy.time_copy"
SMALL_ON_DESK = f"{COPY}&p-size='small'&machine=desk"


def test_history_has_raw_points_series_band_peers_and_limit(visit, history):
    tab = visit(history.html, f"{SMALL_ON_DESK}&scale=linear")
    assert tab.y_axis() == ["time (ms)", "linear"]
    [raw], [level], [low], [high] = map(tab.traces, ("measured", "drift-free", "low", "high"))
    assert raw["x"] == level["x"] == [history.short(position) for position in MEASURED]
    assert raw["y"] == approx([2, 2.2, 0.9, 1, 1.2, 1])
    assert level["y"] == approx([2, 2, 1, 1, 1, 1], rel=0.01)
    assert all(a < b < c for a, b, c in zip(low["y"], level["y"], high["y"], strict=True))
    assert {peer["name"]: peer["y"][0] for peer in tab.traces("peer")} == approx({"numpy": 8, "torch": 4})
    assert tab.traces("ours")[0]["y"][0] == approx(2)
    assert tab.traces("limit")[0]["y"][0] == approx(0.5)
    assert tab.text("#runs").startswith(f"Run A: 2024-03-05 12:01 UTC, at {history.short(4)}, 2 threads")
    assert tab.texts("#commits tbody tr")[1].startswith(f"{history.short(5)} Check bounds 2024-03-06 1.20 ms")


def test_rate_and_log_are_kept_in_the_url(visit, history):
    tab = visit(history.html, f"{SMALL_ON_DESK}&scale=linear").click("rate").click("log")
    tab.page.reload()
    assert tab.settle().y_axis() == ["GB/s", "log"]
    assert tab.traces("measured")[0]["y"] == approx([20 / time for time in (2, 2.2, 0.9, 1, 1.2, 1)])
    assert {peer["name"]: peer["y"][0] for peer in tab.traces("peer")} == approx({"numpy": 2.5, "torch": 5})
    assert tab.traces("limit")[0]["y"][0] == approx(40)
    tab.page.go_back()
    assert tab.settle().y_axis() == ["GB/s", "linear"]


@pytest.mark.parametrize("scale", ["linear", "log"])
def test_a_link_reopens_the_same_zoom(visit, history, scale):
    tab = visit(history.html, f"{SMALL_ON_DESK}&scale={scale}")

    def ranges():
        return tab.page.evaluate("[...chart.layout.xaxis.range, ...chart.layout.yaxis.range]")

    whole, box = ranges(), tab.page.locator("#chart .nsewdrag").first.bounding_box()
    corners = [
        (box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in [(0.3, 0.4), (0.8, 0.9)]
    ]
    tab.page.mouse.move(*corners[0])
    tab.page.mouse.down()
    tab.page.mouse.move(*corners[1], steps=3)
    tab.page.mouse.up()
    tab.page.wait_for_url(f"**from={history.short(2)}&to={history.short(5)}&low=*")
    zoomed = tab.settle() and ranges()
    assert zoomed[:2] == [1.6, 4.4] and whole[2] < zoomed[2] < zoomed[3] < whole[3]
    tab.page.reload()
    assert tab.settle() and ranges() == approx(zoomed)
    # Plotly allows 300 ms for both clicks, by a clock that stands still until the page is left.
    tab.page.evaluate("now => { Date.prototype.getTime = () => now }", 10**12)
    tab.page.mouse.dblclick(*corners[0], delay=30)
    tab.page.wait_for_url(f"**scale={scale}")
    assert tab.settle() and ranges() == approx(whole)


def test_hover_gives_hash_subject_and_date_and_a_click_compares(visit, history):
    tab = visit(history.html, SMALL_ON_DESK)
    label = tab.hover_over_point(4)
    assert label[:2] == [f"{history.short(5)} · 2024-03-06", "Check bounds"]
    assert label[-1] == "measured 1.20 ms"
    tab.page.mouse.down()
    tab.page.mouse.up()
    tab.page.wait_for_url("**/compare.html*")
    assert tab.settle().text("#counts") == "1 slower 4 same"


def test_filters_choose_lines_and_machines_never_share_one(visit, history):
    tab = visit(history.html, COPY)

    def lines():
        return {trace["name"]: trace["y"][-1] for trace in tab.traces("measured")}

    desk, laptop = "Desk, 2 cores, 2024-03-07", "Laptop, 2 cores, 2024-03-06"
    assert lines() == approx({f"small · {desk}": 1, f"small · {laptop}": 15.01, f"large · {desk}": 200})
    assert tab.traces("peer") == []
    assert tab.y_axis() == ["time (ms)", "log"]  # a linear axis would flatten the small case
    assert tab.page.get_by_role("button", name="cuda").is_disabled()
    assert list(tab.click("small", within="#filters") and lines()) == [f"small · {desk}", f"small · {laptop}"]
    assert list(tab.click(laptop, within="#filters") and lines()) == ["small"]
    assert "math.time_multiply (not measured)" in tab.page.locator("#benchmark option").all_text_contents()
    assert "kernelwatch bench --peers --store" in tab.text("#no-peers")
    assert tab.traces("drift-free") == []


def test_the_keyboard_works_the_controls_and_keeps_its_place(visit, history):
    tab = visit(history.html, SMALL_ON_DESK)
    tab.page.keyboard.press("Tab")
    tab.page.keyboard.press("Enter")  # the link that skips the header
    for _ in range(20):
        tab.page.keyboard.press("Tab")
        if tab.texts(":focus") == ["rate"]:
            break
    tab.page.keyboard.press("Space")
    assert tab.settle().y_axis()[0] == "GB/s"
    assert tab.texts(":focus") == ["rate"]
    assert "machine=desk" in tab.page.url


def test_other_units_have_no_rate_and_failures_are_marked(visit, history):
    tab = visit(history.html, SMALL_ON_DESK).choose("Benchmark", "math.track_memory")
    assert (tab.y_axis()[0], tab.traces("measured")[0]["y"]) == ("MiB", [1] * 6)
    assert "rate" not in tab.texts("#switches button")
    [failures] = tab.choose("Benchmark", "text.time_print").traces("failed")
    assert failures["x"] == [history.short(6)]
    assert tab.text("#commits .reason") == "wrong answer: 41"


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("case.html#benchmark=gone", "no benchmark named gone"),
        (f"{COPY}&p-backend='cuda'&machine=desk", "Nothing was measured for this choice. skipped: no GPU"),
        ("compare.html#head=ffffffffff", "ffffffffff does not name one commit measured on Desk"),
        ("compare.html#machine=attic", "no results from a machine named attic"),
        ("compare.html#base=v1.0&head=v1.0", "Choose two different commits"),
    ],
)
def test_a_view_that_cannot_be_drawn_says_why(visit, history, address, message):
    tab = visit(history.html, address)
    assert message in tab.text("#problem")
    assert tab.texts("#result") == []
