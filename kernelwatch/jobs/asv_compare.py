"""`asv compare` and `asv continuous`: the paired comparison, which also fills asv's result files."""

from dataclasses import replace

from ..asv_adapter.project import Project
from ..asv_adapter.result_files import ResultFile
from ..formatting import counted
from ..measure.finding.selection import Selection
from ..model import BASE, HEAD
from ..store.pairs import pair_records
from ..store.runs import run_records
from ..terminal import say
from ..verdict import Comparison
from .compare import compare_sides
from .options import Options
from .results import fill_gaps, results_of
from .sides import BuildRequest, build_sides


def compare_and_enter(project: Project, base: str, head: str, options: Options) -> Comparison:
    with project.lock(stores=options.stores):
        old, new = build_sides(project, BuildRequest(base), BuildRequest(head))
        paired = compare_sides(old, new, options)
        is_identical = any(state.measurement.basis == "identical" for state in paired.states)
        for name, side in [(HEAD if is_identical else BASE, old), (HEAD, new)]:
            if options.stores and side.is_plain:
                fill_gaps(side, project.suite(options.attributes), results_of(paired.states, name))
    return paired.comparison


def compare_measured(project: Project, base: str, head: str, threshold: float) -> Comparison:
    """Like asv, keep to the cases that have results: the head's, or else the base's. With none, take all."""
    options = Options(threshold=threshold, trusts_stored=True)
    records = pair_records(project.results_dir, project.machine.name, base, head)
    paired = {
        name
        for each in records
        if each.summary.environment == project.env_name
        for name in each.summary.cases.name
    }
    if cases := (paired | _cases_run(project, head)) or _cases_run(project, base):
        comparison = compare_and_enter(
            project, base, head, replace(options, selection=Selection(names=cases))
        )
        if comparison.judgements:  # or the suite no longer has any of them
            say(f"Comparing the {counted(len(comparison.judgements), 'case')} with results.")
            return comparison
    return compare_and_enter(project, base, head, options)


def _cases_run(project: Project, commit: str) -> set[str]:
    records = run_records(project.results_dir, project.machine.name, project.env_name, commit)
    return {
        *ResultFile(project, commit).values(),
        *(name for each in records for name in each.summary.problems),
    }
