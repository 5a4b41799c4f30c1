"""What another machine's records say about two commits."""

from ..asv_adapter.project import Project
from ..store.pairs import measurements_in, pair_records, reversed_sides
from ..verdict import DEFAULT_THRESHOLD, Comparison, judge_all


def stored_comparison(
    project: Project, base: str, head: str, threshold: float | None = None
) -> Comparison | None:
    latest = {
        each.name: each if record.summary.base == base else reversed_sides(each)
        for record in pair_records(project.results_dir, project.machine.name, base, head)
        for each in measurements_in(record)
    }
    threshold = threshold or DEFAULT_THRESHOLD
    judgements = judge_all(list(latest.values()), threshold)
    return Comparison(base, head, project.machine.name, judgements, threshold) if latest else None
