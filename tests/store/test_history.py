import json
import math

import pytest

from kernelwatch.errors import UsageError
from kernelwatch.jobs.stored import compare_in
from kernelwatch.model import Benchmark, Problem
from kernelwatch.store.history import History
from kernelwatch.store.ledger import NO_REASON, SUITE_EDITED
from kernelwatch.store.records import Destination, RecordedBuild
from kernelwatch.store.runs import save_run

from ..plugin.helpers import contents
from ..site.synthetic import ENVIRONMENT, MadeUp, benchmark

TIME, RATE = "suite.time_it", "suite.track_rate"
CRASH = Problem("failed", "ImportError: no luck")


@pytest.fixture
def made_up(tmp_path):
    return MadeUp(tmp_path, [benchmark(TIME), benchmark(RATE, unit="Hz")], list("ABCD"))


def relist(made_up, *benchmarks):
    listing = {each["name"]: each for each in benchmarks}
    (made_up.results / "benchmarks.json").write_text(json.dumps({**listing, "version": 2}))


def compared(made_up, base, head, threshold=0.02, threshold_for=lambda case: None):
    history = History(made_up.results, threshold_for)
    (ledger,) = history.ledgers("desk")
    found = compare_in(history, ledger, made_up.hashes[base], made_up.hashes[head], threshold)
    return found and {each.name: each for each in found.judgements}


def test_values_are_matched_by_their_parameters_and_not_by_position(tmp_path):
    made_up = MadeUp(tmp_path, [benchmark(TIME, n=[1, 2, 3, 4])], ["A"])
    made_up.add_result(0, {f"{TIME}(1)": 1.0, f"{TIME}(2)": 2.0, f"{TIME}(3)": None, f"{TIME}(4)": math.inf})
    relist(made_up, benchmark(TIME, n=[4, 5, 3, 2]))
    (ledger,) = History(made_up.results).ledgers("desk")
    assert ledger.measured[0].tolist() == pytest.approx([math.nan] * 3 + [2], nan_ok=True)
    assert ledger.problems == [{0: NO_REASON, 2: NO_REASON}]


@pytest.mark.parametrize(
    "damage", ['{"version": 2, "commit', "[]", '{"version": 1}', '{"version": 2, "a": 1}', "\udcff"]
)
def test_a_damaged_file_is_named_and_left_as_it_is(made_up, capsys, damage):
    for position in 0, 1:
        made_up.add_result(position, {TIME: 1.0})
    (path,) = made_up.results.glob(f"desk/{made_up.short(0)}-*.json")
    path.write_text(damage, errors="surrogateescape")
    before = contents(made_up.results)
    assert History(made_up.results).ledgers("desk")[0].commits == [made_up.hashes[1]]
    assert path.name in capsys.readouterr().err
    assert contents(made_up.results) == before
    path.replace(made_up.results / "benchmarks.json")
    with pytest.raises(UsageError, match="just-discover"):
        History(made_up.results).ledgers("desk")


def test_a_pair_gives_each_commit_its_own_reason(made_up):
    for position in range(3):
        made_up.add_result(position, {TIME: 1.0 if position == 1 else None})
    made_up.add_pair(0, 1, {TIME: (CRASH, 1.0)})
    made_up.add_pair(1, 2, {TIME: (1.0, Problem("failed", "wrong answer"))})
    (ledger,) = History(made_up.results).ledgers("desk")
    assert ledger.problems == [{0: CRASH}, {}, {0: Problem("failed", "wrong answer")}]


def test_a_later_run_takes_the_place_of_a_reason(made_up):
    lacking = Problem("skipped", "no GPU")
    made_up.add_result(0, {TIME: CRASH, RATE: CRASH})
    made_up.add_result(0, {TIME: 1.0, RATE: lacking})
    assert History(made_up.results).ledgers("desk")[0].problems == [{1: lacking}]


def test_the_later_record_counts_whichever_way_round_it_is(made_up):
    made_up.add_pair(0, 1, {TIME: (1.0, 2.0), RATE: (5.0, 5.0)})
    made_up.add_pair(1, 0, {TIME: (3.0, 1.0)}, is_edited=True)
    found = compared(made_up, 0, 1)
    assert (found[TIME].verdict, found[TIME].ratio) == ("slower", pytest.approx(3, 0.01))
    assert (found[TIME].pairs, found[TIME].reason, found[RATE].reason) == (12, SUITE_EDITED, "")


def test_commits_without_a_pair_are_judged_by_the_series(made_up):
    made_up.add_pair(0, 1, {TIME: (1.0, 1.16)})
    made_up.add_pair(1, 2, {TIME: (0.5, 0.5)})  # on a day when the machine was twice as fast
    made_up.add_result(3, {TIME: 1.0})
    found = compared(made_up, 0, 2)[TIME]
    assert found.verdict == "slower" and 1.15 < found.low < 1.16 < found.high < 1.17
    assert compared(made_up, 2, 0)[TIME].verdict == "faster"
    assert compared(made_up, 0, 3) is None


@pytest.mark.parametrize("head", [1, 2])
def test_verdicts_follow_todays_thresholds_and_directions(made_up, head):
    made_up.add_pair(0, 1, {TIME: (1.0, 1.1), RATE: (100.0, 50.0)})
    made_up.add_pair(1, 2, {TIME: (1.1, 1.1), RATE: (50.0, 50.0)})

    def verdicts(**options):
        found = compared(made_up, 0, head, **options)
        return found[TIME].verdict, found[RATE].verdict

    assert verdicts() == ("slower", "faster")
    assert verdicts(threshold=0.2) == verdicts(threshold_for=lambda case: 0.2) == ("same", "faster")
    rate = benchmark(RATE, unit="Hz", settings={"higher_is_better": True})
    relist(made_up, benchmark(TIME, settings={"threshold": 0.15}), rate)
    assert verdicts() == verdicts(threshold=0.01) == ("same", "slower")


@pytest.mark.parametrize(
    ("unit", "names", "is_kept"),
    [
        ("Hz", ["a", "b"], True),
        ("Hz", ["a", "c"], True),
        ("kHz", ["a", "b"], False),
        ("Hz", ["b", "a"], False),
    ],
)
def test_values_in_another_unit_or_under_swapped_names_are_left_out(tmp_path, unit, names, is_kept):
    made_up, case = MadeUp(tmp_path, [benchmark(RATE, "Hz", a=[1], b=[2])], ["A"]), f"{RATE}(1, 2)"
    made_up.add_result(0, {case: 5.0})
    destination = Destination(made_up.results, made_up.machine("desk"), ENVIRONMENT)
    then = Benchmark(RATE, unit=unit, param_names=names)
    save_run(destination, RecordedBuild(made_up.hashes[0], {}), {case: [5.0]}, benchmarks=[then])
    (ledger,) = History(made_up.results).ledgers("desk")
    assert (ledger.measured[0, 0] == 5, not ledger.problems[0]) == (is_kept, is_kept)
