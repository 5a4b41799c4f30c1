"""Measures any asv or pytest-benchmark project, and judges whether a change made it slower, and why."""

import os

if os.name != "posix":
    raise ImportError("kernelwatch runs on Linux and macOS. On Windows, use it inside WSL.")
