"""Runs the statements and commands that the command line or the settings give."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import json
import os
import platform
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from .channel import Refusal, as_text, describe_error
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
                code = "\n".join([*self._given["setup"], name] if kind == "statements" else [name])
                found[name] = {
                    "name": name,
                    "module": kind,
                    "target": f"{kind} {at}",
                    "is_raw": kind == "commands",
                    "version": hashlib.sha256(code.encode(errors="replace")).hexdigest(),
                    "listing": {"code": as_text(code)},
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
            try:
                timed = StatementTimed(text, self._namespace)
            except SyntaxError as error:
                raise Refusal(describe_error(error)) from None
            serve(timed, {})
        elif case["profiler"] or case["weighing"] == "functions":
            # A second run would find its modules imported.
            once = {"number": 1, "most_samples": 1, "warm_up_seconds": 0}
            serve(Timed(_in_this_process(_checked(shlex.split(text)))), once)
        else:
            serve(Timed(functools.partial(_run, _checked(shlex.split(text)))), {})


def _checked(command: list[str]) -> list[str]:
    """Another environment's Python would run one copy of the project for both sides."""
    program = shutil.which(command[0])
    if not program:
        raise Refusal(f"there is no program {command[0]}")
    start = _start_of(program)
    is_python = os.path.basename(program).startswith("python") or b"python" in start
    is_own = os.path.abspath(program).startswith(os.path.join(sys.prefix, "")) or re.match(
        rb"#!\S*env +python", start
    )
    if is_python and not is_own:
        raise Refusal(f"{command[0]} is not in the side's environment; install it there with --with")
    return command


def _start_of(program: str) -> bytes:
    """The lines of a script that may name its interpreter."""
    with open(program, "rb") as file:
        start = file.read(512)
    return b"\n".join(start.splitlines()[:2]) if start.startswith(b"#!") else b""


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
        command = [program, *command[1:]] if b"python" in _start_of(program) else []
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
