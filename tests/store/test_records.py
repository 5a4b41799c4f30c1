import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from kernelwatch.project import Build, Machine
from kernelwatch.store.pairs import load_pairs, load_summaries, save_pairs
from kernelwatch.store.records import damaged_files, read_records, write_record
from kernelwatch.store.runs import load_problems, save_run
from kernelwatch.verdict import Measurement, Pair, Problem

MACHINE = Machine("box", {"machine": "box", "cpu": "Chip"})
OLD = Build("a" * 40, Path("python"), {}, {"numpy": "2", "toy": "1"})
NEW = Build("b" * 40, Path("python"), {}, {"numpy": "2", "toy": "2"})


@pytest.fixture
def project(tmp_path):
    return SimpleNamespace(results_dir=tmp_path, machine=MACHINE, env_name="env")


def measured(name, head=2.0):
    return Measurement(name, "1", pairs=[Pair([1.0, 1.0], [head, head])] * 6, finished=True)


def test_a_record_reads_back(tmp_path):
    for value in (1, 2):
        write_record(tmp_path, MACHINE, "kind", "label", {"value": value}, [value])
    records = read_records(tmp_path, "box", "kind")
    assert [(record.summary["value"], record.samples()) for record in records] == [(1, [1]), (2, [2])]
    assert (records[0].summary["format"], records[0].summary["machine"]["cpu"]) == (1, "Chip")


def test_a_non_finite_value_is_never_written(tmp_path):
    with pytest.raises(ValueError, match="JSON"):
        write_record(tmp_path, MACHINE, "kind", "label", {"value": float("inf")})
    assert list(tmp_path.iterdir()) == []


def test_a_record_cut_anywhere_or_conflicted_is_named_and_set_aside(tmp_path, caplog):
    path = write_record(tmp_path, MACHINE, "kind", "label", {}, [1, 2])
    whole = path.read_text()
    conflicted = f"<<<<<<< HEAD\n{whole}=======\n{whole}>>>>>>> other\n"
    for text in [conflicted, "[]", *(whole[:length] for length in range(len(whole) - 1))]:
        path.write_text(text)
        caplog.clear()
        assert read_records(tmp_path, "box", "kind") == []
        assert str(path) in caplog.text
        (kept,) = damaged_files(tmp_path)
        assert kept.read_text() == text
        kept.unlink()


def test_a_newer_format_is_named_and_left_alone(tmp_path, caplog):
    path = write_record(tmp_path, MACHINE, "kind", "label", {"format": 2})
    assert read_records(tmp_path, "box", "kind") == []
    assert "its format is 2" in caplog.text
    assert path.exists()


def test_a_later_measurement_replaces_only_its_own_case(project):
    save_pairs(project, OLD, NEW, [measured("one"), measured("two")])
    save_pairs(project, OLD, NEW, [measured("two", head=3.0), Measurement("one", "1")])
    assert load_pairs(project, OLD.commit, NEW.commit) == [measured("one"), measured("two", head=3.0)]


def test_a_pair_serves_in_either_direction(project):
    skipped = Measurement("lacking", "1", base_problem=Problem("skipped", "not yet"))
    save_pairs(project, OLD, NEW, [measured("one"), skipped])
    one, lacking = load_pairs(project, NEW.commit, OLD.commit)
    assert one.pairs[0] == Pair([2.0, 2.0], [1.0, 1.0])
    assert (lacking.base_problem, lacking.head_problem) == (None, skipped.base_problem)


def test_pairs_of_another_machine_environment_or_thread_count_are_not_reused(project, monkeypatch):
    save_pairs(project, OLD, NEW, [measured("one")])
    for change in {"env_name": "other"}, {"machine": Machine("other", {})}:
        assert load_pairs(SimpleNamespace(**vars(project) | change), OLD.commit, NEW.commit) == []
    monkeypatch.setenv("TOY_NUM_THREADS", "1")
    assert load_pairs(project, OLD.commit, NEW.commit) == []


def test_summaries_hold_verdicts_and_keep_to_the_usual_threads(project, monkeypatch):
    path = save_pairs(project, OLD, NEW, [measured("one")])
    save_pairs(project, OLD, NEW, [measured("two", head=1.0)])
    monkeypatch.setenv("TOY_NUM_THREADS", "1")
    save_pairs(project, OLD, NEW, [measured("three")])
    found = load_summaries(project.results_dir, "box", "env")
    assert [(pair.names, pair.verdicts, pair.numbers[0, 0]) for pair in found] == [
        (("one",), ["slower"], 2.0),
        (("two",), ["same"], 1.0),
    ]
    summary = json.loads(path.read_text().splitlines()[0])
    assert (summary["libraries"], summary["base_libraries"]) == (NEW.versions, {"toy": "1"})


def test_a_later_value_clears_a_problem(project):
    crashed, lacking = Problem("failed", "crashed"), Problem("skipped", "no GPU")
    save_run(project, "c" * 40, {}, {"one": crashed, "two": lacking})
    save_run(project, "c" * 40, {}, {"one": [1.0]})
    assert load_problems(project.results_dir, "box", "env") == {"c" * 40: {"two": lacking}}
