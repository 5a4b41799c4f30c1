"""Across all of this repository's results, a page and the terminal give the same figures."""

import csv
import io
import itertools
import json
import random
import re
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode

import pytest
from rich.console import Console

from kernelwatch.formatting import exact_text, factor_text, number_text, share_text, value_text
from kernelwatch.jobs.stored import compare_in
from kernelwatch.report.bench import print_run
from kernelwatch.report.wording import cells
from kernelwatch.site.words import Words, change_words, lead_words
from kernelwatch.store.history import History

from ..scratch_project import REPOSITORY, ScratchProject

# Drawing every pair of commits would take minutes, so the page's own functions give most of the rows.
COMPARE = """async ([ledger, ends]) => JSON.stringify(await Promise.all(ends.map(async ([base, head]) => {
    const {rows} = await judgeBetween(ledger, base, head, false);
    return Object.fromEntries(rows.filter(row => row.verdict !== "one side").map(row => [row.name, [
        row.verdict, ...changeWords(row),
        ...[row.before, row.after].map(value => valueText(value, row.unit)), row.reason]]));
})))"""


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    folder = tmp_path_factory.mktemp("real")
    shell = ScratchProject(folder, folder / "env")
    if (
        shell.run("git", "-C", REPOSITORY, "rev-parse", "--is-shallow-repository", expect=None).stdout
        != "false\n"
    ):
        pytest.skip("needs this repository's whole history")
    config = ["--config", REPOSITORY / "asv.conf.json"]
    shell.asv("publish", *config, "--html-dir", folder / "html")
    exported = list(csv.DictReader(io.StringIO(shell.kernelwatch("export", "--all", *config).stdout)))
    history = History(REPOSITORY / "results")
    ledgers = {
        (each.machine, each.environment): each for name in history.machines for each in history.ledgers(name)
    }
    return SimpleNamespace(
        html=folder / "html", shell=shell, config=config, history=history, ledgers=ledgers, exported=exported
    )


def each_testbed(visit, real):
    """With the hashes of its commits, and its ledger."""
    tab = visit(real.html, "compare.html")
    catalog = tab.page.evaluate("siteData.catalog")
    assert catalog["testbeds"]
    for testbed in catalog["testbeds"]:
        ledger = real.ledgers[testbed["view"]["machine"], testbed["view"]["environment"]]
        yield tab, testbed, [catalog["commits"][position]["hash"] for position in testbed["commits"]], ledger


def printed(comparison):
    """By case: verdict, ratio, interval, base and head."""
    found = [each for each in comparison.judgements if each.verdict != "skipped"]
    return {each.name: (each.verdict, *words_of(each), *cells(each)[3:5], each.reason) for each in found}


def words_of(found):
    return change_words(found.ratio, found.low, found.high, found.unit, found.verdict)


def test_any_two_commits_compare_alike(visit, real):
    checked = 0
    for tab, testbed, commits, ledger in each_testbed(visit, real):
        ends = list(itertools.permutations(commits, 2))
        ends = ends if len(ends) < 400 else random.Random(0).sample(ends, 400)
        questions = [[ledger.row_of[commit] for commit in both] for both in ends]
        answers = json.loads(tab.page.evaluate(COMPARE, [testbed["ledger"], questions]))
        for both, rows in zip(ends, answers, strict=True):
            if comparison := compare_in(real.history, ledger, *both):
                assert {name: tuple(row) for name, row in rows.items()} == printed(comparison), both
                checked += len(rows)
    assert checked > 1000


