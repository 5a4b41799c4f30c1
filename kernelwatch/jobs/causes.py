"""Finds, unasked, the causes of a comparison's largest changes."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..measure.rounds.processes import Processes
from ..measure.schedule.loop import Budget
from ..measure.schedule.state import CaseState
from ..model import Measurement, Suite
from ..terminal import say
from ..verdict import Comparison, Judgement, Verdict
from ..verdict.costs import largest_of
from .options import Options
from .profiling import NotExplained, Profiling, can_be_profiled
from .sides import Side

# For each case. The round that is under way at the limit is given up.
BUDGET, LIMIT, FEWEST_ROUNDS = 13.0, 15.0, 3


def find_causes(
    comparison: Comparison,
    suite: Suite,
    base: Side,
    head: Side,
    states: Sequence[CaseState],
    options: Options,
) -> Iterator[tuple[Judgement, str]]:
    """Of cases that were measured just now. Yields each as it gets them, with "time" or "memory".

    A failure costs only that case's causes.
    """
    able = {each.name: each for each in states if each.cases and each.new_rounds and can_be_profiled(each)}
    cases = [found for found in comparison.judgements if found.name in able]
    for found, what in _largest(cases, head.project.settings.explain):
        try:
            with Processes() as processes:
                _explain(
                    comparison,
                    found,
                    what,
                    able[found.name],
                    Profiling(processes, suite, base, head, options.cpus),
                )
        except Exception as error:
            say(f"{found.name} is not explained: {error}")
        else:
            yield found, what


def _largest(cases: Sequence[Judgement], most: int) -> Iterator[tuple[Judgement, str]]:
    def of_time(verdict: Verdict) -> Iterator[tuple[Judgement, str]]:
        largest = [found for found in cases if found.verdict is verdict][:most]
        return ((found, "time") for found in largest if not found.is_profiled)

    heavier = [
        (memory.base - memory.head, at)
        for at, found in enumerate(cases)
        if (memory := found.memory) and memory.verdict is Verdict.SLOWER
    ]
    yield from of_time(Verdict.SLOWER)
    yield from ((cases[at], "memory") for _, at in sorted(heavier)[:most])
    yield from of_time(Verdict.FASTER)


def _explain(
    comparison: Comparison, found: Judgement, what: str, judged: CaseState, profiling: Profiling
) -> None:
    """In rounds of its own, which start from what the verdict's have learnt about the case."""
    if min(cost.own for cost in judged.costs) > LIMIT:
        raise NotExplained("its calls take too long; `kernelwatch explain` has the time")
    state = replace(judged, measurement=Measurement(judged.name), costs=(), new_rounds=0, stored=None)
    limit = threading.Timer(LIMIT, profiling.processes.cancel)
    limit.start()
    try:
        if what == "memory" and (memory := found.memory):
            memory.causes = largest_of(profiling.memory(state), memory.head - memory.base)
        else:
            comparison.explain(found, profiling.time(state, Budget(BUDGET), FEWEST_ROUNDS))
    finally:
        limit.cancel()
