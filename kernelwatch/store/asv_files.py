"""Reads asv's own files: the list of benchmarks, and the results of one commit."""

import json
import math
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from ..errors import UsageError
from ..model import MODULE_KEY, Benchmark, Work, case_names

_FORMAT = 2
_Decoded = TypeVar("_Decoded")


class _Listed(Struct):
    params: list[list[str]] = []
    param_names: list[str] = []
    version: Any = None
    type: Any = "time"
    unit: Any = "unit"
    code: Any = ""
    pretty_name: Any = ""
    module: str = msgspec.field(name=MODULE_KEY, default="")
    threshold: float | None = None
    higher_is_better: bool = False
    work: list[Work | None] = []


class Result(Struct):
    """One benchmark's row. Its lists have an entry for each case."""

    result: list[Any] | None = None  # None is a failure, and NaN a case that did not run
    params: list[list[str]] | None = None
    version: Any = None
    started_at: float | None = None  # in milliseconds, as are all of asv's dates
    stats_number: list[int | None] | None = None
    samples: list[list[float] | None] | None = None

    def is_of(self, benchmark: Benchmark) -> bool:
        return self.version is None or str(self.version) == benchmark.version

    def values(self) -> list[float]:
        """NaN for a case that did not run, and infinite for one that failed."""
        found = self.result or [None] * math.prod(map(len, self.params or []))
        return [value if isinstance(value, int | float) else math.inf for value in found]

    def cases(self, benchmark: str) -> list[str]:
        return case_names(benchmark, self.params or [])


class _Rows(Struct):
    commit_hash: str
    env_name: str
    date: float
    params: dict[str, Any]
    result_columns: list[str]
    results: dict[str, list[Any]]
    env_vars: dict[str, Any] = {}


class StoredResults(Struct):
    commit: str
    machine: str
    environment: str
    date: float  # of the commit
    details: dict[str, str]  # of the machine and the environment, as asv's graphs are keyed
    results: dict[str, Result]


def read_benchmarks(results_dir: Path) -> list[Benchmark]:
    """By name. Their `listing` has the `code` and the `pretty_name`. asv's own have no `module`."""
    path = results_dir / "benchmarks.json"
    try:
        listed = _read(path, dict[str, _Listed])
    except UsageError as error:
        raise UsageError(f"{error}; `kernelwatch run --bench just-discover` writes it anew") from None
    return [
        Benchmark(
            name,
            entry.module,
            param_names=entry.param_names,
            params=entry.params,
            version="" if entry.version is None else str(entry.version),
            type=str(entry.type),
            unit=str(entry.unit),
            threshold=entry.threshold,
            higher_is_better=entry.higher_is_better,
            work=entry.work,
            listing={"code": str(entry.code or ""), "pretty_name": str(entry.pretty_name or "")},
        )
        for name, entry in sorted(listed.items())
    ]


def read_result_file(path: Path) -> StoredResults:
    rows = _read(path, _Rows)
    named = {name: dict(zip(rows.result_columns, row, strict=False)) for name, row in rows.results.items()}
    try:
        results = msgspec.convert(named, dict[str, Result])
    except msgspec.ValidationError as error:
        raise UsageError(f"cannot read {path}: {error}") from None
    details = rows.params | {f"env-{name}": value for name, value in rows.env_vars.items()}
    details = {name: str(value) for name, value in details.items() if value not in (None, "")}
    return StoredResults(rows.commit_hash, path.parent.name, rows.env_name, rows.date, details, results)


def _read(path: Path, kind: type[_Decoded]) -> _Decoded:
    try:
        content = json.loads(path.read_bytes())  # asv writes NaN, which is not JSON and which msgspec refuses
        if not isinstance(content, dict) or content.pop("version", None) != _FORMAT:
            raise ValueError(f"it is not in asv's format {_FORMAT}, to which `asv update` brings older files")
        return msgspec.convert(content, kind)
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise UsageError(f"cannot read {path}: {error}") from None
