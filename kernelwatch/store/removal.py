"""Takes out of the records what `asv rm` takes out of asv's own files."""

import json
from collections.abc import Callable, Mapping
from fnmatch import fnmatchcase
from itertools import compress
from pathlib import Path
from typing import Any

from . import pairs, runs
from .records import Record, iter_records, machine_names, new_path, write_lines

Summary = pairs.PairRecord | runs.RunRecord


def remove_records(results_dir: Path, patterns: Mapping[str, str]) -> int:
    """`patterns` are asv's, such as {"benchmark": "bias.*"}. Returns how many records lost something."""
    benchmark, count = patterns.get("benchmark", "*"), 0
    for machine in machine_names(results_dir):
        records: list[Record[Any]] = [
            *iter_records(results_dir, machine, pairs.KIND, pairs.PairRecord),
            *iter_records(results_dir, machine, runs.KIND, runs.RunRecord),
        ]
        for record in records:
            if all(_matches(record.summary, *each) for each in patterns.items() if each[0] != "benchmark"):
                count += _keep_only(record, lambda case: not fnmatchcase(case.partition("(")[0], benchmark))
    return count


def _matches(summary: Summary, key: str, pattern: str) -> bool:
    if key == "commit_hash":
        commits = [summary.commit] if isinstance(summary, runs.RunRecord) else [summary.base, summary.head]
        return any(commit.startswith(pattern.lower()) for commit in commits)
    value = summary.machine.get(key) or summary.libraries.get(key.lower())
    return value is not None and fnmatchcase(value.rpartition(".")[0] if key == "python" else value, pattern)


def _keep_only(record: Record[Any], is_kept: Callable[[str], bool]) -> bool:
    """A record is never changed, so what is left gets a new name, and keeps its format and its date."""
    summary, parts = map(json.loads, record.path.read_bytes().splitlines())
    names = summary["cases"]["name"] if "cases" in summary else [*summary["measured"], *summary["problems"]]
    kept = list(map(is_kept, names))
    if all(kept):
        return False
    if any(kept):
        parts["samples"] = list(compress(parts["samples"], kept))
        if "cases" in summary:
            summary["cases"] = {
                name: list(compress(column, kept)) for name, column in summary["cases"].items()
            }
            parts["explanations"] = [each for each in parts.get("explanations", []) if is_kept(each["case"])]
        else:
            summary["measured"] = list(compress(summary["measured"], kept))
        for by_case in summary.keys() & {"problems", "causes", "copied_from"}:
            summary[by_case] = {name: found for name, found in summary[by_case].items() if is_kept(name)}
        parts["end"] = parts.pop("end")
        write_lines(new_path(record.path.parent, record.path.stem.rpartition("-")[0]), summary, parts)
    record.path.unlink()
    return True