def test_the_drawn_table_is_what_asv_compare_prints(visit, real):
    for tab, testbed, commits, ledger in each_testbed(visit, real):
        base, head = next(
            both
            for both in itertools.combinations(commits[1:][::-1], 2)
            if compare_in(real.history, ledger, *both)
        )

        output = real.shell.asv(
            "compare", *real.config, "--machine", ledger.machine, base, head, expect=None
        ).stdout
        lines = {" ".join(line.split()) for line in output.splitlines()}
        rows = tab.open("compare.html#" + urlencode({**testbed["view"], "base": base, "head": head})).rows(
            "#cases > div"
        )
        expected = printed(compare_in(real.history, ledger, base, head))
        assert rows
        for name, before, after, ratio, _, verdict in rows:
            assert ratio == " ".join(expected[name][1:3]).strip()
            values = " ".join(re.escape(each) for each in (before, after) if each != "–")
            pattern = rf"{verdict}\b.*{values}( \d+)? {re.escape(name)}"
            assert any(re.fullmatch(pattern, line) for line in lines), (pattern, output)


def test_each_finding_has_the_figures_of_the_comparison_that_it_opens(visit, real):
    read = """all => all.map(each => [each.dataset.finding, each.querySelector(".evidence").hash,
        each.querySelector(".size").textContent, each.querySelector(".reason").textContent])"""
    checked = 0
    for tab, testbed, commits, ledger in each_testbed(visit, real):
        tab.open(testbed["overviewPage"])
        for case, link, size, remark in tab.page.eval_on_selector_all("#confirmed li:has(.evidence)", read):
            view = dict(parse_qsl(link[1:]))
            [[name, before, after, ratio, _, verdict]] = tab.open(f"compare.html{link}").rows("#cases")
            size = " ".join(each for each in size.split() if each not in ("worse", "better"))
            assert (name, size) == (case, ratio) and f"{before} → {after}" in remark
            assert verdict in ("slower", "faster")
            if "evidence" not in view:
                both = (
                    next(each for each in commits if each.startswith(view[side])) for side in ("base", "head")
                )
                assert " ".join(printed(compare_in(real.history, ledger, *both))[case][1:3]).strip() == size
            checked += 1
    assert checked > 5


def bench_lines(run):
    """By case: the line that `kernelwatch bench` printed for it."""
    console = Console(file=io.StringIO(), width=1000)
    print_run(run, {}, console)
    lines = iter(console.file.getvalue().splitlines())
    found = {}
    for _, cases in itertools.groupby(
        (c for c in run.cases if c.status == "ok"), lambda c: c.name.partition("(")[0]
    ):
        next(line for line in lines if line.strip().startswith("──"))
        found |= {case.name: f" {' '.join(line.split())} " for case, line in zip(cases, lines, strict=False)}
    return found


def test_overviews_and_pictures_have_the_figures_of_the_export_and_of_bench(visit, real):
    checked = 0
    for tab, testbed, commits, ledger in each_testbed(visit, real):
        runs = real.history.bench_runs(ledger.machine)
        lines = [bench_lines(run) for run in runs]
        newest = {
            row["case"]: row
            for commit in commits
            for row in real.exported
            if (row["commit"], row["machine"], row["environment"], row["status"])
            == (commit, ledger.machine, ledger.environment, "ok")
        }
        for row in tab.open(testbed["overviewPage"]).page.evaluate("families.flatMap(each => each.rows)"):
            name = row["name"]
            if "value" in row and "run" not in row["value"]:
                assert row["value"]["text"] == value_text(float(newest[name]["value"]), newest[name]["unit"])
            if "rate" in row and "run" not in row["value"]:
                rates = [
                    float(text) for key, text in newest[name].items() if key.endswith("_per_second") and text
                ]
                assert row["rate"]["key"] in rates
            for kind, text_of in ("share", share_text), ("peer", factor_text):
                if figure := row.get(kind):
                    line = lines[ord(figure["run"][0]) - ord("A")][name]
                    time = re.search(r"([\d.,]+ \w+)( against|, over|$)", ", ".join(figure["details"]))[1]
                    assert "value" in row and f" {text_of(figure['key'])} " in line and f" {time} " in line
                    assert (figure["key"] > 1.005) == (
                        "over 100%" in ", ".join(figure["details"])
                    ) or kind == "peer"
                    checked += 1
        assert "<1%" not in tab.text("#cases")

        for figure in tab.open(testbed["picturesPage"]).page.evaluate("siteData.pictures"):
            ours = [point for each in figure["series"] if each["role"] == "ours" for point in each["points"]]
            raced = {}
            for point in ours:
                if run := re.fullmatch(r"run (\w)\*?", [*point["notes"], ""][len(point["notes"]) - 1]):
                    view = parse_qsl(point["link"].partition("#")[2])
                    values = ", ".join(value for key, value in view if key.startswith("p-"))
                    name, number = view[0][1] + f"({values})" * bool(values), ord(run[1]) - ord("A")
                    result = next(case for case in runs[number].cases if case.name == name)
                    amounts = [result.work.bytes_moved, result.work.flops, result.work.items]
                    assert any(
                        point["y"] in (each / result.value, result.value / each) for each in amounts if each
                    )
                    raced.setdefault(point["x"], []).append((point["y"], result, lines[number][name]))
            for series in (each for each in figure["series"] if each["role"] == "peer"):
                for point in (each for each in series["points"] if each["notes"][1].startswith("run")):
                    assert any(
                        (peer := result.peers.get(series["peer"]))
                        and f" {factor_text(peer.ratio)} " in line
                        and str(lead_words(peer.ratio, peer.low, peer.high, "seconds", series["peer"]))
                        in point["notes"][0]
                        and peer.value / result.value
                        in (pytest.approx(y / point["y"]), pytest.approx(point["y"] / y))
                        for y, result, line in raced[point["x"]]
                    )
                    checked += 1
    assert checked > 100


