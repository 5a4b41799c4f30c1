"""What `asv run` has on file for one commit, and how new results join it and are shown."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ..asv_adapter.project import Project
from ..asv_adapter.result_files import ResultFile, result_path
from ..formatting import counted
from ..measure.finding.selection import Selection
from ..model import Benchmark, Problem
from ..store.records import RecordedBuild
from ..store.runs import run_records
from ..terminal import say
from .options import Request
from .results import BuildResults, record_run


class Filing:
    """One commit in one environment. `known` names the cases where the commit cannot list them."""

    def __init__(
        self,
        project: Project,
        commit: str,
        request: Request,
        selection: Selection,
        known: Sequence[Benchmark],
    ) -> None:
        self._project, self._request, self._known = project, request, known
        self._filed_under = "" if project.is_users_own_python else commit
        self.selection = selection
        self.is_history = request.saves and bool(self._filed_under) and not request.set_commit_hash
        self.has_failed = False
        if request.set_commit_hash:
            self._filed_under = project.repository.resolve(request.set_commit_hash)

    def leave_out_existing(self) -> bool:
        """Narrows `selection` as the request says. Returns whether anything is left to measure."""
        project, request, commit = self._project, self._request, self._filed_under
        if commit and request.skips_measured_commits and result_path(project, commit).exists():
            return False
        if not commit or not (request.skips_successful or request.skips_failed):
            return True
        results, wanted = ResultFile(project, commit), set()
        records = run_records(project.results_dir, project.machine.name, project.env_name, commit)
        skipped = {name for record in records for name in record.summary.problems}
        for benchmark in self._known:
            values = results.current_values(benchmark)
            for case in benchmark.cases():
                value = values.get(case.name, float("nan"))
                has_run = value == value or (bool(values) and case.name in skipped)
                is_done = has_run and (request.skips_failed if value is None else request.skips_successful)
                if self.selection.picks(case.name) and not is_done:
                    wanted.add(case.name)
        self.selection = Selection(names=wanted)
        return bool(wanted)

    def enter_failed_build(self, commit: str) -> None:
        measured = BuildResults()
        self._fail(measured, "", Problem("failed", "the commit does not build"))
        self.has_failed = True
        self.enter(measured, RecordedBuild(commit, {}), only_gaps=True)

    def enter(
        self,
        measured: BuildResults,
        build: RecordedBuild | None = None,
        build_seconds: float = 0,
        *,
        only_gaps: bool = False,
    ) -> None:
        request = self._request
        cases = {case.name for benchmark in measured.benchmarks.values() for case in benchmark.cases()}
        for module in measured.outcomes.keys() - cases:
            if isinstance(problem := measured.outcomes[module], Problem):
                is_whole = module == self._project.benchmark_dir.name
                self._fail(measured, "" if is_whole else (f"{module}.", f"{module}::"), problem)
        saves = request.saves and bool(self._filed_under)
        results = ResultFile(self._project, self._filed_under if saves else None)
        benchmarks = [measured.benchmarks[name] for name in sorted(measured.benchmarks)]
        entered = results.enter(
            benchmarks,
            measured.outcomes,
            only_gaps=only_gaps,
            records_samples=request.records_samples,
            appends_samples=request.appends_samples,
        )
        results.note_build(build_seconds)
        try:
            if saves and entered:
                results.save()
            if build and self.is_history and (kept := entered if only_gaps else measured.outcomes):
                record_run(self._project, build, replace(measured, outcomes=kept))
        finally:
            results.show(benchmarks, entered, with_output=request.shows_output)
            self._tell_problems(measured)
        if request.durations:
            results.show_durations(request.durations)

    def _fail(self, measured: BuildResults, prefix: str | tuple[str, ...], problem: Problem) -> None:
        picks = self.selection.picks
        benchmarks = [each for each in self._known if each.name.startswith(prefix)]
        cases = (case.name for each in benchmarks for case in each.cases() if picks(case.name))
        measured.fail(benchmarks, cases, problem)

    def _tell_problems(self, measured: BuildResults) -> None:
        problems = {name: each for name, each in measured.outcomes.items() if isinstance(each, Problem)}
        examples = {problem: name for name, problem in reversed(problems.items())}
        for problem, count in Counter(problems.values()).items():
            which = counted(count, "case") if count > 1 or problem.kind == "skipped" else examples[problem]
            say(f"{which} {problem.kind}: {problem.reason}")
            self.has_failed |= problem.kind == "failed"
