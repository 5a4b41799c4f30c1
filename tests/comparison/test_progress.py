from kernelwatch.measure.schedule.loop import Status
from kernelwatch.measure.schedule.state import CaseState
from kernelwatch.measure.schedule.verdicts import Verdicts
from kernelwatch.model import Benchmark, Case, Measurement, Problem
from kernelwatch.report.progress import MOST_ANNOUNCED, showing_progress

from ..verdict.made_up import measured


def announced(capsys):
    return [line for line in capsys.readouterr().err.splitlines() if line.startswith("Slower")]


def test_a_long_run_names_each_regression_once_while_it_goes_on(capsys):
    finished = [
        CaseState(measured([ratio] * 8, name), {}) for name, ratio in [("a", 1), ("b\n", 1.5), ("c", 0.5)]
    ]
    with showing_progress("Title", lambda state: Verdicts(0.02, is_patient=False).judge(state, 3)) as report:
        report(Status(3, 3, 99, 5, None, finished))
        assert announced(capsys) == []
        for seconds in 30, 31:
            report(Status(3, 3, 99, seconds, None, finished))
        assert announced(capsys) == ["Slower, 1.500×: b\\n"]
        report(Status(50, 50, 99, 60, None, finished + [finished[1]] * 47))
        assert len(announced(capsys)) == MOST_ANNOUNCED - 1


def test_each_reason_for_a_failure_is_shown_once_and_at_once(capsys):
    def failed(name, reason):
        case = Case(name, Benchmark(name), ())
        return CaseState(Measurement(name, problems={"head": Problem("failed", reason)}), {"head": case})

    with showing_progress("Title") as report:
        report(Status(2, 2, 9, 1, None, [failed("a", "no data"), failed("b", "no data")]))
        assert capsys.readouterr().err == "Failed: a: no data\n"
        report(
            Status(3, 3, 9, 5, None, [failed("a", "no data"), failed("b", "no data"), failed("c", "no disk")])
        )
    assert (
        capsys.readouterr().err == "Failed: c: no disk\nTitle: 0 of 9 cases settled, 3 failed, 3 looked at\n"
    )
