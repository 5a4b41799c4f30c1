"""Treats a request to terminate, or a lost terminal, as Ctrl-C: what was measured is kept."""

import contextlib
import signal
from collections.abc import Iterator


class Interrupted(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__()
        self.number = number


def signal_of(interruption: KeyboardInterrupt) -> int:
    return interruption.number if isinstance(interruption, Interrupted) else signal.SIGINT


@contextlib.contextmanager
def interruptible() -> Iterator[None]:
    """Only the first such signal counts: a dying terminal sends several, which would stop the storing."""
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) is signal.SIG_DFL]

    def interrupt(number: int, frame: object) -> None:
        for each in numbers:
            signal.signal(each, lambda number, frame: None)
        raise Interrupted(number)

    for number in numbers:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)