def test_numbers_are_printed_alike(visit, history):
    rng = random.Random(0)
    values = [
        0,
        0.0625,
        1.125,
        100.5,
        99.96,
        99.949,
        9.9996,
        0.1 + 0.2,
        2**53,
        1e21,
        1e-7,
        9.9996e-5,
        1234567.891,
    ]
    values += [float(f"{10 ** rng.uniform(-12, 19):.{rng.randint(1, 17)}g}") for _ in range(3000)]
    values += [-value for value in values[:100]]
    script = """text => JSON.parse(text).map(
        x => [numberText(x), exactText(x), factorText(x), valueText(x, "seconds")])"""
    expected = [
        [number_text(x), exact_text(x), factor_text(x)[:-1], value_text(x, "seconds")] for x in values
    ]
    shown = visit(history.html).page.evaluate(script, json.dumps(values))
    assert [each for each in zip(shown, expected, strict=True) if each[0] != each[1]] == []
    assert [exact_text(x) for x in (1_234_567_991, 99.96, 0.1 + 0.2, 1 / 3)] == [
        "1,234,567,991",
        "99.96",
        "0.3",
        "0.333333",
    ]


@pytest.mark.parametrize(
    ("figures", "words"),
    [
        ((5.11, 4, 6), Words("5.11× as fast as torch", "4.00–6.00")),
        ((0.8, 0.5, 0.9), Words("1.25× slower than torch", "1.11–2.00")),
        ((1.5, 0.8, 3), Words("no clear gap to torch", "1.25× slower to 3.00× as fast")),
        ((1.5, None, None), Words("perhaps 1.50× as fast as torch")),
    ],
)
def test_only_a_clear_lead_is_claimed(figures, words):
    assert lead_words(*figures, "seconds", "torch") == words


def test_no_finding_is_headed_by_a_commit_whose_build_is_its_parents(visit, real):
    checked = 0
    for tab, testbed, _, ledger in each_testbed(visit, real):
        same = {ledger.commits[pair.head][:8] for pair in ledger.pairs.values() if pair.is_identical}
        read = "all => all.map(each => [...each.querySelectorAll('.hash')].map(hash => hash.textContent))"
        for hashes in tab.open(testbed["overviewPage"]).page.eval_on_selector_all("#confirmed .change", read):
            assert same.isdisjoint(hashes)
            checked += len(same)
    assert checked
