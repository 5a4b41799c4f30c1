import csv
import io
import json
from datetime import UTC, datetime

import msgspec
import pytest

from kernels.summary.wire import fields
from kernelwatch.cli import main
from kernelwatch.export import benchmark_entries, spreadsheet
from kernelwatch.export.benchmark_entries import Entry, Metric
from kernelwatch.export.model import Run
from kernelwatch.model import Work
from kernelwatch.store.bench import BenchRun, CaseResult, PeerResult

from ..golden import golden_cases

GOLDEN = golden_cases("benchmark_entries")
WORK = Work(bytes_moved=8000, items=1000)
CASES = [
    CaseResult("a.time_x(1)", "1", "seconds", WORK, value=2e-6, samples=[1e-6, 2e-6, 6e-6], number=50),
    CaseResult("a.time_x(2)", "1", "seconds", None, status="failed", reason="wrong answer"),
    CaseResult("a.time_x(3)", "1", "seconds", None, status="skipped", reason="no GPU"),
    CaseResult("a.track_y", "2", "bytes", WORK, value=-5, samples=[-5]),
    CaseResult("b.time_z", "1", "seconds", None, value=0.5, peers={"numpy": PeerResult(1.5, 3.0)}),
]


@pytest.fixture
def bench_file(tmp_path):
    run = BenchRun(
        date="2030-01-02T03:04:05+00:00",
        machine={"machine": "box", "num_cpu": "4"},
        threads=2,
        versions={},
        limits={},
        cases=CASES,
    )
    path = tmp_path / "bench.json"
    path.write_bytes(msgspec.json.encode(run))
    return path


def export(bench_file, name, *options):
    output = bench_file.with_name(name)
    assert main(["export", "--from-bench", str(bench_file), "-o", str(output), *options]) == 0
    return output.read_bytes()


def rows_of(content):
    return list(csv.DictReader(io.StringIO(content.decode()), quoting=csv.QUOTE_NONNUMERIC))


@pytest.mark.parametrize("name", GOLDEN)
def test_entries_are_tensorflows_bytes(name):
    arguments, expected = json.loads(GOLDEN[name]["arguments"].item()), GOLDEN[name]["proto"].tobytes()
    arguments["name"] = f"Example.{arguments['name']}"
    arguments["metrics"] = [Metric(**metric) for metric in arguments.get("metrics", [])]
    ((_, entry),) = fields(expected)
    extras_in_tensorflows_order = [
        dict(fields(pair))[0x0A].decode() for k, pair in fields(entry) if k == 0x32
    ]
    arguments["extras"] = {key: arguments["extras"][key] for key in extras_in_tensorflows_order}
    assert benchmark_entries.serialize([Entry(**arguments)]) == expected


def test_benchmark_entries(bench_file):
    labels = {"machine": "box", "num_cpu": "4", "threads": "2"}
    timed = labels | {"version": "1", "unit": "seconds"}
    rates = [Metric("bytes_per_second", 8000 / 2e-6), Metric("items_per_second", 1000 / 2e-6)]
    peer = [Metric("numpy_value", 1.5), Metric("numpy_ratio", 3.0)]
    assert export(bench_file, "out.pb") == benchmark_entries.serialize(
        [
            Entry("a.time_x(1)", iters=150, wall_time=2e-6, throughput=4000, extras=timed, metrics=rates),
            Entry("a.time_x(2)", extras=timed | {"error": "wrong answer"}),
            Entry(
                "a.track_y", extras=labels | {"version": "2", "unit": "bytes"}, metrics=[Metric("value", -5)]
            ),
            Entry("b.time_z", iters=1, wall_time=0.5, extras=timed, metrics=peer),
        ]
    )


