"""What another machine's records say about two commits. Nothing is measured."""

import msgspec

from ..asv_adapter.project import Project
from ..store.between import has_paired_evidence, judge_between
from ..store.history import History
from ..store.ledger import Ledger
from ..store.pairs import measurements_in, reversed_sides
from ..verdict import DEFAULT_THRESHOLD, Comparison, Judgement, judge_all


def stored_comparison(
    project: Project, base: str, head: str, threshold: float | None = None
) -> Comparison | None:
    """The figures of the site's Compare page, or None if no pairs join the two commits."""
    if not (project.results_dir / "benchmarks.json").exists():
        return None
    history = History(project.results_dir, project.threshold_for)
    ledgers = history.ledgers(project.machine.name)
    # Another machine may well have another Python, and so no environment of the name that ours has.
    for ledger in [each for each in ledgers if each.environment == project.env_name] or ledgers:
        if comparison := compare_in(history, ledger, base, head, threshold or DEFAULT_THRESHOLD):
            return comparison
    return None


def compare_in(
    history: History, ledger: Ledger, base: str, head: str, threshold: float = DEFAULT_THRESHOLD
) -> Comparison | None:
    if base == head or not {base, head} <= ledger.row_of.keys():
        return None
    rows = ledger.row_of[base], ledger.row_of[head]
    if not has_paired_evidence(ledger, *rows):
        return None
    judgements = {found.name: found for found in judge_between(ledger, *rows, threshold)}
    for name, sampled in _from_samples(history, ledger, rows, threshold).items():
        stored = judgements[name]
        if threshold == DEFAULT_THRESHOLD:
            stored.pairs, stored.basis = sampled.pairs, sampled.basis
        else:
            judgements[name] = msgspec.structs.replace(sampled, causes=stored.causes)
    return Comparison(base, head, ledger.machine, list(judgements.values()), threshold)


def _from_samples(
    history: History, ledger: Ledger, rows: tuple[int, int], threshold: float
) -> dict[str, Judgement]:
    found: dict[str, Judgement] = {}
    for pair in ledger.pairs_between(*rows):
        stored = pair if ledger.pairs.get(rows) is pair else ledger.pairs[rows[::-1]]
        for record, cases in history.records_of(ledger, stored):
            measurements = [
                each if stored is pair else reversed_sides(each) for each in measurements_in(record)
            ]
            for each in measurements:
                if each.name in cases:
                    column = history.column_of[each.name]
                    each.threshold = history.thresholds[column]
                    each.higher_is_better = history.cases[column].benchmark.higher_is_better
            for judged in judge_all(measurements, threshold):
                if judged.name in cases and pair.verdicts[history.column_of[judged.name]]:
                    found.setdefault(judged.name, judged)
    return found
