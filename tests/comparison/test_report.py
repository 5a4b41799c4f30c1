import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from kernelwatch.cli import main
from kernelwatch.model import BASE, Cause, Gap, Measurement, Problem, Samples, Unmeasured
from kernelwatch.report import as_json, as_markdown, print_comparison
from kernelwatch.verdict import Comparison, Verdict, judge_all
from kernelwatch.verdict.groups import WHOLE_SUITE, Group
from tests.verdict.made_up import measured, problems

HOSTILE = "x('[red]a|b[/red] `` <img src=x> @someone *c* \\| \x1b[2J\n:smile:')"
SKIP = Problem("skipped", "no GPU")


def case(name, ratio, pairs=10, unit="seconds"):
    return measured([ratio] * pairs, name, 0.002, unit=unit)


CASES = {
    "same": case("a", 1.0),
    "faster": case("b", 0.5),
    "slower": case("c", 1.1),
    "much slower": case("d", 3.0),
    "inconclusive": case("e", 1.15, pairs=2),
    "lost": Measurement("f", "1", rounds=[{BASE: Samples([3e-6])}], problems=problems(head=SKIP)),
    "new": Measurement("new case", "1", problems=problems(base=SKIP)),
    "skipped": Measurement("g", "1", problems=problems(SKIP, SKIP)),
}


def comparison_of(*measurements, **fields):
    return Comparison("a" * 40, "b" * 40, "machine", judge_all(measurements), **fields)


@pytest.mark.parametrize(
    ("kinds", "status"),
    [
        (["same", "faster", "inconclusive", "skipped"], 0),
        (["same", "slower"], 1),
        (["slower", "lost"], 3),
        (["skipped"], 3),
        (["new", "skipped"], 3),
        (["new", "same"], 0),
        ([], 3),
    ],
)
def test_exit_codes(kinds, status):
    assert comparison_of(*map(CASES.get, kinds)).exit_code == status


@pytest.mark.parametrize(
    ("options", "order"),
    [
        ({}, "fdcbea"),
        ({"only_changed": True}, "fdcb"),
        ({"sort": "name"}, "abcdef"),
        ({"sort": "ratio"}, "decabf"),
        ({"sort": "name", "split": True}, "fcdbea"),
    ],
)
def test_the_tables_order(options, order, capsys):
    print_comparison(comparison_of(*CASES.values()), **options)
    last_words = [line.rpartition(" ")[2] for line in capsys.readouterr().out.splitlines()]
    assert "".join(word for word in last_words if len(word) == 1) == order


def test_the_table_has_units_and_reasons(capsys):
    print_comparison(comparison_of(*CASES.values()))
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "slower 3.000 3.000–3.000 2.00 ms 6.00 ms 10 d" in lines
    assert "inconclusive 1.150 0.920–1.438 2.00 ms 2.30 ms 2 e" in lines
    assert lines[lines.index("lost 3.00 µs f") + 1] == "no GPU"
    assert "1 case skipped: no GPU" in lines


def test_json_gives_seconds_only_for_times():
    time, size = json.loads(
        as_json(comparison_of(case("time", 2.0, pairs=1), case("size", 2, unit="bytes")))
    )["cases"]
    assert (time["low"], time["high"], time["head_seconds"]) == (None, None, pytest.approx(0.004))
    assert (size["head_seconds"], size["head_value"], size["unit"]) == (None, 0.004, "bytes")


def test_a_benchmarks_text_stays_text(capsys):
    failed = Measurement("failed", "1", problems=problems(head=Problem("failed", HOSTILE)))
    comparison = comparison_of(case(HOSTILE, 2.0, unit=HOSTILE), failed, outputs={"failed": HOSTILE})
    comparison.judgements[1].causes = [Cause(HOSTILE, "", 0, 1)]
    comparison.differences, comparison.unmeasured = [HOSTILE], [Unmeasured(HOSTILE, None, Gap.NOT_RUN)]
    spelled_out = HOSTILE.replace("\x1b", r"\x1b").replace("\n", r"\n")

    print_comparison(comparison)
    printed = capsys.readouterr()
    assert printed.out.count(spelled_out) == 7
    assert "\x1b" not in printed.out + printed.err

    html = MarkdownIt("commonmark").enable("table").render(as_markdown(comparison))
    page = ElementTree.fromstring(f"<body>{html.replace('<br>', '')}</body>")
    assert sum(spelled_out in code.text for code in page.iter("code")) == 7


def test_markdown_fits_a_comment_and_says_what_it_left_out():
    cases = [case(f"{'long.' * 20}{index}", 1 + index % 2) for index in range(1000)]
    markdown = as_markdown(comparison_of(*cases))
    assert len(markdown) < 65_536
    assert markdown.startswith("### Benchmarks: 500 slower, 500 same")
    assert markdown.count(" more.") == 2


def test_what_could_not_be_judged_comes_first_even_among_changes_only(capsys):
    comparison = comparison_of(*CASES.values(), case("suspect", 3.0, pairs=1))
    print_comparison(comparison, only_changed=True, sort="name")
    for text in capsys.readouterr().out, as_markdown(comparison):
        assert text.index("Could not judge 1 case") < text.index("suspect") < text.index("no GPU")


def test_thousands_of_unchanged_rows_become_a_count(capsys):
    print_comparison(comparison_of(CASES["slower"], *(case(f"case{at}", 1.0) for at in range(2000))))
    printed = capsys.readouterr().out
    assert "2,000 cases same, not listed" in printed and len(printed.splitlines()) < 12


def test_a_case_shows_the_threshold_that_applied_and_one_that_never_ran_no_ratio(capsys):
    loose = measured([1.3] * 10, "loose", threshold=0.4)
    comparison = comparison_of(loose, Measurement("unseen", basis="identical"))
    print_comparison(comparison)
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert {"its threshold is 40%", "same not run unseen"} <= set(lines)
    cases = json.loads(as_json(comparison))["cases"]
    assert [(each["threshold"], each["ratio"]) for each in cases] == [(0.4, pytest.approx(1.3)), (0.02, None)]


def test_the_suites_line_leads_the_summary_and_a_slower_group_is_a_regression(capsys):
    groups = [
        Group(WHOLE_SUITE, 9, Verdict.SAME, 1.01, 1.005, 1.015),
        Group("[b]\n", 3, Verdict.SLOWER, 1.03, 1.025, 1.035),
        Group("quiet", 6, Verdict.SAME, 1.0, 0.99, 1.01),
    ]
    comparison = comparison_of(CASES["inconclusive"], groups=groups)
    print_comparison(comparison)
    assert capsys.readouterr().out.split("\n\n")[-1].splitlines()[:3] == [
        "The whole suite: same, 1.010 (1.005–1.015), the geometric mean of 9 cases.",
        "[b]\\n: slower, 1.030 (1.025–1.035), the geometric mean of 3 cases.",
        "1 inconclusive.",
    ]
    assert "`[b]\\n`: slower, 1.030" in as_markdown(comparison) and comparison.exit_code == 1


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_joining_runs_that_are_no_shards_keeps_a_slower_group_of_any(tmp_path, capsys, order):
    for name, verdict in ("a", Verdict.SAME), ("b", Verdict.SLOWER):
        groups = [Group(WHOLE_SUITE, 9, verdict, 1.03)]
        (tmp_path / name).write_bytes(as_json(comparison_of(case(name, 1.0), groups=groups)))
    assert main(["report", *(str(tmp_path / name) for name in order)]) == 1
    assert "The whole suite: slower" in capsys.readouterr().out
