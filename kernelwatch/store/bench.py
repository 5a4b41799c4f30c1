"""Stored `kernelwatch bench` runs: the peers' times and the machine's limits, for the site."""

from pathlib import Path

from ..bench.results import BenchRun
from ..limits import Limits
from ..project import Machine
from .records import read_records, write_record

_KIND = "bench"


def save_bench(results_dir: Path, machine: Machine, run: BenchRun) -> Path:
    machine.save(results_dir)
    return write_record(results_dir, machine, _KIND, run.date[:10], {"run": run.to_json()})


def load_bench(results_dir: Path, machine: str) -> BenchRun | None:
    """The newest run, completed with the cases, peers and devices that only earlier runs measured.

    A limit is the best that any run reached, since a busy host only lowers it.
    Runs on another number of threads are left out.
    """
    runs = [BenchRun.from_json(record.summary["run"]) for record in read_records(results_dir, machine, _KIND)]
    if not runs:
        return None
    newest = runs[-1]
    runs = [run for run in runs if run.threads == newest.threads]
    cases = [case for run in runs for case in run.cases]
    by_name = {case.name: case for case in cases}
    by_name |= {
        case.name: case for case in cases if case.peers and case.version == by_name[case.name].version
    }
    limits: dict[str, Limits] = {}
    for run in runs:
        limits |= {device: found.raised_to(limits.get(device, found)) for device, found in run.limits.items()}
    newest.limits = limits
    newest.cases = list(by_name.values())
    return newest
