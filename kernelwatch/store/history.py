"""The one reader of a results folder, for the site, the exports and the terminal."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ..errors import UsageError
from ..model import Benchmark, Case, Explanation, Problem
from . import pairs, runs
from .asv_files import StoredResults, read_benchmarks, read_result_file
from .bench import BenchRun, CaseResult, load_bench_runs
from .ledger import Ledger, Measured, Pair
from .network import Indices
from .records import Record, leave_out, machine_names, read_records


class History:
    """Its cases are those of today's suite, and every array of its ledgers has a column for each."""

    def __init__(
        self, results_dir: Path, threshold_for: Callable[[str], float | None] = lambda case: None
    ) -> None:
        """`threshold_for` gives the project's threshold for a case whose benchmark sets none."""
        self.results_dir, self._threshold_for = results_dir, threshold_for
        self._layouts: dict[object, Indices] = {}

    @functools.cached_property
    def machines(self) -> list[str]:
        return machine_names(self.results_dir)

    @functools.cached_property
    def benchmarks(self) -> dict[str, Benchmark]:
        return {benchmark.name: benchmark for benchmark in read_benchmarks(self.results_dir)}

    @functools.cached_property
    def cases(self) -> list[Case]:
        return list({case.name: case for each in self.benchmarks.values() for case in each.cases()}.values())

    @functools.cached_property
    def column_of(self) -> dict[str, int]:
        return {case.name: column for column, case in enumerate(self.cases)}

    @functools.cached_property
    def thresholds(self) -> list[float | None]:
        """Each case's own, if it has one."""
        return [case.benchmark.threshold or self._threshold_for(case.name) for case in self.cases]

    def result_paths(self, machine: str) -> list[Path]:
        """Each is named `<the commit's first 8 digits>-<environment>.json`."""
        return sorted((self.results_dir / machine).glob("*-*.json"))

    def bench_runs(self, machine: str) -> list[BenchRun]:
        return load_bench_runs(self.results_dir, machine)

    def ledgers(self, machine: str) -> list[Ledger]:
        """One for each environment. A file that cannot be read is named and left out."""
        measured: dict[str, list[Measured]] = defaultdict(list)
        for path in self.result_paths(machine):
            try:
                file = read_result_file(path)
            except UsageError as error:
                leave_out(path, str(error).removeprefix(f"cannot read {path}: "))
                continue
            measured[file.environment].append(self._in_columns(file))
        paired = pairs.summaries_by_environment(self.results_dir, machine)
        ran = defaultdict(list)
        for record in read_records(self.results_dir, machine, runs.KIND, runs.RunRecord):
            ran[record.summary.environment].append(record.summary)
        return [
            Ledger(
                machine, name, self.cases, self.thresholds, measured[name], ran[name], paired.get(name, [])
            )
            for name in sorted({*measured, *paired, *ran})
        ]

    def records_of(self, ledger: Ledger, pair: Pair) -> Iterator[tuple[Record[pairs.PairRecord], set[str]]]:
        """The records that a pair was made from, each with the cases for which it counts."""
        ends = ledger.commits[pair.base], ledger.commits[pair.head]
        for record in pairs.pair_records(self.results_dir, ledger.machine, *ends):
            if (record.summary.base, record.summary.environment) == (ends[0], ledger.environment):
                columns = np.flatnonzero((pair.created == record.summary.created) & (pair.verdicts > 0))
                yield record, {self.cases[column].name for column in columns}

    def explanations(self, ledger: Ledger, pair: Pair) -> Iterator[Explanation]:
        for record, cases in self.records_of(ledger, pair) if pair.causes else ():
            yield from (each for each in pairs.explanations_in(record) if each.case in cases)

    def outcomes(self, file: StoredResults) -> list[CaseResult]:
        """All that one file holds, of whatever version, with the samples and reasons from its runs."""
        recorded: dict[str, Problem | list[float]] = {}
        for record in runs.run_records(self.results_dir, file.machine, file.environment, file.commit):
            recorded |= runs.outcomes_in(record)
        found = []
        for name, result in sorted(file.results.items()):
            benchmark = self.benchmarks.get(name)
            is_current = benchmark is not None and result.is_of(benchmark)  # otherwise it did other work
            for at, (case, value) in enumerate(zip(result.cases(name), result.values(), strict=False)):
                outcome = CaseResult(
                    case, str(result.version or ""), benchmark.unit if benchmark else "", None
                )
                known = recorded.get(case, [])
                if math.isfinite(value):
                    outcome.value, outcome.samples = value, [] if isinstance(known, Problem) else known
                    outcome.samples = (result.samples and result.samples[at]) or outcome.samples
                    outcome.number = (result.stats_number and result.stats_number[at]) or 1
                    if is_current and case in self.column_of:
                        outcome.work = self.cases[self.column_of[case]].work
                elif isinstance(known, Problem):
                    outcome.status, outcome.reason = known.kind, known.reason
                elif math.isinf(value):
                    outcome.status = "failed"
                else:
                    continue  # asv writes the same NaN for a case that `--bench` left out
                found.append(outcome)
        return found

    def _in_columns(self, file: StoredResults) -> Measured:
        values, left_out = np.full(len(self.cases) + 1, np.nan), {}  # the last takes the cases that are gone
        for name, result in file.results.items():
            if (benchmark := self.benchmarks.get(name)) is None:
                continue
            if not result.is_of(benchmark):
                left_out[name] = "version"
            elif result.result is None and not result.params:  # a failed build, in older releases of asv
                values[[self.column_of[case.name] for case in benchmark.cases()]] = math.inf
            elif len(result.params or []) != len(benchmark.params):
                left_out[name] = "axes"
            else:
                layout = name, *map(tuple, result.params or [])
                if (columns := self._layouts.get(layout)) is None:
                    columns = np.array([self.column_of.get(case, -1) for case in result.cases(name)], np.intp)
                    self._layouts[layout] = columns
                if len(found := result.values()) == len(columns):
                    values[columns] = found
        started = max((each.started_at for each in file.results.values() if each.started_at), default=None)
        return Measured(file.commit, file.date, file.details, values[:-1], left_out, started)
