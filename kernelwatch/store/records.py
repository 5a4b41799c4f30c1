"""Records: files that are written once under a name of their own, so that they merge in git.

A record is two lines of JSON: a summary, and the raw samples, which most readers never parse. The suffix
is not `.json` because asv would take the file for a result. Reading changes no file.
"""

import functools
import json
import os
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from ..files import write_atomically
from ..model import Machine
from ..quotas import usable_cpus
from ..terminal import say

FORMAT = 2
_ENDING = b'"end":true}'


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


class Summary(Struct, kw_only=True):
    format: int = FORMAT
    created: str = msgspec.field(default_factory=_now)
    machine: dict[str, str] = {}


class _Format(Struct):
    format: int


@dataclass(frozen=True)
class Destination:
    """Where a run's records go, and what all of them say."""

    results_dir: Path
    machine: Machine
    environment: str
    is_suite_edited: bool = False


class RecordedBuild(NamedTuple):
    """A build, as a record speaks of it."""

    commit: str
    libraries: dict[str, str]
    setting: str = ""  # a digest of all that decides its measurements


SummaryType = TypeVar("SummaryType", bound=Summary)


@dataclass(frozen=True)
class Record(Generic[SummaryType]):
    path: Path
    summary: SummaryType

    def part(self, kind: Any, name: str = "samples") -> Any:
        """A part of the second line, or None if it has none or proves to be damaged."""
        try:
            _, line = self.path.read_bytes().splitlines()
            found = msgspec.json.decode(line, type=dict[str, msgspec.Raw]).get(name)
            return None if found is None else msgspec.json.decode(found, type=kind)
        except (ValueError, msgspec.DecodeError, OSError) as error:
            leave_out(self.path, f"it is truncated or conflicted ({error})")
            return None


def write_record(
    results_dir: Path, machine: Machine, kind: str, label: str, summary: Summary, **parts: Any
) -> Path:
    """Write `<machine>/<kind>/<label>-<random id>.jsonl`."""
    summary.machine = machine.details
    path = new_path(results_dir / machine.name / kind, label)
    write_lines(path, summary, {"samples": None, **parts, "end": True})
    return path


def new_path(folder: Path, label: str) -> Path:
    return folder / f"{label}-{secrets.token_hex(4)}.jsonl"


def write_lines(path: Path, *lines: Any) -> None:
    write_atomically(path, msgspec.json.Encoder().encode_lines(lines))


def save_machine(results_dir: Path, machine: Machine) -> None:
    """Write the `machine.json` without which asv ignores this machine's folder."""
    text = json.dumps({**machine.details, "version": 1}, indent=4, sort_keys=True)
    write_atomically(results_dir / machine.name / "machine.json", text)


def read_records(
    results_dir: Path, machine: str, kind: str, summary_type: type[SummaryType], *labels: str
) -> list[Record[SummaryType]]:
    """Oldest first. With `labels`, only those that have one of them."""
    found = iter_records(results_dir, machine, kind, summary_type, *labels)
    return sorted(found, key=lambda record: record.summary.created)


def iter_records(
    results_dir: Path, machine: str, kind: str, summary_type: type[SummaryType], *labels: str
) -> Iterator[Record[SummaryType]]:
    """One at a time, by name. A file that is damaged or of a later format is named and left out."""
    folder = results_dir / machine / kind
    for path in sorted({path for label in labels or ["*"] for path in folder.glob(f"{label}-*.jsonl")}):
        try:
            line = _first_line(path)
            if (found := msgspec.json.decode(line, type=_Format).format) > FORMAT:
                leave_out(path, f"its format is {found}, and this release reads up to {FORMAT}")
            else:
                yield Record(path, msgspec.json.decode(line, type=summary_type))
        except (ValueError, msgspec.DecodeError, OSError) as error:
            leave_out(path, f"it is truncated, conflicted or not understood ({error})")


def _first_line(path: Path) -> bytes:
    with path.open("rb") as file:
        line = file.readline()
        file.seek(max(0, file.seek(0, os.SEEK_END) - 2 * len(_ENDING)))
        if not file.read().rstrip().endswith(_ENDING):
            raise ValueError("it is incomplete")
    return line


@functools.cache
def leave_out(path: Path, reason: str) -> None:
    say(f"Leaving out {path}: {reason}.")


def machine_names(results_dir: Path) -> list[str]:
    return sorted(path.name for path in results_dir.glob("*") if path.is_dir())


def thread_settings() -> dict[str, str]:
    """What decides how many threads a benchmark gets. Times taken under other settings are not comparable."""
    limits = {name: value for name, value in os.environ.items() if name.endswith("_NUM_THREADS")}
    return {"cpus": str(usable_cpus()), **dict(sorted(limits.items()))}


def rounded(value: float, digits: int = 5) -> float:
    return float(f"{value:.{digits}g}")
