from kernelwatch.measure.schedule.loop import Status
from kernelwatch.measure.schedule.state import CaseState
from kernelwatch.measure.schedule.verdicts import Verdicts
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
