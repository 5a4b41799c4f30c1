import json
import math
from dataclasses import replace

import pytest

from kernelwatch.model import BASE, HEAD, Machine, Measurement, Problem
from kernelwatch.store import pairs, runs
from kernelwatch.store.bench import load_bench_runs
from kernelwatch.store.pairs import load_pairs, load_summaries, save_pairs
from kernelwatch.store.records import Destination, RecordedBuild, leave_out, machine_names, read_records
from kernelwatch.store.removal import remove_records
from kernelwatch.store.runs import save_run
from kernelwatch.verdict import Evidence, judge_all
from kernelwatch.verdict.intervals import combine
from tests.scratch_project import REPOSITORY
from tests.verdict.made_up import measured

OLD = RecordedBuild("a" * 40, {"numpy": "2", "toy": "1"}, "old setting")
NEW = RecordedBuild("b" * 40, {"numpy": "2", "toy": "2"}, "new setting")


@pytest.fixture
def destination(tmp_path):
    return Destination(tmp_path, Machine("box", {"machine": "box", "cpu": "Chip"}), "env")


def case(name, ratio=2.0, **fields):
    return measured([ratio] * 6, name, **fields)


def save(destination, *measurements):
    return save_pairs(
        destination, OLD, NEW, list(zip(measurements, judge_all(measurements), strict=True)), {}
    )


def stored(destination, base=OLD, head=NEW):
    return list(load_pairs(destination, base, head).measurements.values())


def test_a_record_that_cannot_be_read_is_named_and_left_as_it_is(destination, capsys):
    path = save(destination, case("one"))
    whole = path.read_text()
    conflicted = f"<<<<<<< HEAD\n{whole}=======\n{whole}>>>>>>> other\n"
    later, other = whole.replace('"format":2', '"format":3'), whole.replace('"threads"', '"strands"')
    for text in [conflicted, later, other, "[]", *(whole[:length] for length in range(0, len(whole) - 1, 7))]:
        path.write_text(text)
        leave_out.cache_clear()
        assert stored(destination) == []
        assert str(path) in capsys.readouterr().err
        assert (list(path.parent.iterdir()), path.read_text()) == ([path], text)


def test_a_later_measurement_replaces_only_its_own_case(destination):
    save(destination, case("one"), case("two"))
    save(destination, case("two", 3.0))
    assert stored(destination) == [case("one"), case("two", 3.0)]


def test_a_pair_serves_in_either_direction(destination):
    skip = Problem("skipped", "not yet")
    save(destination, case("one"), Measurement("lacking", "1", problems={BASE: skip}))
    one, lacking = stored(destination, NEW, OLD)
    assert judge_all([one])[0].ratio == pytest.approx(0.5)
    assert lacking.problems == {HEAD: skip}


def test_pairs_of_another_machine_environment_or_setting_are_not_reused(destination):
    save(destination, case("one"))
    assert stored(replace(destination, environment="other")) == []
    assert stored(replace(destination, machine=Machine("other", {}))) == []
    assert stored(destination, head=NEW._replace(setting="other")) == []


def test_summaries_hold_verdicts_and_keep_to_the_usual_threads(destination, monkeypatch):
    path = save(destination, case("one"))
    save(destination, case("two", 1.0, base=1_234_567_991, unit="bytes"))
    monkeypatch.setenv("TOY_NUM_THREADS", "1")
    save(destination, case("three"))
    found = load_summaries(destination.results_dir, "box", "env")
    assert [(pair.names, pair.verdicts, *pair.numbers[[0, 3], 0]) for pair in found] == [
        (("one",), ["slower"], 2.0, 2.0),
        (("two",), ["same"], 1.0, 1_234_567_991),
    ]
    summary = json.loads(path.read_text().splitlines()[0])
    assert (summary["libraries"], summary["base_libraries"]) == (NEW.libraries, {"toy": "1"})


def test_removal_takes_only_what_the_patterns_name(destination):
    save(destination, case("a.time_one(1)"), case("a.time_two"))
    save_run(
        destination,
        NEW,
        {"a.time_one(1)": [1.0], "a.time_two": [2.0], "a.time_one(2)": Problem("failed", "")},
    )
    assert remove_records(destination.results_dir, {"machine": "other"}) == 0
    assert remove_records(destination.results_dir, {"benchmark": "*one", "cpu": "Ch*", "numpy": "2"}) == 2
    assert stored(destination) == [case("a.time_two")]
    assert list(map(runs.outcomes_in, runs.run_records(destination.results_dir, "box", "env"))) == [
        {"a.time_two": [2.0]}
    ]
    assert remove_records(destination.results_dir, {"commit_hash": "aaaa"}) == 1
    assert stored(destination) == []


def test_every_stored_record_opens_whole_and_format_1_keeps_its_ratios(capsys):
    results, opened, ratios = REPOSITORY / "results", 0, []
    for machine in machine_names(results):
        opened += len(load_bench_runs(results, machine))
        for record in read_records(results, machine, runs.KIND, runs.RunRecord):
            assert runs.outcomes_in(record).keys() == {*record.summary.measured, *record.summary.problems}
            opened += 1
        for record in read_records(results, machine, pairs.KIND, pairs.PairRecord):
            measurements, columns = pairs.measurements_in(record), record.summary.cases
            assert tuple(each.name for each in measurements) == columns.name
            opened += 1
            for each, ratio in zip(measurements, columns.ratio, strict=True):
                changes = Evidence.of(each).changes
                if record.summary.format == 1 and ratio and len(changes) < 5:  # none is trimmed
                    ratios.append((math.exp(combine(changes, 0.01).change), ratio))
    assert opened == len(list(results.glob("*/*/*.jsonl"))) and not capsys.readouterr().err
    assert len(ratios) > 50 and all(now == pytest.approx(then, rel=1e-4) for now, then in ratios)
