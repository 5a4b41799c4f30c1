"""Judges the imports of the project's packages, from those that the rounds have paid for anyway.

Processes of their own are started only where those hint at a change, or could not show one.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..measure.changes.differences import Differences, module_names, own_packages_of
from ..measure.rounds.importing import import_pairs
from ..measure.rounds.processes import Processes
from ..measure.schedule.state import CaseState
from ..model import BASE, HEAD, Contender, Imported, Suite
from ..verdict import Verdict
from ..verdict.costs import MOST_PAIRS, Import, judge_import
from ..verdict.rules import ROUNDS_FOR_SAME

_MOST_SECONDS = 20.0  # for one question, once it has had the few pairs that a large change needs
_MOST_HINTS, _PAIRS_TO_CLEAR_A_HINT = 3, 3

_Pairs = list[tuple[Imported, Imported]]


def judge_imports(
    processes: Processes,
    suite: Suite,
    contenders: Sequence[Contender],
    differences: Differences,
    states: Sequence[CaseState],
) -> list[Import]:
    seen = _pairs_in(states)
    loaded = {path for state in states for path in state.trail.coverage.loaded}
    old, new = map(own_packages_of, differences.builds.values())
    head = differences.builds[HEAD]
    among = max(1, len(new), sum(map(len, seen.values())))

    def ask(package: str, modules: Sequence[str], fewest: int) -> Import | None:
        pairs: _Pairs = []
        found, start = None, time.monotonic()
        for pair in import_pairs(processes, suite, contenders, modules):
            pairs.append(pair)
            found = judge_import(package, pairs, among)
            is_late = len(pairs) >= ROUNDS_FOR_SAME and time.monotonic() - start > _MOST_SECONDS
            if is_late or len(pairs) >= (MOST_PAIRS if found.is_in_doubt else fewest):
                break
        return found

    judged = []
    for package in sorted(old.keys() & new.keys()):
        answers = {modules: judge_import(package, pairs, among) for modules, pairs in seen[package].items()}
        hints = sorted(
            (each for each in answers if answers[each].is_in_doubt), key=lambda each: answers[each].rank
        )
        for at, modules in enumerate(hints):
            hint = answers.pop(modules)
            if at < _MOST_HINTS and all(each.verdict is not Verdict.SLOWER for each in answers.values()):
                fewest = min(_PAIRS_TO_CLEAR_A_HINT, len(seen[package][modules]))
                answers[modules] = ask(package, modules, fewest) or hint
        is_changed = differences.reaches_everything or not differences.paths.isdisjoint(new[package])
        # A set-up may be what imports a module, or the suite may have imported first what it now does too.
        edited = new[package] & (differences.with_other_imports | differences.files & loaded)
        may_hide = bool(edited) if answers else not package.startswith("_")
        if is_changed and may_hide and all(each.verdict is Verdict.SAME for each in answers.values()):
            names = (name for path in edited & loaded & old[package] for name in module_names(path, head))
            for modules in dict.fromkeys([tuple(sorted({package, *names})), (package,)]):
                if alone := ask(package, modules, 1):
                    answers[modules] = min(alone, answers.get(modules, alone), key=lambda each: each.rank)
                    break
        judged += sorted(answers.values(), key=lambda each: each.rank)[:1]
    return judged


def _pairs_in(states: Iterable[CaseState]) -> dict[str, dict[tuple[str, ...], _Pairs]]:
    """By package, and by the modules that were asked for. Watching slows an import, so one such is a hint."""
    found: dict[str, dict[tuple[str, ...], _Pairs]] = defaultdict(dict)
    every = (each for state in states for each in state.imports)
    for imports in sorted(every, key=lambda each: each.is_watched):
        base, head = imports.found.get(BASE, {}), imports.found.get(HEAD, {})
        for package in base.keys() & head.keys():
            modules = tuple(sorted({*base[package].asked} & {*head[package].asked}))
            if modules and not (imports.is_watched and modules in found[package]):
                found[package].setdefault(modules, []).append((base[package], head[package]))
    return found
