"""Outlives the tool to clean up after it: `python guard.py FOLDER`, fed a line of +GROUP or -GROUP at a time.

A suspended worker cannot notice that the tool has died, and SIGKILL leaves the tool no time to end it.
"""

import contextlib
import os
import shutil
import signal
import sys

if __name__ == "__main__":
    groups = set()
    for line in sys.stdin:
        if line.startswith("+"):
            groups.add(int(line[1:]))
        else:
            groups.discard(int(line[1:]))
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    shutil.rmtree(sys.argv[1], ignore_errors=True)
