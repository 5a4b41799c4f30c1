"""Pairs each commit that `asv run` measures with earlier ones, for the drift-free series."""

import re
import time
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from asv import util
from asv.console import log

from ..comparison import Comparison, compare_commits
from ..project import BuildFailed, Project
from ..report.wording import tally
from ..store.anchors import partners
from ..store.runs import save_run
from ..verdict import Problem
from .results import Outcome, fill_gaps, open_results, results_path

_MOST_BROKEN_ANCESTORS = 3


def pair_with_ancestors(
    project: Project,
    commit: str,
    benchmarks: Mapping[str, dict[str, Any]],
    cases: Sequence[str],
    planned: Collection[str],
) -> None:
    """`planned` are the run's other commits, which count as measured whether they come before or after."""
    budget = project.settings.pair_budget
    if budget == 0:
        return
    bases = _choose_bases(project, commit, planned)
    if not bases:
        log.warning(f"There is no earlier commit to pair {commit[:8]} with{project.shallow_hint()}")
    # The nearest gives the verdict on the commit, so it has twice the time of all anchors together.
    seconds = budget and (budget * 2 / 3 if len(bases) > 1 else budget)
    for base in bases:
        log.info(f"Pairing with {base[:8]}")
        log.flush()
        start = time.monotonic()
        comparison = compare_commits(project, base, commit, exactly(cases), budget=seconds)
        if base not in planned:
            enter_results(project, comparison, benchmarks)
        if comparison.interrupted:
            raise util.UserError("Interrupted.")
        with log.indent():
            log.info(tally(comparison))
        if base == bases[0]:
            seconds = (seconds or time.monotonic() - start) / 2 / max(1, len(bases) - 1)


def exactly(cases: Collection[str]) -> list[str]:
    """Patterns that pick these cases and no others."""
    return [f"^({'|'.join(map(re.escape, cases))})$"]


def enter_results(project: Project, comparison: Comparison, benchmarks: Mapping[str, dict[str, Any]]) -> None:
    """Where either commit lacks a case in asv's own files, enter its side of the pairs, as measured."""
    for side, commit in ("base", comparison.base), ("head", comparison.head):
        outcomes: dict[str, Outcome] = {}
        for measurement in comparison.measurements:
            samples = [sample for pair in measurement.pairs for sample in getattr(pair, side)]
            if outcome := getattr(measurement, f"{side}_problem") or samples:
                outcomes[measurement.name] = outcome
        results = open_results(project, commit)
        is_new = not results.get_all_result_keys()
        entered = fill_gaps(results, benchmarks, outcomes)
        problems = {name: found for name, found in entered.items() if isinstance(found, Problem)}
        if entered and (is_new or len(entered) > len(problems)):
            project.machine.save(project.results_dir)
            results.save(str(project.results_dir))
            if problems:
                save_run(project, commit, project.build(commit).versions, problems)


def _choose_bases(project: Project, commit: str, planned: Collection[str]) -> list[str]:
    """Commits that build, nearest first. One that does not gives way to the next."""
    ancestors = project.ancestors(commit)
    is_tip = commit in {project.repo.get_hash_from_name(branch) for branch in project.conf.branches}
    bases: list[str] = []
    for _ in range(_MOST_BROKEN_ANCESTORS + 1):
        measured = [each for each in ancestors if each in planned or results_path(project, each).exists()]
        # `asv compare HEAD~1 HEAD` is the usual next command, so a branch's tip always meets its parent.
        wanted = dict.fromkeys([*(ancestors[:1] if is_tip or not measured else []), *partners(measured)])
        bases = [base for base in wanted if _builds(project, base)]
        if len(bases) == len(wanted):
            break
        ancestors = [each for each in ancestors if each in bases or each not in wanted]
    return bases


def _builds(project: Project, commit: str) -> bool:
    try:
        project.build(commit)
    except BuildFailed:
        log.warning(f"Not pairing with {commit[:8]}, which does not build")
        return False
    return True