def test_google_benchmark(bench_file, capsys):
    document = json.loads(export(bench_file, "out.json"))
    assert "Left out 2 cases" in capsys.readouterr().err
    context = document["context"]
    assert (context["date"], context["host_name"], context["num_cpus"]) == (
        "2030-01-02T03:04:05+00:00",
        "box",
        4,
    )

    *samples, mean, median, stddev, cv, failed, single = document["benchmarks"]
    assert samples[1] == {
        "name": "a.time_x(1)/real_time",
        "family_index": 0,
        "per_family_instance_index": 0,
        "run_name": "a.time_x(1)/real_time",
        "run_type": "iteration",
        "repetitions": 3,
        "repetition_index": 1,
        "threads": 1,
        "iterations": 50,
        "real_time": pytest.approx(2000),
        "cpu_time": pytest.approx(2000),
        "time_unit": "ns",
        "bytes_per_second": pytest.approx(4e9),
        "items_per_second": pytest.approx(5e8),
    }
    spread = 1000 * 7**0.5
    times = [row["real_time"] for row in (*samples, mean, median, stddev, cv)]
    assert times == pytest.approx([1000, 2000, 6000, 3000, 2000, spread, spread / 3000])
    assert (cv["name"], cv["aggregate_unit"], cv["iterations"]) == (
        "a.time_x(1)/real_time_cv",
        "percentage",
        3,
    )
    assert "repetition_index" not in median and median["bytes_per_second"] == pytest.approx(4e9)
    assert (failed["error_message"], failed["per_family_instance_index"]) == ("wrong answer", 1)
    assert (single["family_index"], single["repetitions"], single["real_time"]) == (1, 1, 5e8)


def test_csv_has_every_case(bench_file):
    rows = rows_of(export(bench_file, "out.txt"))
    assert [(row["status"], row["reason"], row["value"], row["unit"]) for row in rows] == [
        ("ok", "", 2e-6, "seconds"),
        ("failed", "wrong answer", "", "seconds"),
        ("skipped", "no GPU", "", "seconds"),
        ("ok", "", -5, "bytes"),
        ("ok", "", 0.5, "seconds"),
    ]
    assert [row["bytes_per_second"] for row in rows] == [pytest.approx(4e9), "", "", "", ""]
    assert (rows[4]["numpy_value"], rows[4]["numpy_ratio"], rows[0]["numpy_ratio"]) == (1.5, 3, "")


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        *((text, f"'{text}") for text in ("=1+1", "+1", "-1+2", "@SUM(A1)", "  =1", "＝1")),
        ("\t=1", "\\t=1"),
        ("a\r\n=1\x1b[2J", "a\\r\\n=1\\x1b[2J"),
        ('é,"b";=1', 'é,"b";=1'),
    ],
)
def test_no_csv_cell_is_a_formula(text, cell):
    case = CaseResult(text, text, text, None, "ok", text, 1.0, peers={text: PeerResult(1, 1)})
    (row,) = rows_of(spreadsheet.encode([Run(datetime.now(UTC), {"machine": text}, [case], text, text)]))
    names = ("commit", "machine", "environment", "case", "version", "unit", "reason")
    assert {row[name] for name in names} == {cell}
    assert f"{cell}_value" in row


def test_filter_and_format_options(bench_file, capfdbinary):
    assert main(["export", "--from-bench", str(bench_file), "-b", r"\(1", "-b", "^b"]) == 0
    printed = capfdbinary.readouterr().out
    assert [row["case"] for row in rows_of(printed)] == ["a.time_x(1)", "b.time_z"]
    assert export(bench_file, "out.json", "-f", "csv", "-b", r"\(1|^b") == printed


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-b", "nothing"], "no case matches"),
        (["-b", "("], "not a regular expression"),
        (["-b", "track"], "holds only times"),
        (["HEAD"], "only one of"),
        (["-m", "box"], "for stored results"),
        (["-o", "bench.json"], "would overwrite the input"),
        (["--from-bench", "absent.json"], "cannot read absent.json"),
        (["--from-bench", "cut.json"], "cut.json was not written by"),
        (["--from-bench", "compare.json"], "missing required field `date`"),
        (["--from-bench", "newer.json"], "has format 99"),
    ],
)
def test_a_mistake_is_named_and_no_file_is_touched(bench_file, monkeypatch, capsys, options, message):
    monkeypatch.chdir(bench_file.parent)
    files = {"cut": '{"format": 1, "da', "compare": '{"format": 1}', "newer": '{"format": 99}', "out": "kept"}
    for name, text in files.items():
        bench_file.with_stem(name).write_text(text)
    before = {path: path.read_bytes() for path in bench_file.parent.iterdir()}
    assert main(["export", "--from-bench", "bench.json", "-o", "out.json", *options]) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in bench_file.parent.iterdir()} == before
