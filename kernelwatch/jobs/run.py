"""`kernelwatch run` and `asv run`: measures commits, each beside an earlier one, and stores the results."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..asv_adapter.project import Project
from ..asv_adapter.result_files import Value, commits_with_results, result_path
from ..building.build import BuildFailed
from ..errors import UsageError
from ..interruption import Interrupted
from ..measure.changes.differences import Differences
from ..measure.changes.unmeasured import SourceChange
from ..measure.finding.selection import Selection
from ..measure.rounds.processes import Processes
from ..measure.schedule.goals import Values
from ..measure.schedule.loop import Budget
from ..measure.schedule.state import CaseState
from ..model import BASE, HEAD, Benchmark, Contender, Coverage, Problem, Samples
from ..report import print_comparison
from ..report.wording import tally, unmeasured_lines
from ..store.pairs import as_stored
from ..store.records import save_machine
from ..store.runs import outcomes_in, run_records
from ..terminal import say
from .compare import Paired, compare_sides
from .filing import Filing
from .listing import NoCases, survey_suite
from .measuring import find_cases, measure
from .narrowing import Narrowing
from .options import Options, Request
from .pair_store import PairStore, recorded_builds
from .pairing import as_identical
from .partners import choose_bases, last_good_base
from .results import BuildResults, fill_gaps, results_of
from .sides import Side, differences_between, side_of_commit, suite_for, up_to_date, warn_of_uncommitted_edits

EXIT_FAILURES = 2  # asv's own status for a case that failed
JUST_DISCOVER = "just-discover"
_ALONE = Values(rounds=3, seconds=0.3, is_recorded=True)
_ONCE = {"number": 1, "repeat": 1, "rounds": 1, "warmup_time": 0, "min_run_count": 0}


def run(project: Project, request: Request, options: Options, others: Sequence[Project] = ()) -> int:
    """`others` are the same project with its other suites."""
    is_installed = [each.is_users_own_python for each in project.in_each_environment()]
    if request.range is not None and any(is_installed):
        raise UsageError("a range cannot be measured in an existing environment, which holds one build")
    if request.quick:
        options = replace(options, attributes={**options.attributes, **_ONCE})
    with project.lock(stores=request.saves):
        commits = [] if all(is_installed) else _commits(project, request)
        only_discovers = str(options.selection) == JUST_DISCOVER
        suites = _survey(
            [project, *others], commits, Selection() if only_discovers else options.selection, request
        )
        if request.saves:
            save_machine(project.results_dir, project.machine)
        if only_discovers:
            return 0
        # Oldest first, so that each finds its ancestors measured.
        runs = [
            _CommitRun(each, commit, request, options, known)
            for commit in commits[::-1] or [""]
            for suite, known in suites
            for each in suite
            if not each.is_users_own_python or commit == (commits or [""])[0]
        ]
        return max(each.run() for each in runs)


def _survey(
    projects: Sequence[Project], commits: Sequence[str], selection: Selection, request: Request
) -> list[tuple[list[Project], list[Benchmark]]]:
    """Each suite that has a case to run, in each of its environments, with its benchmarks."""
    found, complaints = [], []
    for each in (project.in_each_environment() for project in projects):
        try:
            found.append((each, survey_suite(each[0], commits, selection, saves=request.saves)))
        except NoCases as error:
            complaints.append(error)
    if not found:
        raise complaints[0]
    return found


def _commits(project: Project, request: Request) -> list[str]:
    measured = commits_with_results(project) if request.range in ("NEW", "EXISTING") else []
    commits = project.repository.choose(request.range, measured, request.date_period, request.steps)
    if not commits:
        raise UsageError(f"no commits are selected{project.repository.shallow_hint()}")
    warn_of_uncommitted_edits(project)
    if request.saves and project.is_suite_edited():
        say("The suite has uncommitted edits. It is run as it stands, and the results are marked so.")
    return commits


class _CommitRun:
    """One commit in one environment."""

    def __init__(
        self, project: Project, commit: str, request: Request, options: Options, known: Sequence[Benchmark]
    ) -> None:
        self._project, self._commit = project, commit
        self._options, self._suite = options, project.suite(options.attributes)
        self._filing = Filing(project, commit, request, options.selection, known)
        self._cases = {
            case.name for each in known for case in each.cases() if options.selection.picks(case.name)
        }
        self._interruption = 0

    def run(self) -> int:
        project = self._project
        if not self._filing.leave_out_existing():
            say(f"{self._commit[:8]} has its results already.")
            return 0
        self._options = replace(self._options, selection=self._filing.selection)
        if project.is_users_own_python:
            self._filing.enter(results_of(self._measure_alone(project.as_installed(HEAD)), HEAD))
        else:
            listed = " its listed cases" * (self._suite.kind == "statement")
            say(f"For {project.conf.project} commit {self._commit[:8]},{listed} in {project.env_name}:")
            self._measure_commit()
        if self._interruption:
            raise Interrupted(self._interruption)
        return EXIT_FAILURES if self._filing.has_failed else 0

    def _measure_commit(self) -> None:
        project = self._project
        try:
            head = side_of_commit(project, self._commit)
        except BuildFailed as error:
            say(f"{error}\nNumbers from earlier runs of this commit are kept.")
            self._filing.enter_failed_build(self._commit)
            return
        self._suite = suite_for(head, head, self._options.attributes)
        pairs = self._filing.is_history and project.settings.pair_budget != 0
        try:
            head, *bases = up_to_date([head, *choose_bases(head, self._cases)]) if pairs else [head]
        except BuildFailed:  # one that did build once. The project remembers, so it now gives way.
            return self._measure_commit()
        if pairs and not bases:
            say(f"No earlier commit to pair {self._commit[:8]} with{project.repository.shallow_hint()}")
        twins = [base for base in bases if differences_between(base, head).is_identical]
        others = [base for base in bases if base not in twins]
        start = time.monotonic()
        if not others:
            states, measured = self._measure_unpaired(twins, head)
            if any(each.trail.is_past_inventory for each in states) and not self._interruption:
                twins, others = [], twins
        if others:
            states, measured = self._measure_beside(others, head)
        for twin in twins:
            self._enter_twin(twin, head, states, measured)
        if others:
            self._pair_with_older(others[1:], head, states, time.monotonic() - start)
        if pairs and not self._interruption:
            seconds = Budget.of(project.settings.pair_budget, len(states)).seconds
            self._interruption = Narrowing(
                project, self._commit, self._options, {each.name for each in states}
            ).run(start + seconds)

    def _measure_beside(self, bases: Sequence[Side], head: Side) -> tuple[list[CaseState], BuildResults]:
        # The nearest gives the verdict on the commit, so it has twice the time of all anchors together.
        budget = self._project.settings.pair_budget
        budget = budget and (budget * 2 / 3 if len(bases) > 1 else budget)
        paired = self._pair(bases[0], head, replace(self._options, budget=budget, is_recorded=True))
        measured = results_of(paired.states, HEAD, only_new=True)
        self._enter_head(measured, head)
        print_comparison(paired.comparison, only_changed=True)
        return paired.states, measured

    def _measure_unpaired(self, twins: Sequence[Side], head: Side) -> tuple[list[CaseState], BuildResults]:
        """What an identical build has given in the same setting is copied, unless this is a rerun."""
        (build,) = recorded_builds(self._suite, head)
        copies: dict[str, tuple[list[float], str]] = {}
        is_first = not result_path(self._project, head.commit).exists() and not self._options.profiles
        differences = differences_between(twins[0], head) if twins else None
        if differences and SourceChange(differences, self._suite).has_unbuilt_code:
            is_first = False  # the cases may get at it in some other way
        place = self._project.results_dir, self._project.machine.name, self._project.env_name
        for record in run_records(*place, twins[0].commit) if twins and is_first else ():
            if record.summary.setting == build.setting:
                origin = record.summary.copied_from
                copies |= {
                    name: (found, origin.get(name, twins[0].commit))
                    for name, found in outcomes_in(record).items()
                    if not isinstance(found, Problem)
                }
        states = self._measure_alone(
            head.contender(HEAD), {name: found for name, (found, _) in copies.items()}, differences
        )
        measured = results_of(states, HEAD)
        measured.copied_from = {name: commit for name, (_, commit) in copies.items()}
        self._enter_head(measured, head)
        return states, measured

    def _measure_alone(
        self,
        contender: Contender,
        given: Mapping[str, list[float]] = {},
        differences: Differences | None = None,
    ) -> list[CaseState]:
        options = self._options
        with Processes() as processes:
            states = find_cases(processes, self._suite, [contender], options, self._project.threshold_for)
            for at, state in enumerate(states):
                if found := given.get(state.name):
                    state.measurement.rounds = [{HEAD: Samples(found)}]
                    states[at] = replace(state, is_answered=True)
            states, self._interruption = measure(
                "Measuring", processes, self._suite, [contender], states, _ALONE, options, None, differences
            )
        return states

    def _pair(self, base: Side, head: Side, options: Options) -> Paired:
        say(f"Pairing with {base.commit[:8]}")
        paired = compare_sides(base, head, options)
        self._interruption = paired.comparison.interruption
        measured = results_of(paired.states, BASE)
        measured.outcomes = {name: _without_profile(each) for name, each in measured.outcomes.items()}
        fill_gaps(base, self._suite, measured)
        return paired

    def _pair_with_older(
        self, anchors: Sequence[Side], head: Side, states: Sequence[CaseState], seconds: float
    ) -> None:
        options = replace(self._options, profiles=False, trusts_stored=True)
        mended = {
            state.name
            for state in states
            if state.live == [HEAD] and state.measurement.problems[BASE].kind == "failed"
        }
        if mended and not self._interruption and (base := last_good_base(head, mended)):
            base, head = up_to_date([base, head])
            wanted = replace(
                options, selection=Selection(names=mended), budget=self._project.settings.pair_budget
            )
            print_comparison(self._pair(base, head, wanted).comparison, only_changed=True)
        for base in anchors:
            if not self._interruption:
                paired = self._pair(
                    base, head, replace(options, budget=seconds / 2 / len(anchors), explains=False)
                )
                say(tally(paired.comparison))

    def _enter_twin(
        self, twin: Side, head: Side, states: Sequence[CaseState], measured: BuildResults
    ) -> None:
        measurements = [as_stored(state.measurement) for state in states]
        for each in measurements:
            each.rounds = [{HEAD: samples[HEAD]} for samples in each.rounds if HEAD in samples][-1:]
            each.problems = {side: problem for side, problem in each.problems.items() if side == HEAD}
            as_identical(each)
        PairStore.of(self._suite, twin, head).keep(measurements, None, {})
        copied_from = dict.fromkeys(measured.outcomes, head.commit) | measured.copied_from
        fill_gaps(twin, self._suite, replace(measured, copied_from=copied_from))
        say(f"The build is identical to that of {twin.commit[:8]}, so every case is the same.")
        change = SourceChange(differences_between(twin, head), self._suite)
        for line in unmeasured_lines(change.functions, change.unmeasured(Coverage(), Coverage())):
            say(line)

    def _enter_head(self, measured: BuildResults, head: Side) -> None:
        self._filing.enter(measured, recorded_builds(self._suite, head)[0], head.build.seconds)


def _without_profile(outcome: Value | Problem) -> Value | Problem:
    return replace(outcome, profile=b"") if isinstance(outcome, Value) else outcome
