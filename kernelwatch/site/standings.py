"""Where each case stands now.

Its value and rate are those of the newest commit that has any.
Its share of the limit and its ratio to a peer each come whole from one `kernelwatch bench` run, since
times from different runs differ by the machine's drift.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..formatting import share_text, value_text
from ..limits import assumed_limits, did_no_work, rate
from ..model import Case
from ..store.bench import PeerResult
from ..store.ledger import SUITE_EDITED
from ..store.races import Race, newest_with_each_peer
from .model import ShownProblem, Testbed
from .words import Words, lead_words

_PAST_THE_LIMIT = "over 100% as it beat the probe that measures the limit"


class Rival(NamedTuple):
    """A peer, in the newest run that has it."""

    name: str
    race: Race
    lead: float  # ours: above 1, we are the better
    low: float | None
    high: float | None

    @property
    def result(self) -> PeerResult:
        return self.race.result.peers[self.name]

    @property
    def is_clear(self) -> bool:
        return bool(self.low and self.high and not self.low <= 1 <= self.high)

    @property
    def words(self) -> Words:
        return lead_words(self.lead, self.low, self.high, self.race.result.unit, self.name)


@dataclass(eq=False)
class Standing:
    testbed: Testbed
    column: int
    row: int | None  # of the newest value
    problem: ShownProblem | None  # if one came after that value
    problem_row: int  # where that problem began
    changed: float = 0  # when the last commit with a confirmed change was made

    @property
    def case(self) -> Case:
        return self.testbed.ledger.cases[self.column]

    @cached_property
    def value(self) -> float:
        return (
            math.nan
            if self.row is None or self.problem
            else float(self.testbed.measured[self.row, self.column])
        )

    @cached_property
    def did_no_work(self) -> bool:
        work, cpus = self.case.work, self.testbed.details.get("num_cpu", "")
        if not work or self.case.benchmark.unit != "seconds":
            return False
        limits = next(filter(None, (placed.run.limits_for(work) for placed in self.testbed.runs[::-1])), None)
        if not limits and cpus.isdecimal() and int(cpus):
            limits = assumed_limits(work.device, int(cpus))
        return did_no_work(work, self.value, limits)

    @property
    def has_failed(self) -> bool:
        """Or is lost."""
        return bool(self.problem and self.problem.verdict != "skipped")

    @property
    def is_sound(self) -> bool:
        """Whether today's code may be credited with what was measured."""
        return not self.problem and not self.did_no_work

    @property
    def races(self) -> list[Race]:
        return self.testbed.races[self.column] if self.is_sound else []

    @property
    def stand_in(self) -> Race | None:
        """The run that gives the value of a case which no commit has."""
        return None if math.isfinite(self.value) else next(iter(self.races), None)

    @cached_property
    def bounded(self) -> Race | None:
        """The newest run that measured the limit too, if that bounds this case."""
        race = next((race for race in self.races if race.run.limits_for(race.result.work)), None)
        return race if race and race.share else None

    @property
    def share(self) -> float | None:
        return self.bounded.share if self.bounded else None

    @cached_property
    def rivals(self) -> list[Rival]:
        sign, found = -1 if self.case.benchmark.higher_is_better else 1, []
        for name, race in newest_with_each_peer(self.races).items():
            peer = race.result.peers[name]
            low, high = (each**sign if each and each > 0 else None for each in (peer.low, peer.high)[::sign])
            found.append(Rival(name, race, peer.ratio**sign if peer.ratio > 0 else 0.0, low, high))
        return found

    @property
    def best_rival(self) -> Rival | None:
        return min(self.rivals, key=lambda rival: rival.lead, default=None)

    @property
    def note(self) -> str:
        testbed, notes = self.testbed, []
        if self.problem:
            return ": ".join(filter(None, self.problem))
        if self.row is not None and self.row < testbed.newest:
            notes.append(f"at {testbed.commits[self.row].short}")
        if self.row is not None and testbed.ledger.is_edited[testbed.rows[self.row], self.column]:
            notes.append(SUITE_EDITED)
        if self.did_no_work:
            notes.append("faster than the hardware allows")
        return ", ".join(notes)

    def source(self, race: Race) -> dict[str, Any]:
        """Which run a figure is from."""
        placed = self.testbed.placed(race.run)
        is_old = self.changed > placed.seconds
        return {
            "run": f"{placed.mark}{'*' * is_old}",
            "source": placed.description + ". The case has changed since." * is_old,
        }

    def figures(self) -> dict[str, Any]:
        """As static/standings.js shows them. Each has its text, and a `key` to sort by."""
        unit, found = self.case.benchmark.unit, dict[str, Any](note=self.note)
        if self.problem or self.did_no_work:
            found["badge"] = self.problem.verdict if self.problem else "did no work"
        race = self.stand_in
        if math.isfinite(value := race.value if race else self.value):
            found["value"] = {
                "text": value_text(value, unit),
                "key": value,
                **(self.source(race) if race else {}),
            }
            if unit == "seconds" and self.is_sound and (speed := rate(self.case.work, value)):
                found["rate"] = {"text": value_text(*speed), "key": speed[0]}
        if self.bounded and self.share:
            share, *notes = share_words(self.bounded)
            text, _, limit = share.partition(" ")
            details = [f"{limit}, at {value_text(self.bounded.value, unit)}", *notes]
            found["share"] = {
                "text": text,
                "details": details,
                "key": self.share,
                **self.source(self.bounded),
            }
        if rival := self.best_rival:
            values = f"{value_text(rival.race.value, unit)} against {value_text(rival.result.value, unit)}"
            found["peer"] = {
                "text": rival.words.text,
                "details": list(filter(None, [rival.words.interval, values])),
                "tone": ("bad", "good")[rival.lead > 1] * rival.is_clear,
                "key": rival.lead,
                **self.source(rival.race),
            }
        return found


def limit_name(race: Race) -> str:
    """What bounds the case."""
    work = race.result.work
    limits = race.run.limits_for(work)
    assert work and limits
    is_arithmetic = work.flops / limits.flops >= limits.least_seconds(work)
    return f"the {work.device.upper()}'s {'arithmetic' if is_arithmetic else 'bandwidth'}"


def share_words(race: Race) -> list[str]:
    """With an explanation, where it needs one."""
    if not race.share:
        return []
    return [
        f"{share_text(race.share)} of {limit_name(race)}",
        *[_PAST_THE_LIMIT] * (round(race.share, 2) > 1),
    ]


def standings(testbed: Testbed) -> list[Standing]:
    """One for each case."""
    has_value = np.isfinite(testbed.measured)
    last = len(testbed.commits) - 1
    last_rows = np.where(has_value.any(axis=0), last - has_value[::-1].argmax(axis=0), -1).tolist()
    problems: dict[int, tuple[ShownProblem | None, int]] = {}
    for row, found in enumerate(testbed.problems):
        for column, problem in found.items():
            if row > last_rows[column]:
                problems[column] = problem, row if column in testbed.onsets[row] else problems[column][1]
    return [
        Standing(testbed, column, row if row >= 0 else None, *problems.get(column, (None, last)))
        for column, row in enumerate(last_rows)
    ]
