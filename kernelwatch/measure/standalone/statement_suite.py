"""Runs the statements and commands that were given on the command line."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import platform
import runpy
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from .channel import Refusal, as_text
from .timing import StatementTimed, Timed

VERSION = platform.python_version()


class Suite:
    def __init__(self, suite: dict[str, Any], begin_watching: Callable[[], None]) -> None:
        self._given = json.loads(suite["arguments"][0])
        self._namespace: dict[str, Any] = {"__name__": "__main__"}
        os.chdir(suite["root"])
        sys.path.append(suite["root"])  # for the user's helpers, but after the build
        begin_watching()

    def discover(self, module: str) -> dict[str, Any]:
        found = {}
        for kind in "statements", "commands":
            for at, text in enumerate(self._given[kind]):
                name = as_text(text if kind == "statements" else f"$ {text}")
                found[name] = {
                    "name": name,
                    "module": kind,
                    "target": f"{kind} {at}",
                    "is_raw": kind == "commands",
                }
        return {"benchmarks": list(found.values())}

    def holds(self, module: str, path: str) -> bool:
        return False

    def load(self, module: str, serve: Callable[[], None]) -> None:
        if module == "statements":
            exec(
                compile("\n".join(self._given["setup"]), "<setup>", "exec", dont_inherit=True),
                self._namespace,
            )
        serve()

    def run(self, case: dict[str, Any], serve: Callable) -> None:
        kind, at = case["target"].split()
        text = self._given[kind][int(at)]
        if kind == "statements":
            serve(StatementTimed(text, self._namespace), {})
        elif case["profiler"]:  # once, since a second run would find its modules imported
            serve(
                Timed(_in_this_process(shlex.split(text))),
                {"number": 1, "most_samples": 1, "warm_up_seconds": 0},
            )
        else:
            serve(Timed(functools.partial(_run, shlex.split(text))), {})


def _run(command: list[str]) -> None:
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()
        print(complaint)
        raise Refusal(": ".join([f"it exited with status {done.returncode}", *complaint.splitlines()[-1:]]))


def _in_this_process(command: list[str]) -> Callable[[], None]:
    program = shutil.which(command[0]) or command[0]
    if os.path.basename(program).startswith("python"):
        command = command[1:]
    else:
        with open(program, "rb") as file:
            start = file.read(512)
        command = [program, *command[1:]] if start.startswith(b"#!") and b"python" in start else []
    if not command or (command[0].startswith("-") and command[0] not in ("-c", "-m")):
        raise Refusal("only a Python program can be profiled, without options for the interpreter")

    def run() -> None:
        first, *rest = command
        sys.argv = rest if first in ("-c", "-m") else command
        with contextlib.suppress(SystemExit):
            if first == "-c":
                exec(compile(rest[0], "<string>", "exec", dont_inherit=True), {"__name__": "__main__"})
            elif first == "-m":
                runpy.run_module(rest[0], run_name="__main__", alter_sys=True)
            else:
                runpy.run_path(first, run_name="__main__")

    return run
