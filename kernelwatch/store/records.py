"""Records: files that are written once under a name of their own, so that they merge in git.

A record is two lines of JSON: a summary, and the raw samples, which most readers never parse. The suffix
is not `.json` because asv would take the file for a result.
"""

import json
import logging
import os
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ..files import write_atomically
from ..project import Machine
from ..project.machine import usable_cpus

FORMAT = 1
DAMAGED_SUFFIX = ".damaged"
_ENDING = b'"end":true}'

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Record:
    path: Path
    summary: dict[str, Any]  # what was written, and "format", "created" (ISO 8601, UTC) and "machine"

    def samples(self) -> Any:
        """The second line, or None if it proves to be damaged."""
        try:
            _, line = self.path.read_bytes().splitlines()
            return json.loads(line)["samples"]
        except (ValueError, KeyError) as error:
            set_aside(self.path, str(error))
            return None


def write_record(
    results_dir: Path,
    machine: Machine,
    kind: str,
    label: str,
    summary: Mapping[str, Any],
    samples: Any = None,
) -> Path:
    """Write `<machine>/<kind>/<label>-<random id>.jsonl`. Numbers must be finite."""
    created = datetime.now(UTC).isoformat(timespec="microseconds")
    lines = [
        {"format": FORMAT, "created": created, "machine": machine.details, **summary},
        {"samples": samples, "end": True},
    ]
    path = results_dir / machine.name / kind / f"{label}-{secrets.token_hex(4)}.jsonl"
    text = "".join(json.dumps(line, separators=(",", ":"), allow_nan=False) + "\n" for line in lines)
    write_atomically(path, text)
    return path


def read_records(results_dir: Path, machine: str, kind: str, label: str = "*") -> list[Record]:
    """A machine's records of one kind, oldest first. `label` is a glob pattern."""
    return sorted(
        iter_records(results_dir, machine, kind, label), key=lambda record: record.summary["created"]
    )


def iter_records(results_dir: Path, machine: str, kind: str, label: str = "*") -> Iterator[Record]:
    """One at a time, by name. A file that is damaged or of another format gives a warning instead."""
    return filter(None, map(_read, sorted((results_dir / machine / kind).glob(f"{label}-*.jsonl"))))


def _read(path: Path) -> Record | None:
    try:
        with path.open("rb") as file:
            summary = json.loads(file.readline())
            if summary["format"] != FORMAT:
                _log.warning(f"Leaving out {path}: its format is {summary['format']}, and ours is {FORMAT}.")
                return None
            file.seek(max(0, file.seek(0, os.SEEK_END) - 2 * len(_ENDING)))
            if not file.read().rstrip().endswith(_ENDING) or "created" not in summary:
                raise ValueError("it is incomplete")
    except (ValueError, KeyError, TypeError) as error:
        set_aside(path, str(error))
        return None
    return Record(path, summary)


def set_aside(path: Path, reason: str) -> None:
    """Rename a truncated or conflicted file, so that it is neither read again nor overwritten."""
    target = path.with_name(path.name + DAMAGED_SUFFIX)
    while target.exists():
        target = target.with_name(target.name + DAMAGED_SUFFIX)
    path.rename(target)
    _log.warning(f"{path} is truncated or conflicted ({reason}). It is set aside as {target.name}.")


def damaged_files(results_dir: Path) -> list[Path]:
    return sorted(results_dir.rglob(f"*{DAMAGED_SUFFIX}"))


def machine_names(results_dir: Path) -> list[str]:
    return sorted(path.name for path in results_dir.glob("*") if path.is_dir())


def thread_settings() -> dict[str, str]:
    """What decides how many threads a benchmark gets. Times taken under other settings are not comparable."""
    limits = {name: value for name, value in os.environ.items() if name.endswith("_NUM_THREADS")}
    return {"cpus": str(usable_cpus()), **dict(sorted(limits.items()))}


def rounded(value: float, digits: int = 5) -> float:
    return float(f"{value:.{digits}g}")
