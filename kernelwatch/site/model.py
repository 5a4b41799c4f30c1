"""The History, as the pages arrange it: by machine, environment and branch."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple
from urllib.parse import urlencode

import numpy as np
from numpy.typing import NDArray

from ..digests import digest_of_bytes
from ..formatting import counted
from ..model import Case
from ..store.bench import BenchRun
from ..store.blame import Line, Step
from ..store.history import History
from ..store.ledger import NO_REASON, Ledger
from ..store.network import Indices, Numbers
from ..store.races import Race, races_by_case
from .names import case_link

TAGS = "tagged commits"  # stands for a branch; git allows no space in the name of a real one
_INCIDENTAL = re.compile(r" \(\S+\.pyx?(:\d+)?\)|\b0x[0-9a-f]+|\btmp\w+|\d+")


@dataclass(frozen=True)
class Commit:
    hash: str
    short: str
    subject: str
    seconds: float | None  # when it was made
    tags: tuple[str, ...]
    order: int  # later commits have more

    @property
    def date(self) -> str:
        return "" if self.seconds is None else datetime.fromtimestamp(self.seconds, UTC).date().isoformat()


class ShownProblem(NamedTuple):
    verdict: str  # "failed", "lost" or "skipped"
    reason: str

    def continues(self, earlier: "ShownProblem") -> bool:
        """Whether it is the same trouble, which may since have moved to another line, file or address."""
        gists = {_INCIDENTAL.sub("", each.reason) for each in (self, earlier)}
        return self.verdict == earlier.verdict and (len(gists) == 1 or NO_REASON.reason in gists)


@dataclass(eq=False)
class Testbed:
    """One branch's share of a ledger: the results that may share a line.

    Its arrays have a row for each of `commits`, oldest first, and a column for each case.
    """

    __test__ = False  # whatever pytest reads into the name

    ledger: Ledger
    branch: str
    commit_at: Callable[[int], Commit]  # by how many commits precede it on the branch, measured or not
    depths: list[int]  # of those that it shows
    runs: list["PlacedRun"]  # of `kernelwatch bench`, oldest first
    thresholds: list[float | None]  # each case's own
    starts: list[float]  # for each case, the `order` of the commit after which its changes are reported
    machine_label: str = ""
    label: str = ""  # with the environment and the branch, where there are others
    steps: list[Step] = field(default_factory=list)  # those that asv finds in the values as measured

    @cached_property
    def commits(self) -> list[Commit]:
        return list(map(self.commit_at, self.depths))

    @cached_property
    def line(self) -> Line:
        return Line(self.ledger, self.rows.tolist(), self.depths)

    @cached_property
    def rows(self) -> Indices:
        """In the ledger."""
        return np.array([self.ledger.row_of[commit.hash] for commit in self.commits])

    @cached_property
    def measured(self) -> Numbers:
        return self.ledger.measured[self.rows]

    @cached_property
    def level(self) -> Numbers:
        return self.ledger.level[self.rows]

    @cached_property
    def chains(self) -> NDArray[np.int32]:
        return self.ledger.fit.chains[self.rows]

    @cached_property
    def problems(self) -> list[dict[int, ShownProblem]]:
        """For each row, by column. A case that is skipped after it has had values is lost."""
        had_value = np.logical_or.accumulate(np.isfinite(self.measured))
        return [
            {
                column: ShownProblem(
                    "lost" if each.kind == "skipped" and had[column] else each.kind, each.reason
                )
                for column, each in self.ledger.problems[row].items()
            }
            for row, had in zip(self.rows.tolist(), had_value.tolist(), strict=True)
        ]

    @cached_property
    def onsets(self) -> list[dict[int, ShownProblem]]:
        """For each row, the problems that begin there. A commit that did not run the case ends none."""
        last: dict[int, tuple[int, ShownProblem]] = {}
        found: list[dict[int, ShownProblem]] = [{} for _ in self.commits]
        valued = np.cumsum(np.isfinite(self.measured), axis=0)
        for row, problems in enumerate(self.problems):
            for column, problem in problems.items():
                values, earlier = last.get(column, (-1, problem))
                if values != valued[row, column] or not problem.continues(earlier):
                    found[row][column] = problem
                last[column] = valued[row, column], problem
        return found

    @cached_property
    def newest(self) -> int:
        """The last row that `asv run` measured. Any after it were only compared."""
        return max(row for row, commit in enumerate(self.commits) if commit.hash in self.ledger.files)

    @property
    def details(self) -> dict[str, str]:
        return self.ledger.files[self.commits[self.newest].hash].details

    @cached_property
    def races(self) -> list[list[Race]]:
        return races_by_case([placed.run for placed in self.runs], self.ledger.cases)

    def placed(self, run: BenchRun) -> "PlacedRun":
        return next(placed for placed in self.runs if placed.run is run)

    @cached_property
    def view(self) -> dict[str, str]:
        """Its address. It names all three, so that it still holds when the site has more of any."""
        return {"machine": self.ledger.machine, "environment": self.ledger.environment, "branch": self.branch}

    @cached_property
    def slug(self) -> str:
        digest = digest_of_bytes(repr(self.view).encode())[:8]
        return f"{re.sub('[^A-Za-z0-9]+', '-', self.ledger.machine)[:60]}-{digest}"

    def page(self, kind: str) -> str:
        return f"{kind}-{self.slug}.html"

    def case_link(self, case: Case) -> str:
        return case_link(case, self.view)

    def comparison_link(self, base: int, head: int, **more: str) -> str:
        ends = {"base": self.commits[base].short, "head": self.commits[head].short}
        return "compare.html#" + urlencode({**self.view, **ends, **more})


class PlacedRun(NamedTuple):
    run: BenchRun
    number: int  # among the machine's runs
    seconds: float  # when its commit was made, or else when it ran

    @property
    def mark(self) -> str:
        """A to Z, then A2 and so on: a digit beside a figure would read as a power."""
        lap, letter = divmod(self.number, 26)
        return chr(ord("A") + letter) + (str(lap + 1) if lap else "")

    @property
    def description(self) -> str:
        run = self.run
        commit = f"at {run.commit[:8]}{' with edits' * run.edited}" if run.commit else "commit not recorded"
        date = run.date[:16].replace("T", " ")
        return f"Run {self.mark}: {date} UTC, {commit}, {counted(run.threads, 'thread')}"


@dataclass
class Site:
    history: History
    project: str
    project_url: str | None  # both are None unless they are web addresses
    commit_url: str | None
    range_spec: str | None = None
    tool: str = "asv"  # whose commands the pages suggest
    commits: list[Commit] = field(default_factory=list)  # of all testbeds, oldest first
    testbeds: list[Testbed] = field(default_factory=list)  # the first is the front page's
    unplaced: list[str] = field(default_factory=list)  # measured commits that are on no published branch
    is_cut_off: bool = False  # whether some of those lie beyond the end of a shallow clone
    # By benchmark: at how many commits it had another "version", or other "axes".
    left_out: dict[str, Counter[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.project_url, self.commit_url = (
            url if url and url.lower().startswith(("http://", "https://")) else None
            for url in (self.project_url, self.commit_url)
        )

    @property
    def ledgers(self) -> list[Ledger]:
        return list(dict.fromkeys(testbed.ledger for testbed in self.testbeds))
