import json
import os
import statistics
import subprocess

import pytest

from kernelwatch import cli
from kernelwatch.jobs import bench as job
from kernelwatch.limits import Limits
from kernelwatch.measure.probes import host as probes
from kernelwatch.store.bench import load_bench_runs

SUITE = """
import collections, os, pathlib, time
Work = collections.namedtuple("Work", "bytes_moved")
LOG = pathlib.Path(__file__).with_name("calls.log")

def contender(name):
    def call():
        with LOG.open("a") as log:
            print(name, os.getpid(), os.environ["OMP_NUM_THREADS"], file=log)
        time.sleep(0.03)
    return call

def absent(kind):
    import a_library_that_is_not_installed

def broken(kind):
    raise AssertionError("the peer's answer is wrong")

class Op:
    params = ["[red]good", "wrong", "absent", "idle"]
    setup_once = True
    peers = {"time_op": {"rival": lambda kind: contender("rival"), "absent": absent, "broken": broken}}

    def setup(self, kind):
        if kind == "absent":
            raise NotImplementedError("no such device")

    def time_op(self, kind):
        contender("ours")()

    def check_answer(self, kind):
        assert kind != "wrong", "2 + 2 gave 5"

    def work(self, kind):
        return Work(10**10 if kind == "idle" else 10**6)
"""
SLOW_MACHINE = Limits(1e9, [1], [1e9], [1e9], [1e9])


@pytest.fixture
def bench(tmp_path, monkeypatch):
    (tmp_path / "suite").mkdir()
    (tmp_path / "suite" / "__init__.py").write_text(SUITE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(job, "measure_host_limits", lambda threads: SLOW_MACHINE)
    return lambda *arguments: cli.main(["bench", "--suite", "suite", "--seconds", "0", *arguments])


def test_each_kind_of_outcome_is_reported(bench, tmp_path, capsys):
    assert bench("--json", "run.json") == 3
    good, wrong, absent, idle = json.loads((tmp_path / "run.json").read_text())["cases"]
    assert (good["status"], good["peers"]) == ("ok", {})
    assert good["value"] == statistics.median(good["samples"])
    assert (wrong["status"], wrong["value"]) == ("failed", None)
    assert (absent["status"], idle["status"], idle["value"]) == ("skipped", "failed", None)
    printed = capsys.readouterr().out
    for text in ("[red]good", "GB/s", "of limit", "2 + 2 gave 5", "no such device", "did no work"):
        assert text in printed


def test_peers_take_turns_in_their_own_processes_on_the_same_threads(bench, tmp_path, capsys):
    assert bench("-b", "good", "--peers", "--threads", "1") == 0
    calls = [line.split() for line in (tmp_path / "suite" / "calls.log").read_text().splitlines()]
    assert "".join(name[0] for name, *_ in calls).count("or") >= 3
    assert len({pid for _, pid, _ in calls}) == len({(name, pid) for name, pid, _ in calls}) >= 6
    assert {threads for *_, threads in calls} == {"1"}
    printed = capsys.readouterr().out
    assert "The peer absent is left out" in printed
    assert "the peer's answer is wrong" in printed


def test_a_stored_run_names_its_commit_and_gives_peers_an_interval(bench, tmp_path):
    (tmp_path / "asv.conf.json").write_text('{"version": 1, "repo": ".", "project": "toy"}')
    git = "git init -q && git -c user.name=T -c user.email=t@example.invalid commit -q --allow-empty -m x"
    commit = subprocess.check_output(f"{git} && git rev-parse HEAD", shell=True, text=True).strip()
    bench("-b", "good", "--peers", "--store", "--machine", "box")
    (stored,) = load_bench_runs(tmp_path / "results", "box")
    rival = stored.cases[0].peers["rival"]
    assert (stored.commit, stored.limits) == (commit, {"cpu": SLOW_MACHINE})
    assert rival.low < rival.ratio < rival.high


def test_a_pipe_is_written_to_and_not_replaced(bench, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with subprocess.Popen(["cat", pipe], stdout=subprocess.PIPE) as reader:
        bench("-b", "absent", "--json", "pipe")
        assert json.load(reader.stdout)["format"] == 1
    assert pipe.is_fifo()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-b", "nothing"], "no case matches nothing"),
        (["-b", "("], "not a regular expression"),
        (["--threads", "0"], "--threads is 0"),
        (["--seconds", "nan"], "--seconds is nan"),
        (["--suite", "absent"], "does not exist"),
        (["--store"], "asv.conf"),
    ],
)
def test_bad_usage_is_named(bench, capsys, arguments, message):
    assert bench(*arguments) == 2
    assert message in capsys.readouterr().err


def test_the_probes_give_a_rate_for_every_size(monkeypatch):
    monkeypatch.setattr(probes, "_SIZES_PAST_L1", [1 << 20])
    monkeypatch.setattr(probes, "_BYTES_IN_A_TRIAL", 1 << 20)
    limits = probes.measure_host_limits(min(2, os.cpu_count()))
    assert len(limits.sizes) == len(limits.read) == len(limits.write) == len(limits.copy) == 2
    assert min(limits.flops, *limits.read, *limits.write, *limits.copy) > 0
