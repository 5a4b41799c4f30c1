"""Finds a suite's cases with one build.

What an earlier run found only spares the modules in which `-b` picks nothing: the others are imported again.
"""

import contextlib
import functools
import itertools
import math
import re
import secrets
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from ...digests import digest_of
from ...errors import UsageError
from ...files import write_atomically
from ...model import Benchmark, Case, Contender, Problem, Suite
from ..changes import fingerprints
from ..changes.differences import Differences
from ..rounds.launcher import Launcher, SharedImport
from ..rounds.layout import Layout
from ..rounds.processes import Processes
from ..rounds.witness import Observation
from ..rounds.worker import CRASHED, ENTRY, NotMeasured, Worker, one_line
from .selection import Selection

MOST_CASES = 1_000_000
_THIS_RUN = secrets.token_hex(8)
_COMPLAINT = re.compile(r"^(?:E  |ERROR:|.*: error:|INTERNALERROR>)(.*)", re.MULTILINE)  # why pytest gave up


class _Module(msgspec.Struct):
    benchmarks: list[Benchmark] = []
    errors: dict[str, str] = {}
    holds: str = ""
    inputs: dict[str, str] = {}
    run: str = ""  # that found it

    def is_picked_from(self, selection: Selection) -> bool:
        every = (case for each in self.benchmarks for case in each.cases())
        cases = itertools.islice(every, MOST_CASES)
        return selection.is_everything or any(selection.picks(case.name) for case in cases)


@dataclass
class Discovery:
    modules: list[str] = field(default_factory=list)  # those that were looked at
    benchmarks: list[Benchmark] = field(default_factory=list)
    broken: dict[str, Problem] = field(default_factory=dict)  # the modules that cannot be imported
    errors: dict[str, str] = field(default_factory=dict)  # by benchmark: what is wrong with its attributes

    def cases(self, selection: Selection) -> dict[str, Case]:
        return {
            case.name: case for each in self.benchmarks for case in each.cases() if selection.picks(case.name)
        }

    def problem_of(self, module: str) -> Problem | None:
        return self.broken.get("") or self.broken.get(module)

    def why_absent(self, case: Case) -> Problem:
        absent = Problem("skipped", "the suite has no such case with this build")
        return self.problem_of(case.benchmark.module) or absent


def discover_all(
    processes: Processes,
    suite: Suite,
    contenders: Sequence[Contender],
    selection: Selection,
    differences: Differences | None = None,
    *,
    fresh: bool = False,
) -> list[Discovery]:
    """Side by side. But a module that raises is tried again alone and without markers."""
    one = functools.partial(discover, processes, suite, selection=selection, fresh=fresh)
    with ThreadPoolExecutor(len(contenders)) as pool:
        try:
            found = list(pool.map(functools.partial(one, differences=differences), contenders))
        except BaseException:
            processes.cancel()
            raise
    for at, (contender, first) in enumerate(zip(contenders, found, strict=True)):
        has_crashed = any(each.reason.startswith(CRASHED) for each in first.broken.values())
        if len(contenders) > 1 and first.broken and not has_crashed:
            found[at] = one(contender)
    return found


def discover(
    processes: Processes,
    suite: Suite,
    contender: Contender,
    selection: Selection,
    differences: Differences | None = None,
    *,
    fresh: bool = False,
) -> Discovery:
    if not suite.folder.exists():
        raise UsageError(f"the benchmarks' folder {suite.folder} does not exist")
    if suite.kind == "asv" and not (suite.folder / "__init__.py").is_file():
        raise UsageError(f"{suite.folder} is not an asv suite: it has no __init__.py")
    found = Discovery(selection.modules_in(suite.folder) if suite.kind == "asv" else [""])
    path = _cache_path(suite, contender)
    known = {
        name: each
        for name, each in _read(path).items()
        if each.run == _THIS_RUN or not (fresh or each.is_picked_from(selection))
        if fingerprints.are_unchanged(each.inputs, suite.root)
    }
    wanted = [name for name in found.modules if name not in known]
    for name, outcome in _import(Launcher(processes, suite, contender, differences), wanted):
        if isinstance(outcome, Problem):
            found.broken[name] = outcome
        else:
            known[name] = outcome
    if path and wanted:
        with contextlib.suppress(OSError):
            write_atomically(path, msgspec.json.encode(known))
    for module in filter(None, map(known.get, found.modules)):
        found.benchmarks += module.benchmarks
        errors = {name: one_line(reason) for name, reason in module.errors.items()}
        if suite.kind == "pytest":
            found.broken |= {name: Problem("failed", reason) for name, reason in errors.items()}
        else:
            found.errors |= errors
    if (count := sum(math.prod(map(len, each.params)) for each in found.benchmarks)) > MOST_CASES:
        raise UsageError(f"the suite has {count:,} cases, and at most {MOST_CASES:,} can be taken")
    return found


def _import(launcher: Launcher, modules: list[str]) -> Iterator[tuple[str, _Module | Problem]]:
    worker: Worker | None = None
    try:
        for name in modules:
            if not (worker and worker.is_alive):
                worker = launcher.start(SharedImport((), is_watched=True, layout=Layout()))
                launcher.check_runner(worker)
            try:
                module = worker.request("discover", _Module, module=name)
                seen = worker.request("observe", Observation)
            except NotMeasured as error:
                complaints = _COMPLAINT.findall(error.output) if launcher.suite.kind == "pytest" else []
                yield name, Problem("failed", one_line(complaints[-1])) if complaints else error.problem
                if not name:  # every other module is inside it
                    return
                continue
            launcher.witness.trail_of(seen)  # for the files that it has made
            module.inputs = fingerprints.digests_of_inputs(seen.inputs, launcher.suite.root)
            module.run = _THIS_RUN
            for benchmark in module.benchmarks:
                benchmark.holds = module.holds
            if module.holds:
                worker.close()
            yield name, module
    finally:
        if worker:
            worker.close()


def _cache_path(suite: Suite, contender: Contender) -> Path | None:
    """pytest's collection lists much of the working tree, and is quick."""
    if not contender.installation or suite.kind != "asv":
        return None
    circumstances = fingerprints.circumstances(suite, fingerprints.digest_of_suite(suite), contender)
    worker = fingerprints.digest_of_folder(ENTRY.parent, ())
    return (
        contender.installation.home / "discovered" / f"{digest_of(circumstances, worker, suite.folder)}.json"
    )


def _read(path: Path | None) -> dict[str, _Module]:
    with contextlib.suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=dict[str, _Module]) if path else {}
    return {}
