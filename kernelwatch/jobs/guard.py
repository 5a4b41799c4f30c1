"""Turns whatever ends a job into an exit status that cannot be taken for a verdict."""

import contextlib
import gc
import os
import sys
import traceback
from collections.abc import Callable

from ..errors import EXIT_USAGE, UsageError
from ..interruption import interruptible, signal_of
from ..terminal import say

# A job keeps most of what it makes, so collecting at Python's usual pace only slows it.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


def exit_status(job: Callable[[], int], on_error: int = EXIT_USAGE) -> int:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    for stream in sys.stdout, sys.stderr:
        if hasattr(stream, "reconfigure"):  # a name that the terminal cannot spell must not end the run
            stream.reconfigure(errors="backslashreplace")
    try:
        with interruptible():
            return job()
    except KeyboardInterrupt as interruption:
        say("Interrupted.")
        return 128 + signal_of(interruption)
    except (UsageError, OSError) as error:
        say(f"kernelwatch: {error}")
    except Exception:
        say(f"{traceback.format_exc()}kernelwatch: this is a fault of kernelwatch's own, and no verdict.")
    finally:
        _flush()
    return on_error


def _flush() -> None:
    """If the reader has gone, Python's own flush at the end would change the status to 120."""
    try:
        sys.stdout.flush()
    except OSError:
        with contextlib.suppress(OSError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
