"""What each case moves and computes. It belongs to the suite, so it is kept in asv's benchmarks.json."""

from collections.abc import Mapping
from typing import Any

import msgspec

from ..model import Work, case_names


def work_by_case(benchmarks: Mapping[str, Mapping[str, Any]]) -> dict[str, Work]:
    """Cases that state none are left out."""
    return {
        case: msgspec.convert(work, Work)
        for name, benchmark in benchmarks.items()
        for case, work in zip(case_names(name, benchmark["params"]), benchmark.get("work", []), strict=False)
        if work
    }
