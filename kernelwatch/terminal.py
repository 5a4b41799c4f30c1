"""Messages for the terminal, in which other people's text cannot steer it."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

_REPEAT_SECONDS = 30


def printable(text: str) -> str:
    """Spell out escape sequences, line breaks and other control characters."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def say(text: str) -> None:
    """A line of progress or a warning. A terminal that has gone must not end the run."""
    with contextlib.suppress(OSError):
        print("\n".join(map(printable, text.split("\n"))), file=sys.stderr, flush=True)


def tell(line: str) -> None:
    """A line of a command's result."""
    print(printable(line), flush=True)


@contextlib.contextmanager
def saying_while(text: str) -> Iterator[None]:
    """Says `text` now and again, so that a log is never silent for long."""
    done, start = threading.Event(), time.monotonic()

    def repeat() -> None:
        while not done.wait(_REPEAT_SECONDS):
            say(f"{text}: {time.monotonic() - start:.0f} s so far")

    say(text)
    threading.Thread(target=repeat, daemon=True).start()
    try:
        yield
    finally:
        done.set()
