"""What the first step of action.yml has settled, for the others."""

from __future__ import annotations

import json
import os
import secrets
import shlex
import signal
import subprocess
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass
class Plan:
    inputs: dict[str, str]
    artifact: str
    folder: str
    commits: list[str] = field(default_factory=list)
    stored: str = ""  # the data branch's commit, if there is one

    @classmethod
    def load(cls) -> Plan:
        return cls(**json.loads(Path(os.environ["PLAN"]).read_text()))

    def save(self) -> Path:
        path = Path(self.folder, "plan.json")
        path.write_text(json.dumps(asdict(self)))
        return path

    @property
    def history(self) -> list[str]:
        """Its stages in this job."""
        return self.inputs["history"].replace(",", " ").split()

    @property
    def result(self) -> Path:
        """The artifact. Its files are named for the shard, so that several can share a folder."""
        return Path(self.folder, "result")

    @property
    def shards(self) -> Path:
        return Path(self.folder, "shards")

    @property
    def site(self) -> Path:
        return Path(self.folder, "site")

    def file(self, suffix: str) -> Path:
        return self.result / f"{self.artifact}.{suffix}"

    def measuring(self, *names: str) -> list[str]:
        """The options that `run` and `compare` share, and those of these inputs."""
        given = (name for name in ("pytest", "config", "budget", *names) if self.inputs[name])
        cases = [f"--bench={line}" for line in self.inputs["bench"].splitlines() if line.strip()]
        return [
            *(f"--{name}={self.inputs[name]}" for name in given),
            *cases,
            *shlex.split(self.inputs["arguments"]),
        ]

    def comparing(self) -> list[str]:
        # A job that is run again is meant to measure again, whatever the cache holds.
        options = ["--fresh", *self.measuring("threshold", "shard", "fail-on")]
        if not any(each.startswith(("--no-e", "--flame")) for each in options):
            options.append(f"--flame-graphs={self.result / 'flame-graphs'}")
        return ["compare", *self.commits, *options]


def run_tool(*arguments: str, seconds: float | None = None) -> int:
    """After `seconds` it is interrupted, and so keeps what it has measured."""
    # The runner would take a benchmark's name or output that begins with :: for a command.
    resume = secrets.token_hex(16)
    print(f"::stop-commands::{resume}", flush=True)
    program = Path(os.environ["TOOL"], "bin", "kernelwatch")
    with subprocess.Popen([program, *arguments], stderr=subprocess.STDOUT) as process:
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            process.send_signal(signal.SIGTERM)
    print(f"\n::{resume}::", flush=True)
    return process.returncode


def set_outputs(**values: object) -> None:
    end = secrets.token_hex(16)
    with open(os.environ["GITHUB_OUTPUT"], "a") as file:
        file.writelines(
            f"{name.replace('_', '-')}<<{end}\n{value}\n{end}\n" for name, value in values.items()
        )
