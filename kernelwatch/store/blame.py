"""Which commits of one line of history a change can have come with."""

import functools
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .ledger import FASTER, REVERSED, SAME, SLOWER, Ledger, Pair

Depths = tuple[int, ...]  # of commits, oldest first: how many precede each on the line


class Step(NamedTuple):
    """A change in one case between two positions of a line."""

    base: int
    head: int
    column: int
    change: float  # a log ratio


class Span(NamedTuple):
    """A pair, from the older of its positions to the newer."""

    base: int
    head: int
    pair: Pair


class Line:
    """Its positions are those of `rows`, which are the ledger's, oldest first."""

    def __init__(self, ledger: Ledger, rows: Sequence[int], depths: Sequence[int]) -> None:
        self.ledger, self.depths = ledger, depths
        position = {row: at for at, row in enumerate(rows)}
        ends = ((position.get(pair.base), position.get(pair.head), pair) for pair in ledger.pairs.values())
        spans = (
            Span(base, head, pair) if base < head else Span(head, base, pair.reversed())
            for base, head, pair in ends
            if base is not None and head is not None
        )
        self.spans = sorted(spans, key=lambda span: (span.head - span.base, span.head))
        self._ending_at: dict[int, list[Span]] = defaultdict(list)
        for span in self.spans:
            self._ending_at[span.head].append(span)

    @functools.cached_property
    def steps(self) -> dict[int, list[Step]]:
        """By column, those that pairs confirm. A long pair counts unless shorter ones have half its news."""
        found: dict[int, list[Step]] = defaultdict(list)
        for base, head, pair in self.spans:
            if not len(columns := np.flatnonzero((pair.verdicts == SLOWER) | (pair.verdicts == FASTER))):
                continue
            changes = np.nan_to_num(pair.changes[columns])
            surely = np.fmin(np.abs(changes), np.abs(np.log(pair.numbers[1:3, columns])).min(axis=0))
            for column, change, least in zip(columns.tolist(), changes.tolist(), surely, strict=True):
                step = Step(base, head, column, change)
                known = (
                    abs(each.change) for each in overlapping(step, found[column]) if each.change * change > 0
                )
                if sum(known) <= least / 2:
                    found[column].append(step)
        return found

    def suspects(self, step: Step) -> Depths:
        def share_of(pair: Pair) -> float | None:
            verdict, (ratio, low, high) = pair.verdicts[step.column], pair.numbers[:3, step.column]
            if verdict == SAME and np.isnan(low):  # the change does not reach the case
                return 0
            if verdict not in REVERSED or not (step.change and low > 0):
                return None
            own, *ends = np.log([ratio, low, high]) / step.change
            return max(0, own) if verdict == SAME or max(ends) < 0.5 else None

        return self.uncleared(step.base, step.head, share_of)

    def uncleared(
        self, base: int, head: int, share_of: Callable[[Pair], float | None] = lambda pair: None
    ) -> Depths:
        """The commits after `base` up to `head`, less those that identical builds or other pairs clear.

        `share_of` says how much of the change a pair has, or None if that may be half of it or more.
        """
        inside = [each for at in range(base, head + 1) for each in self._ending_at[at] if each.base >= base]
        left = set(self._commits(base, head))
        identical = [self._commits(*each[:2]) for each in inside if each.pair.is_identical]
        left = left.difference(*identical) or left
        shares = [(share_of(each.pair), self._commits(*each[:2])) for each in inside if len(left) > 1]
        small = [(share, commits) for share, commits in shares if share is not None]
        cleared = 0.0
        # If each commit is cleared by some pair, the change has crept in, and all are to blame.
        if left.difference(*(commits for _, commits in small)):
            for share, commits in sorted(small, key=lambda each: -len(each[1])):
                if not left.isdisjoint(commits) and (cleared := cleared + share) < 0.5:
                    left.difference_update(commits)
        return tuple(sorted(left))

    def _commits(self, base: int, head: int) -> range:
        return range(self.depths[base] + 1, self.depths[head] + 1)


def overlapping(step: Step, others: Sequence[Step]) -> list[Step]:
    return [other for other in others if other.base < step.head and step.base < other.head]
