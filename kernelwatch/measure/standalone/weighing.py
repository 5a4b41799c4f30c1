"""Sees how far one call raises this process's memory, whoever allocates it, and in which functions."""

from __future__ import annotations

import contextlib
import resource
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import CodeType, FrameType
from typing import Any

from . import system
from .channel import as_text

_BARE_BYTES = system.memory_sizes().get("VmHWM", 0)  # before the suite is imported
_trim = None
with contextlib.suppress(ImportError, AttributeError):  # only glibc has it
    import ctypes

    _trim = ctypes.CDLL(None).malloc_trim


class Weighing:
    """Of the first call. `unseen` hides its own doings from a watch."""

    def __init__(self, unseen: Callable[[], AbstractContextManager], traces: bool) -> None:
        self.bytes: int | None = None
        self._unseen, self._traces = unseen, traces
        self._rises: dict[tuple[CodeType, ...], int] = {}
        self._faults = self._highest = 0

    def around(self, is_calling: bool) -> None:
        if self.bytes is not None:
            return
        if is_calling:
            with self._unseen():
                if _trim:
                    _trim(0)  # or the call could fill, unseen, what its set-up has freed
                system.restart_peak_memory()
                self._before = system.memory_sizes()
            self._children = system.peak_of_children()
            if self._traces:
                sys.setprofile(self._note_rise)
        else:
            if self._traces:
                sys.setprofile(None)
            with self._unseen():
                children = system.peak_of_children()
                # A child's peak is counted from this process's size, which its own may never reach.
                inherited = max(0, system.memory_sizes()["VmHWM"] - _BARE_BYTES)
                self.bytes = self._growth() + max(0, children - inherited) * (children > self._children)

    def recording(self, turns: int) -> dict[str, Any]:
        """`profiles.recording` describes the fields."""
        codes = {id(code): code for stack in self._rises for code in stack}
        return {
            "stacks": [([], list(map(id, stack))) for stack in self._rises],
            "rises": list(self._rises.values()),
            "codes": [
                (
                    at,
                    as_text(getattr(code, "co_qualname", code.co_name)),
                    as_text(code.co_filename),
                    code.co_firstlineno,
                )
                for at, code in codes.items()
            ],
            "import_path": system.import_path(),
        }

    def _growth(self) -> int:
        """Without the pages of libraries, which a forked process has yet to touch."""
        grown = {name: size - self._before[name] for name, size in system.memory_sizes().items()}
        return max(0, grown["RssAnon"], grown["VmHWM"] - grown["RssFile"])

    def _note_rise(self, frame: FrameType, event: str, argument: object) -> None:
        """Counting page faults is far cheaper than reading the peak, which cannot rise without one."""
        faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        if faults == self._faults:
            return
        self._faults, rise = faults, self._growth() - self._highest
        if rise > 0:
            running, stack = frame.f_back if event == "call" else frame, []
            while running:
                stack.append(running.f_code)
                running = running.f_back
            self._rises[tuple(stack)] = self._rises.get(tuple(stack), 0) + rise
            self._highest += rise
