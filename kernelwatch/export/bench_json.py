"""Reads the file that `kernelwatch bench --json` writes."""

from datetime import datetime
from pathlib import Path

import msgspec

from ..errors import UsageError
from ..store.bench import JSON_FORMAT, BenchRun
from .model import Run


class _Format(msgspec.Struct):
    format: int


def read_bench_json(path: Path) -> Run:
    try:
        content = path.read_bytes()
        if (found := msgspec.json.decode(content, type=_Format).format) != JSON_FORMAT:
            raise UsageError(f"{path} has format {found}, and only format {JSON_FORMAT} can be read")
        run = msgspec.json.decode(content, type=BenchRun)
        details = {**run.machine, "threads": str(run.threads)}
        return Run(datetime.fromisoformat(run.date), details, run.cases, run.commit)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, msgspec.DecodeError) as error:
        raise UsageError(f"{path} was not written by `kernelwatch bench --json`: {error}") from None
