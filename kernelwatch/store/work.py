"""What each case moves and computes. It belongs to the suite, so it is kept in asv's benchmarks.json."""

import itertools
from collections.abc import Mapping
from typing import Any


def case_names(name: str, params: list[list[str]]) -> list[str]:
    """The names that asv's `-b` matches, in the order of a benchmark's results."""
    return [f"{name}({', '.join(values)})" for values in itertools.product(*params)] if params else [name]


def work_by_case(benchmarks: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """The fields of each case's `work`, from asv's `Benchmarks`. Cases that state none are left out."""
    return {
        case: work
        for name, benchmark in benchmarks.items()
        for case, work in zip(case_names(name, benchmark["params"]), benchmark.get("work", []), strict=False)
        if work
    }
