"""Exports what real `asv run`s have stored."""

import json
import shutil
import statistics
from types import SimpleNamespace

import pytest

from kernelwatch.cli import main

from ..scratch_project import toy
from .test_formats import rows_of

SUITE = """
import collections
import toy

Work = collections.namedtuple("Work", "bytes_moved bytes_written flops items device")

class Spin:
    params = ["runs", "skips", "raises", "unchosen"]
    version = "1"
    setup_once = True
    rounds = 1
    repeat = 3
    number = 2
    warmup_time = 0

    def setup(self, kind):
        if kind == "skips":
            raise NotImplementedError("not here")

    def time_spin(self, kind):
        assert kind != "raises", "it broke"
        toy.spin()

    def work(self, kind):
        return Work(1000, 0, 0, 0, "cpu")

def track_size():
    return toy.SIZE

track_size.unit = "bytes"
"""


@pytest.fixture(scope="module")
def measured(make_scratch):
    """Two commits measured on `one`, the first also on `two`, and a third that has no results."""
    project = make_scratch(suite=SUITE)
    second = project.commit("Grow", {"toy.py": toy(size=200)})
    environ = {"KERNELWATCH_PAIR_BUDGET": "0"}
    project.asv("run", "-m", "one", "-b", "runs|skips|raises|track", "ALL", expect=2, env=environ)
    project.asv("run", "-m", "two", "-b", "track", "HEAD~1^!", env=environ)
    project.commit()
    return SimpleNamespace(root=project.root, first=project.first, second=second)


@pytest.fixture
def export(measured, tmp_path, monkeypatch, capsys):
    """Runs the command on a copy of the project, without the plugin, which would patch this process's asv."""
    monkeypatch.chdir(shutil.copytree(measured.root, tmp_path / "project"))
    conf = tmp_path / "project" / "asv.conf.json"
    conf.write_text(json.dumps(json.loads(conf.read_text()) | {"plugins": []}))

    def export(*arguments, expect=0):
        assert main(["export", "-o", str(tmp_path / "out"), *arguments]) == expect
        return capsys.readouterr().err if expect else (tmp_path / "out").read_bytes()

    return export


def test_stored_results(measured, export, tmp_path):
    """One test, since each process that runs any of these has to measure the project first."""
    timed, skipped, failed, tracked = rows_of(export())
    assert {row["commit"] for row in (timed, tracked)} == {measured.second}
    assert (timed["case"], timed["machine"], timed["unit"]) == (
        "suite.Spin.time_spin('runs')",
        "one",
        "seconds",
    )
    assert timed["value"] >= 0.001 and timed["bytes_per_second"] == pytest.approx(1000 / timed["value"])
    assert (skipped["status"], skipped["reason"]) == ("skipped", "not here")
    assert failed["status"] == "failed" and "it broke" in failed["reason"]
    assert (tracked["value"], tracked["unit"]) == (200, "bytes")

    rows = json.loads(export("-f", "google-benchmark", "-b", "runs"))["benchmarks"]
    samples = [row for row in rows if row["run_type"] == "iteration"]
    assert [row["iterations"] for row in samples] == [2, 2, 2]
    assert statistics.median(row["real_time"] for row in samples) == pytest.approx(
        timed["value"] * 1e9, rel=1e-3
    )

    def sizes(*arguments):
        return [(row["machine"], row["value"]) for row in rows_of(export("-b", "track", *arguments))]

    assert sizes("HEAD~2..", measured.first, "HEAD~1") == [("one", 200), ("one", 100), ("two", 100)]
    assert sorted(sizes("--all")) == [("one", 100), ("one", 200), ("two", 100)]
    assert sizes("-m", "two", "-E", timed["environment"]) == [("two", 100)]

    for arguments, message in [
        (["HEAD"], "HEAD has no stored results"),
        (["nonesuch"], "there is no commit 'nonesuch'"),
        (["-m", "three"], "there are some from: one, two"),
        (["-E", "other"], "no results of the environment 'other'"),
        (["--all", "-f", "google-benchmark"], "holds one commit"),
        (["HEAD~2", "-f", "benchmark-entries"], "choose with --machine from: one, two"),
        (["-o", "results/one/export.json"], "could be taken for a result"),
    ]:
        assert message in export(*arguments, expect=2)

    results = tmp_path / "project" / "results"
    benchmarks = json.loads((results / "benchmarks.json").read_text())
    benchmarks["suite.Spin.time_spin"]["version"] = "2"
    (results / "benchmarks.json").write_text(json.dumps(benchmarks))
    (outdated,) = rows_of(export("-b", "runs"))
    assert (outdated["version"], outdated["value"], outdated["bytes_per_second"]) == ("1", timed["value"], "")

    (path,) = (results / "one").glob(f"{measured.second[:8]}-*.json")
    path.write_text(path.read_text()[:50])
    assert path.name in export(expect=2)
