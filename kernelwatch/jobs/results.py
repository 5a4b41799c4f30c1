"""Enters what was measured in asv's own result files, and in the run records beside them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from ..asv_adapter.project import Project
from ..asv_adapter.result_files import ResultFile, Value, listed_benchmarks, save_listing
from ..measure.schedule.state import CaseState
from ..model import Benchmark, Problem, Suite
from ..store.records import RecordedBuild, rounded, save_machine
from ..store.runs import save_run
from .pair_store import destination_of, recorded_builds, storing
from .sides import Side


@dataclass
class BuildResults:
    """What one build gave."""

    benchmarks: dict[str, Benchmark] = field(default_factory=dict)
    outcomes: dict[str, Value | Problem] = field(default_factory=dict)  # by case
    copied_from: dict[str, str] = field(default_factory=dict)  # by case: a commit with an identical build

    def fail(self, benchmarks: Iterable[Benchmark], cases: Iterable[str], problem: Problem) -> None:
        self.benchmarks = {each.name: each for each in benchmarks} | self.benchmarks
        self.outcomes = dict.fromkeys(cases, problem) | self.outcomes


def results_of(states: Sequence[CaseState], contender: str, *, only_new: bool = False) -> BuildResults:
    found = BuildResults()
    for state in states:
        measurement = state.measurement
        first = len(measurement.rounds) - state.new_rounds if only_new else 0
        samples = [each[contender] for each in measurement.rounds[first:] if contender in each]
        if contender in measurement.problems:
            found.outcomes[state.name] = measurement.problems[contender]
        elif samples:
            values = [value for each in samples for value in each.values]
            found.outcomes[state.name] = Value(
                values, samples[-1].number, measurement.seconds, state.output, state.profile
            )
        if contender in state.cases:
            found.benchmarks[state.benchmark.name] = state.cases[contender].benchmark
        elif state.cases:
            found.benchmarks.setdefault(state.benchmark.name, state.benchmark)
    return found


def record_run(project: Project, build: RecordedBuild, measured: BuildResults) -> None:
    """Times keep five digits. Tracked values stay exact."""
    timed = {
        case.name for each in measured.benchmarks.values() if each.type == "time" for case in each.cases()
    }
    samples = {
        name: found
        if isinstance(found, Problem)
        else [rounded(v) if name in timed else v for v in found.samples]
        for name, found in measured.outcomes.items()
    }
    save_run(destination_of(project), build, samples, measured.copied_from, measured.benchmarks.values())


def fill_gaps(side: Side, suite: Suite, measured: BuildResults) -> None:
    """Enter the cases for which this commit has no number yet."""
    project = side.project
    results = ResultFile(project, side.commit)
    before = results.values()
    entered = results.enter(measured.benchmarks.values(), measured.outcomes, only_gaps=True)
    if not any(
        isinstance(each, Value) or (each.kind == "failed" and name not in before)
        for name, each in entered.items()
    ):
        return
    with storing("results"):
        listed = {each.name: each.version for each in listed_benchmarks(project)}
        news = [each for each in measured.benchmarks.values() if listed.get(each.name) != each.version]
        save_listing(project, news)
        save_machine(project.results_dir, project.machine)
        results.save()
        record_run(project, recorded_builds(suite, side)[0], replace(measured, outcomes=entered))
