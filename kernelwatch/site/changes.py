"""The overview's news, under the commits that it can have come with."""

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from ..formatting import counted
from ..model import Case
from ..store.between import judge_case
from ..store.blame import Depths, Span, Step, overlapping
from ..store.ledger import SUITE_EDITED, Pair
from ..verdict import DEFAULT_THRESHOLD, Judgement, Verdict
from ..verdict.comparison import OtherCost
from ..verdict.turns import sample_change
from . import findings
from .findings import KINDS, Finding
from .model import Commit, ShownProblem, Testbed
from .standings import Standing

LISTED_COMMITS, LISTED_FINDINGS, LISTED_SUSPECTS = 50, 20, 20
# Unpaired values carry the machine's drift. This is asv's own default for reporting a step in them.
LEAST_UNCONFIRMED_CHANGE = 0.05


@dataclass
class Change:
    suspects: list[Commit]  # the newest few, newest first
    oldest: Commit
    count: int  # of them all
    findings: list[Finding]  # the first few
    kinds: list[str]  # of them all
    link: str

    def tally(self, start: int) -> str:
        return "Also " + ", ".join(f"{count:,} {kind}" for kind, count in Counter(self.kinds[start:]).items())


class Changes:
    def __init__(self, testbed: Testbed) -> None:
        self._testbed, self._line = testbed, testbed.line
        self._as_measured: dict[int, list[Step]] = defaultdict(list)
        for step in testbed.steps:
            self._as_measured[step.column].append(step)
        self._steps = defaultdict(list, {column: list(steps) for column, steps in self._line.steps.items()})
        self._creeps = set(self._unexplained_creeps())
        for step in self._creeps:
            self._steps[step.column].append(step)
        self._placed: set[Step] = set()  # by the values as measured
        self._suspects = functools.cache(self._find_suspects)

    def last_change(self, column: int) -> float:
        """When the last commit was made that a confirmed change of the case may have come with."""
        steps = self._steps.get(column, ())
        return max(
            (self._testbed.commit_at(self._suspects(step)[-1]).seconds or 0 for step in steps), default=0
        )

    def confirmed(self) -> list[Change]:
        """The newest at which something changed or broke, newest first."""
        testbed, steps = self._testbed, self._reported(itertools.chain(*self._steps.values()))
        others: dict[Depths, list[Finding]] = defaultdict(list)
        for row, onsets in enumerate(testbed.onsets):
            began = [
                (testbed.ledger.cases[at], each) for at, each in onsets.items() if each.verdict != "skipped"
            ]
            for suspects, found in self._of_problems(row, began).items():
                others[suspects] += found
        for suspects, finding in self._other_costs():
            others[suspects].append(finding)
        newest = _newest_first({*steps, *others})[:LISTED_COMMITS]
        return [self._change(each, steps[each], others[each]) for each in newest]

    def unconfirmed(self) -> list[Change]:
        steps = self._reported(self._testbed.steps, LEAST_UNCONFIRMED_CHANGE)
        changes = (
            self._change(suspects, news, [], is_confirmed=False)
            for suspects in _newest_first(steps)
            if (news := list(filter(self._is_news, steps[suspects])))
        )
        return list(itertools.islice(changes, LISTED_COMMITS))

    def broken(self, standings: list[Standing]) -> list[Change]:
        """The cases that are failed or lost now, under the commit where that began."""
        by_row = defaultdict(list)
        for standing in standings:
            if standing.problem and standing.has_failed:
                by_row[standing.problem_row].append((standing.case, standing.problem))
        return [
            self._change(suspects, [], found)
            for row in sorted(by_row, reverse=True)
            for suspects, found in self._of_problems(row, by_row[row]).items()
        ]

    def _of_problems(
        self, row: int, problems: list[tuple[Case, ShownProblem]]
    ) -> dict[Depths, list[Finding]]:
        """Any commit since the last that ran the case may have broken it."""
        testbed, by_last = self._testbed, defaultdict(list)
        for case, problem in problems:
            column = testbed.ledger.column_of[case.name]
            ran = (
                at
                for at in reversed(range(row))
                if column in testbed.problems[at] or math.isfinite(testbed.measured[at, column])
            )
            by_last[next(ran, None)].append((case, problem))
        found: dict[Depths, list[Finding]] = defaultdict(list)
        for last, own in by_last.items():
            suspects = (testbed.depths[row],) if last is None else self._line.uncleared(last, row)
            found[suspects] += findings.of_problems(own)
        return found

    def _other_costs(self) -> Iterator[tuple[Depths, Finding]]:
        """As with times, the shortest pair has the news."""
        testbed = self._testbed
        told: dict[tuple[str, str, str], list[Span]] = defaultdict(list)
        for span in self._line.spans:
            for cost in (each for each in span.pair.other_costs if each.verdict is not Verdict.INCONCLUSIVE):
                earlier, column = told[cost[:3]], testbed.ledger.column_of.get(cost.name)
                is_gone = column is None and cost.name.removeprefix("import ") not in span.pair.imports
                if is_gone or any(each.base < span.head and span.base < each.head for each in earlier):
                    continue
                earlier.append(span)
                suspects = self._line.uncleared(span.base, span.head, functools.partial(_share, cost, column))
                case = None if column is None else testbed.ledger.cases[column]
                yield (
                    suspects,
                    findings.of_other_cost(cost, case, self._extent(span.base, span.head, suspects)),
                )

    def _unexplained_creeps(self) -> Iterator[Step]:
        """Those that the confirmed pairs among their commits do not account for."""
        thresholds = [each or DEFAULT_THRESHOLD for each in self._testbed.thresholds]
        for creep in self._testbed.ledger.fit.creeps(self._testbed.rows, thresholds):
            step = Step(*creep[:3], math.log(creep.ratio))
            found = overlapping(step, self._steps[step.column])
            rest = step.change - sum(other.change for other in found)
            least = max(math.log1p(thresholds[creep.column]), math.log(creep.high / creep.ratio))
            if not found or (
                rest * step.change > 0 and abs(rest) > least and all(o[:2] != step[:2] for o in found)
            ):
                yield step

    def _find_suspects(self, step: Step) -> Depths:
        """Where pairs leave several, one step in the values as measured may show most of the change."""
        depths = self._testbed.depths
        if depths[step.head] - depths[step.base] == 1:
            return (depths[step.head],)
        suspects = self._line.suspects(step)
        for other in overlapping(step, self._as_measured[step.column]) if step.change else ():
            inside = tuple(each for each in suspects if depths[other.base] < each <= depths[other.head])
            if other.change / step.change > 0.5 and inside and inside != suspects:
                self._placed.add(step)
                return inside
        return suspects

    def _reported(self, steps: Iterable[Step], default: float = 0) -> dict[Depths, list[Step]]:
        """By their suspects, as far as the project's thresholds and first commits let them through."""
        testbed, found = self._testbed, defaultdict(list)
        for step in steps:
            if abs(step.change) >= math.log1p(testbed.thresholds[step.column] or default):
                suspects = self._suspects(step)
                if testbed.commit_at(suspects[-1]).order > testbed.starts[step.column]:
                    found[suspects].append(step)
        return found

    def _judged(self, step: Step) -> Judgement | None:
        base, head = self._testbed.rows[[step.base, step.head]].tolist()
        return judge_case(self._testbed.ledger, base, head, step.column, by_series=step in self._creeps)

    def _is_news(self, step: Step) -> bool:
        """Whether a step in the values as measured is neither confirmed nor refuted."""
        depths, confirmed = self._testbed.depths, overlapping(step, self._steps[step.column])
        if any(
            depths[step.base] < each <= depths[step.head]
            for other in confirmed
            for each in self._suspects(other)
        ):
            return False
        found = self._judged(step)
        if not found or found.verdict is Verdict.SAME or found.base_value is None or found.head_value is None:
            return False
        # If pairs were inconclusive, the step stands only if they lean well toward it.
        return sample_change(found.base_value, found.head_value) / step.change > 0.5

    def _change(
        self, suspects: Depths, steps: list[Step], others: list[Finding], *, is_confirmed: bool = True
    ) -> Change:
        testbed = self._testbed

        def kind(step: Step) -> str:
            is_worse = (step.change > 0) != testbed.ledger.cases[step.column].benchmark.higher_is_better
            return ("faster", "slower")[is_worse] if is_confirmed else "unconfirmed"

        steps = sorted(
            steps, key=lambda step: (KINDS.index(kind(step)), step in self._creeps, -abs(step.change))
        )
        found = [*(self._finding(step, kind(step)) for step in steps[:LISTED_FINDINGS]), *others]
        found.sort(key=lambda each: KINDS.index(each.kind))
        kinds = sorted([*map(kind, steps), *(each.kind for each in others)], key=KINDS.index)
        head = testbed.depths.index(suspects[-1])
        base = max((at for at in range(head) if testbed.depths[at] < suspects[0]), default=None)
        return Change(
            list(map(testbed.commit_at, suspects[::-1][:LISTED_SUSPECTS])),
            testbed.commit_at(suspects[0]),
            len(suspects),
            found[:LISTED_FINDINGS],
            kinds,
            "" if base is None else testbed.comparison_link(base, head),
        )

    def _finding(self, step: Step, kind: str) -> Finding:
        found, is_creep = self._judged(step), step in self._creeps
        assert found
        remarks = self._extent(step.base, step.head, self._suspects(step))
        if step in self._placed:
            remarks.append("and placed by the values as measured")
        elif is_creep:
            remarks.append("by several pairs together")
        if SUITE_EDITED in found.reason:
            remarks.append(SUITE_EDITED)
        view = {"evidence": "series"} if is_creep else {}
        return findings.of_step(self._testbed, step, kind, found, remarks, **view)

    def _extent(self, base: int, head: int, suspects: Sequence[int]) -> list[str]:
        """Of the evidence, where that is wider than the heading."""
        testbed = self._testbed
        span = testbed.depths[head] - testbed.depths[base]
        text = f"measured over {counted(span, 'commit')} since {testbed.commits[base].short}"
        return [text] * (span > len(suspects))


def _share(cost: OtherCost, column: int | None, pair: Pair) -> float | None:
    """0 if the pair has judged that cost, and found no change."""
    if column is None:
        is_judged = cost.name.removeprefix("import ") in pair.imports
    else:
        is_judged = pair.memory is not None and math.isfinite(pair.memory[1, column])
    return 0 if is_judged and all(each[:2] != cost[:2] for each in pair.other_costs) else None


def _newest_first(suspects: Iterable[Depths]) -> list[Depths]:
    return sorted(suspects, key=lambda depths: depths[::-1], reverse=True)
