"""Shows how far a paired run has come: a bar on a terminal, a line now and then in a log."""

import contextlib
import math
from collections.abc import Callable, Iterator

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.table import Column

from ..terminal import printable
from .paired_run import Status

LOG_EVERY_SECONDS = 20


@contextlib.contextmanager
def showing_progress(title: str) -> Iterator[Callable[[Status], None]]:
    console = Console(stderr=True)
    # Redrawn only between pairs: a refreshing thread would compete with the benchmark for a core.
    bar = Progress(
        TextColumn(title, markup=False),
        BarColumn(bar_width=20),
        TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1)),
        console=console,
        auto_refresh=False,
        transient=True,
        expand=True,
    )
    task = bar.add_task("")
    last_logged = -math.inf

    def report(status: Status) -> None:
        nonlocal last_logged
        minutes, seconds = divmod(math.ceil(status.seconds_left), 60)
        text = f"{status.settled} of {status.cases} cases settled, about {minutes}:{seconds:02} left"
        if console.is_terminal:
            bar.update(
                task,
                description=f"{text}  {printable(status.case)}",
                completed=status.seconds_spent,
                total=status.seconds_spent + status.seconds_left,
                refresh=True,
            )
        elif status.seconds_spent >= last_logged + LOG_EVERY_SECONDS:
            last_logged = status.seconds_spent
            console.out(f"{title}: {text}", highlight=False)

    with bar if console.is_terminal else contextlib.nullcontext():
        yield report
