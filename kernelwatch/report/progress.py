"""Shows how far a run has come: a bar on a terminal, and a plain line now and then in a log."""

import contextlib
import math
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column

from ..formatting import counted
from ..measure.schedule.loop import Status
from ..measure.schedule.state import CaseState
from ..terminal import printable, say
from ..verdict import Judgement, Verdict

FIRST_LINE_SECONDS, LINE_EVERY_SECONDS = 3, 20
MOST_ANNOUNCED = 10


class _Announcer:
    """Names regressions as they are confirmed, once the run has gone on for long enough to be waited for."""

    def __init__(self, judge: Callable[[CaseState], Judgement]) -> None:
        self._judge, self._seen, self._announced = judge, 0, 0

    def __call__(self, status: Status) -> None:
        if status.seconds_spent < LINE_EVERY_SECONDS or status.settled == status.cases:
            return
        while self._seen < len(status.finished) and self._announced < MOST_ANNOUNCED:
            found = self._judge(status.finished[self._seen])
            self._seen += 1
            if found.verdict is Verdict.SLOWER:
                say(f"Slower{f', {found.ratio:.3f}×' if found.ratio else ''}: {printable(found.name)}")
                self._announced += 1


class _FailureLog:
    """Shows each reason once, as soon as a case has failed for it."""

    def __init__(self) -> None:
        self.count, self._seen, self._reasons = 0, 0, set[str]()

    def __call__(self, status: Status) -> None:
        for state in (each for each in status.finished[self._seen :] if each.failure):
            self.count += 1
            if state.failure not in self._reasons and len(self._reasons) < MOST_ANNOUNCED:
                self._reasons.add(state.failure)
                say(printable(f"Failed: {state.name}: {state.failure}"))
        self._seen = len(status.finished)


@contextlib.contextmanager
def showing_progress(
    title: str, judge: Callable[[CaseState], Judgement] | None = None
) -> Iterator[Callable[[Status], None]]:
    console = Console(stderr=True)
    bar = Progress(
        TextColumn(printable(title), markup=False),
        BarColumn(bar_width=20),
        TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)),
        console=console,
        auto_refresh=False,  # a refreshing thread would compete with the benchmark for a core
        transient=True,
        expand=True,
    )
    task, next_line = bar.add_task(""), float(FIRST_LINE_SECONDS)
    announce, failures = _Announcer(judge) if judge else None, _FailureLog()

    def report(status: Status) -> None:
        nonlocal next_line
        failures(status)
        text = _text(status, failures.count)
        if announce:
            announce(status)
        if console.is_terminal:
            total = status.seconds_left and status.seconds_spent + status.seconds_left
            bar.update(task, description=text, completed=status.seconds_spent, total=total, refresh=True)
        elif status.seconds_spent >= next_line:
            next_line = status.seconds_spent + LINE_EVERY_SECONDS
            say(f"{title}: {text}")

    with bar if console.is_terminal else contextlib.nullcontext():
        yield report


def _text(status: Status, failed: int) -> str:
    parts = [f"{status.settled - failed:,} of {counted(status.cases, 'case')} settled"]
    if failed:
        parts.append(f"{failed:,} failed")
    if status.looked_at < status.cases:
        parts.append(f"{status.looked_at:,} looked at")
    if status.seconds_left is not None:
        parts.append("about {}:{:02} left".format(*divmod(math.ceil(status.seconds_left), 60)))
    return ", ".join(parts)
