"""Profiles a case's turns with the native sampler, and names the Python frames that it found."""

from __future__ import annotations

import ctypes
import gc
import random
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any

from . import system
from .channel import Refusal, as_text
from .timing import SampledCall, Timed

_HEADER_WORDS = 7
_KNOWN_FRAMES = 3
_FIRST_PLAIN_TURN, _PLAIN_SHARE = 5, 0.15
_WORD = ctypes.c_size_t


class Profiler:
    """One in a process. `period` is in nanoseconds."""

    def __init__(self, sampled: SampledCall, library: str, period: int) -> None:
        if not isinstance(sampled, Timed):
            raise Refusal("only the time of a call in this process can be profiled")
        self._sampled, self._library = sampled, ctypes.PyDLL(library)
        self._library.profiler_open.restype = ctypes.c_char_p
        self._library.profiler_log.restype = ctypes.POINTER(_WORD)
        self._library.profiler_log_words.restype = _WORD
        self._turn_starts: list[int] = []
        self._plain_turns: set[int] = set()
        self._chance = random.Random(period)  # the other side's draws are the same
        self._open(period)
        system.own_threads = 1
        flag = ctypes.c_int.in_dll(self._library, "profiler_is_recording")
        sampled.around = lambda is_timing: setattr(flag, "value", is_timing)

    def _open(self, period: int) -> None:
        """Plain calls lead to `_introduce`: one through native code would put a frame of its own between."""
        self._introduce(period)

    def _introduce(self, period: int) -> None:
        codes = (_WORD * _KNOWN_FRAMES)()
        for depth in range(_KNOWN_FRAMES):
            codes[depth] = id(sys._getframe(depth).f_code)
        python = ctypes.pythonapi
        obstacle = self._library.profiler_open(
            ctypes.c_int64(period),
            python.PyGILState_GetThisThreadState,
            python._PyEval_EvalFrameDefault,
            codes,
        )
        if obstacle:
            raise Refusal(f"it cannot be profiled: {obstacle.decode()}")

    def turn(self, number: int, count: int) -> dict[str, Any]:
        """Some go unprofiled, to show what profiling adds. A fixed pattern could hide a periodic cost."""
        index = len(self._turn_starts)
        self._turn_starts.append(self._library.profiler_log_words())
        if index >= _FIRST_PLAIN_TURN and self._chance.random() < _PLAIN_SHARE:
            self._plain_turns.add(index)
            return self._sampled.turn(number, count)
        self._library.profiler_start()
        try:
            return self._sampled.turn(number, count)
        finally:
            self._library.profiler_stop()

    def recording(self, turns: int) -> dict[str, Any]:
        """Of the last `turns`, which leaves out the warm-up. `profiles.recording` describes the fields."""
        first = len(self._turn_starts) - turns
        words = self._library.profiler_log()[self._turn_starts[first] : self._library.profiler_log_words()]
        stacks: dict[tuple[tuple[int, ...], tuple[int, ...]], int] = {}
        samples, at = [], 0
        while at < len(words) and words[at]:
            size, *fields, native_frames = words[at : at + _HEADER_WORDS]
            frames = tuple(words[at + _HEADER_WORDS : at + size])
            stack = frames[:native_frames], frames[native_frames:]
            samples.append([*fields, stacks.setdefault(stack, len(stacks))])
            at += size
        seen = {code for _, codes in stacks for code in codes}
        loop = ctypes.cast(ctypes.pythonapi._PyEval_EvalFrameDefault, ctypes.c_void_p)
        return {
            "samples": samples,
            "plain_turns": [index - first for index in self._plain_turns if index >= first],
            "stacks": list(stacks),
            "codes": list(_named(seen)),
            "maps": as_text(system.read("maps")),
            "interpreter": loop.value,
            "import_path": system.import_path(),
        }


def _named(addresses: set[int]) -> Iterator[tuple[int, str, str, int]]:
    """Only code that is still alive is looked at, since an address alone may be anything by now."""
    if hasattr(gc, "unfreeze"):
        gc.unfreeze()
    waiting = [(each.__code__, each.__qualname__) for each in gc.get_objects() if type(each) is FunctionType]
    # A decorator's wrapper has taken another's name, and is met again among its maker's constants.
    waiting.sort(key=lambda each: each[1].endswith(each[0].co_name))
    visited = set()
    while waiting:
        code, name = waiting.pop()
        if id(code) in visited:
            continue
        visited.add(id(code))
        name = getattr(code, "co_qualname", name if name.endswith(code.co_name) else code.co_name)
        if id(code) in addresses:
            yield id(code), as_text(name), as_text(code.co_filename), code.co_firstlineno
        waiting += [
            (inner, f"{name}.<locals>.{inner.co_name}") for inner in code.co_consts if type(inner) is CodeType
        ]
