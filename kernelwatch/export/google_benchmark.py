"""Google Benchmark's JSON, as written with `--benchmark_repetitions` and wall-clock timing."""

import itertools
import json
import statistics
from collections.abc import Callable, Iterator
from typing import Any

from ..store.bench import CaseResult
from .model import Run, rates

Row = dict[str, Any]

_AGGREGATES: dict[str, Callable[[list[float]], float]] = {
    "mean": statistics.fmean,
    "median": statistics.median,
    "stddev": statistics.stdev,
    "cv": lambda values: statistics.stdev(values) / (statistics.fmean(values) or 1),
}


def has_place_for(case: CaseResult) -> bool:
    """The format holds only times, and its tools would average a skipped case in as zero."""
    return case.unit == "seconds" and case.status != "skipped"


def encode(run: Run) -> bytes:
    cpus = run.details.get("num_cpu", "")
    context = {
        **run.labels(),
        "date": run.date.isoformat(),
        "host_name": run.machine,
        "executable": "kernelwatch",
        "num_cpus": int(cpus) if str(cpus).isdecimal() else 0,
        "mhz_per_cpu": 0,
        "caches": [],
        "load_avg": [],
        "library_version": "kernelwatch",
        "library_build_type": "release",
        "json_schema_version": 1,
        "note": "Only wall-clock time was measured; cpu_time repeats it.",
    }
    families = itertools.groupby(filter(has_place_for, run.cases), lambda case: case.name.partition("(")[0])
    rows = [
        row
        for family_index, (_, cases) in enumerate(families)
        for instance_index, case in enumerate(cases)
        for row in _rows(case, family_index, instance_index)
    ]
    return json.dumps({"context": context, "benchmarks": rows}, indent=2).encode() + b"\n"


def _rows(case: CaseResult, family_index: int, instance_index: int) -> Iterator[Row]:
    name = f"{case.name}/real_time"
    figures = [_figures(case, seconds) for seconds in case.samples or [case.value or 0.0]]
    shared = {
        "name": name,
        "family_index": family_index,
        "per_family_instance_index": instance_index,
        "run_name": name,
        "run_type": "iteration",
        "repetitions": len(figures),
        "threads": 1,  # that make the calls, however many a kernel starts
        "time_unit": "ns",
    }
    if case.status == "failed":
        shared |= {"error_occurred": True, "error_message": case.reason or ""}
    for index, sample in enumerate(figures):
        yield shared | {"repetition_index": index, "iterations": case.number * (case.status == "ok")} | sample
    if len(figures) == 1:
        return
    columns = {key: [sample[key] for sample in figures] for key in min(figures, key=len)}
    for aggregate, summarise in _AGGREGATES.items():
        yield shared | {
            "name": f"{name}_{aggregate}",
            "run_type": "aggregate",
            "aggregate_name": aggregate,
            "aggregate_unit": "percentage" if aggregate == "cv" else "time",
            "iterations": len(figures),
            **{key: summarise(values) for key, values in columns.items()},
        }


def _figures(case: CaseResult, seconds: float) -> dict[str, float]:
    return {"real_time": seconds * 1e9, "cpu_time": seconds * 1e9, **rates(case, seconds)}
