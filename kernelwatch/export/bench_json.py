"""Reads the file that `kernelwatch bench --json` writes."""

import json
from datetime import datetime
from pathlib import Path

import msgspec

from ..errors import UsageError
from ..store.bench import JSON_FORMAT as FORMAT
from ..store.bench import BenchRun, CaseResult
from .model import Case, Run


def read_bench_json(path: Path) -> Run:
    try:
        record = json.loads(path.read_bytes())
        if record["format"] != FORMAT:
            raise UsageError(f"{path} has format {record['format']!r}, and only format {FORMAT} can be read")
        run = msgspec.convert(record, BenchRun)
        details = {**run.machine, "threads": str(run.threads)}
        return Run(datetime.fromisoformat(run.date), details, [_case(result) for result in run.cases])
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, msgspec.ValidationError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise UsageError(f"{path} was not written by `kernelwatch bench --json`: {cause}") from None


def _case(result: CaseResult) -> Case:
    return Case(
        result.name,
        result.version,
        result.unit,
        result.status,
        result.value,
        result.reason or "",
        result.samples,
        result.number,
        result.work,
        result.peers,
    )
