import os
import subprocess
import sys

import pytest
from msgspec import to_builtins

from kernelwatch.limits import Limits
from kernelwatch.measure.finding.discovery import discover
from kernelwatch.measure.finding.selection import Selection
from kernelwatch.measure.rounds.processes import Processes
from kernelwatch.model import Contender, Suite
from kernelwatch.store.bench import BenchRun, CaseResult, PeerResult
from scripts import gpu_check
from scripts.gpu_check import Step, run_steps
from scripts.gpu_report import Outcome, render, targets


def python(name, program, seconds=60, **options):
    return Step(name, [sys.executable, "-uc", program], seconds, **options)


def test_only_a_needed_step_stops_the_rest(tmp_path):
    steps = [
        python("hangs", "import time; time.sleep(600)", seconds=0.5),
        Step("absent", ["no-such-sanitizer"], 60),
        python("fine", "print('all well')"),
        python("broken", "raise SystemExit('no driver')", is_needed=True),
        python("later", "pass"),
    ]
    outcomes = run_steps(steps, 300, tmp_path)
    assert [outcome.status for outcome in outcomes] == [
        "out of time",
        "failed",
        "passed",
        "failed",
        "not run",
    ]
    report = render(outcomes, [])
    assert all(text in report for text in ("no-such-sanitizer is not on the PATH", "all well", "no driver"))


def test_the_total_time_bounds_every_step(tmp_path):
    outcomes = run_steps(
        [python("hangs", "import time; time.sleep(600)"), python("later", "")], 0.5, tmp_path
    )
    assert [outcome.status for outcome in outcomes] == ["out of time", "not run"]


def test_ctrl_c_ends_the_step_that_runs(tmp_path):
    step = "import os, time; time.sleep(1); os.kill(os.getppid(), 2); time.sleep(30); print('went on')"
    program = (
        "import pathlib, signal, sys; from scripts.gpu_check import *\n"
        "signal.signal(2, signal.default_int_handler)\n"
        "run_steps([Step('slow', [sys.executable, '-c', sys.argv[1]], 99)], 99, pathlib.Path(sys.argv[2]))"
    )
    command = [sys.executable, "-c", program, step, tmp_path]
    assert b"KeyboardInterrupt" in subprocess.run(command, cwd=gpu_check.ROOT, capture_output=True).stderr
    assert (tmp_path / "slow.log").read_text() == ""


@pytest.fixture(scope="module")
def chosen_cases():
    suite = Suite(gpu_check.ROOT / "benchmarks", gpu_check.ROOT)
    selection = Selection([pattern for patterns in gpu_check.BENCHMARKS.values() for pattern in patterns])
    with Processes() as processes:
        found = discover(
            processes, suite, Contender("", sys.executable, os.environ, path=suite.root), selection
        )
    return found.cases(selection).values()


def test_every_target_has_its_case_and_its_verdict(chosen_cases):
    results = [CaseResult(case.name, "", "seconds", case.work) for case in chosen_cases]
    run = BenchRun(
        date="",
        machine={},
        threads=1,
        versions={},
        limits={"gpu": Limits(6e13, [1], [3e12], [3e12], [3e12])},
        cases=results,
    )
    assert {case.work.device for case in chosen_cases} == {"gpu"}
    assert [target.measured for target in targets(to_builtins(run))] == [None] * (2 * 16 + 8 + 2 * 3 + 1 + 2)

    for result in results:
        result.value = 0.02 if "'basic'" in result.name else 1e-4
        result.peers = dict.fromkeys(["pytorch", "cudnn-fp32", "cudnn-tf32"], PeerResult(9e-5, 0.9))
    report = render([Outcome("benchmarks", "passed", 1, "")], [to_builtins(run)])
    assert "time_into_out('32x32x32x1024', 'cuda')` | bandwidth | 0.89 | 0.85 | met |" in report
    assert "('large', 'fused', 'cuda')` | cuDNN, TF32 off | 0.90 | 1 | missed |" in report
    assert "('large', 'cuda')` | cuDNN, TF32 on | 0.90 | 1 | missed |" in report
    assert "| basic | 200.00 | 10 | met |" in report
    assert "('dropping', 50)` | CuPy |  | 10 | not measured |" in report


def test_the_sanitizers_cases_cover_each_family():
    command = [*gpu_check._PYTEST, gpu_check._SMALL_CASES, "--collect-only"]
    listed = subprocess.run(command, cwd=gpu_check.ROOT, capture_output=True, text=True, check=True).stdout
    assert all(f"tests/cuda/test_{family}.py::" in listed for family in ("bias", "recurrent", "data"))
    assert "shim" not in listed


def test_checks_run_side_by_side_and_timings_alone(tmp_path):
    def meets(name, other):
        program = f"open({str(tmp_path / name)!r}, 'w')\nimport os, time\n"
        program += f"while not os.path.exists({str(tmp_path / other)!r}): time.sleep(0.01)"
        return python(name, program, is_a_check=True)

    outcomes = run_steps([meets("one", "two"), meets("two", "one")], 300, tmp_path)
    assert [outcome.status for outcome in outcomes] == ["passed", "passed"]
    alone = {step.name for step in gpu_check.plan(tmp_path) if not step.is_a_check}
    assert set(gpu_check.BENCHMARKS) <= alone


@pytest.mark.parametrize(
    ("asked", "run"),
    [
        (["racecheck", "lstm"], ["wheels", "build", "gpu", "racecheck", "lstm"]),
        (["build"], ["wheels", "build"]),
    ],
)
def test_only_runs_those_steps_and_what_they_need(tmp_path, asked, run):
    assert [step.name for step in gpu_check.only(asked, gpu_check.plan(tmp_path))] == run


@pytest.fixture
def check(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_check, "WORK", tmp_path / "work")

    def check(*arguments):
        monkeypatch.setattr(sys, "argv", ["gpu_check", "--wheels", str(tmp_path / "wheels"), *arguments])
        return gpu_check.main()

    return check


@pytest.mark.parametrize(("arguments", "message"), [((), "make gpu-wheels"), (("--only", "lsmt"), "'lstm'")])
def test_no_wheels_and_an_unknown_step_are_errors(check, capsys, arguments, message):
    with pytest.raises(SystemExit, match="2"):
        check(*arguments)
    assert message in capsys.readouterr().err


def test_a_missing_wheel_is_named_and_stops_the_rest(check, tmp_path, capsys):
    (tmp_path / "wheels").mkdir()
    (tmp_path / "wheels" / "other-1-py3-none-any.whl").touch()
    assert check() == 1
    assert f"No matching distribution found for {gpu_check.requirements()[0]}" in capsys.readouterr().out
    assert "| build | not run |" in (tmp_path / "work" / "report.md").read_text()


def test_the_packages_to_bring_are_the_projects_own():
    brought = set(map(gpu_check._package, gpu_check.requirements()))
    assert {*gpu_check._BROUGHT_TO_TEST, "asv", "msgspec"} <= brought
    assert not brought & {"numpy", "torch", "cupy-cuda12x"}
