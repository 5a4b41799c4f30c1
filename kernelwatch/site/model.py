"""What the site shows, whichever files it was read from."""

import ast
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import urlencode

import numpy as np
from numpy.typing import NDArray

from ..limits import Limits
from ..model import Work

Numbers = NDArray[np.float64]

# A pair's verdicts are positions in this list; 0 is a case that the pair did not cover.
VERDICTS = ("", "slower", "faster", "same", "inconclusive", "new", "lost", "failed", "skipped")


def parameter_text(representation: str) -> str:
    """A parameter value for reading: asv stores its `repr`, which puts strings in quotes."""
    if representation[:1] in ("'", '"'):
        try:
            return str(ast.literal_eval(representation)) or representation
        except (ValueError, SyntaxError):
            pass  # an object whose own repr starts with a quote
    return representation


@dataclass(frozen=True)
class Commit:
    hash: str
    short: str
    subject: str
    made: datetime
    tags: tuple[str, ...]
    depth: int | None  # how many commits precede it on its branch; None for a tag off every branch

    @property
    def date(self) -> str:
        return self.made.date().isoformat()


@dataclass(eq=False)
class Benchmark:
    name: str
    title: str
    unit: str
    axes: dict[str, list[str]]  # the values of each parameter, as asv stores them
    code: str
    version: str | None
    cases: list["Case"] = field(default_factory=list, repr=False)

    @property
    def family(self) -> str:
        return self.name.partition(".")[0]


@dataclass(eq=False)
class Case:
    column: int  # in a testbed's arrays
    benchmark: Benchmark
    params: tuple[str, ...]
    work: Work = field(default_factory=Work)  # of one timed call, if the benchmark states it

    @cached_property
    def name(self) -> str:
        """The name that asv's `-b` matches."""
        return f"{self.benchmark.name}({', '.join(self.params)})" if self.params else self.benchmark.name

    @cached_property
    def settings(self) -> dict[str, str]:
        return dict(zip(self.benchmark.axes, map(parameter_text, self.params), strict=True))

    @cached_property
    def title(self) -> str:
        return f"{self.benchmark.title} ({self.label()})" if self.params else self.benchmark.title

    def label(self, axes: list[str] | None = None) -> str:
        """The values on `axes`, with the parameter's name where a bare value would say nothing."""
        settings = {name: self.settings[name] for name in (self.settings if axes is None else axes)}
        return ", ".join(
            f"{name}={text}"
            if text in ("True", "False", "None") or text.lstrip("-").replace(".", "").isdigit()
            else text
            for name, text in settings.items()
        )

    def link(self, **view: str) -> str:
        filters = {f"p-{name}": value for name, value in zip(self.benchmark.axes, self.params, strict=True)}
        return "case.html#" + urlencode({"benchmark": self.benchmark.name, **filters, **view})


class Problem(NamedTuple):
    verdict: str  # "failed", "lost" or "skipped"
    reason: str


class Step(NamedTuple):
    """A change in one case between two rows of a testbed."""

    base: int
    head: int
    column: int
    ratio: float
    low: float = np.nan
    high: float = np.nan


@dataclass
class Pair:
    """Two commits that were timed in alternation. The arrays run over cases."""

    base: int
    head: int
    verdicts: NDArray[np.uint8]
    numbers: Numbers  # ratio, low, high, the base's value, the head's value
    reasons: dict[int, str]


class Peer(NamedTuple):
    value: float
    ratio: float  # its value over ours, from one side-by-side run


@dataclass(eq=False)
class Testbed:
    """One machine, environment and branch: the results that may share a line.

    Its arrays have a row for each of `commits`, oldest first, a column for each case, and NaN where
    nothing is known.
    """

    __test__ = False  # whatever pytest reads into the name

    number: int
    label: str
    machine: str
    environment: str
    details: dict[str, Any]
    commits: list[Commit]
    measured: Numbers
    problems: list[dict[int, Problem]]  # for each row, by column
    level: Numbers  # the drift-free series, and its interval
    low: Numbers
    high: Numbers
    chains: NDArray[np.int32]  # two rows of a column can be compared by `level` if they are equal here
    steps: list[Step] = field(default_factory=list)  # those that asv finds in the unpaired values
    pairs: list[Pair] = field(default_factory=list)
    creeps: list[Step] = field(default_factory=list)  # confirmed over a range, though no one commit shows it
    peers: dict[int, dict[str, Peer]] = field(default_factory=dict)  # by column and name
    limits: dict[str, Limits] = field(default_factory=dict)  # by device
    peer_run: str = ""  # when the peers and limits were measured

    @property
    def overview_page(self) -> str:
        return f"overview-{self.number}.html" if self.number else "index.html"

    @property
    def pictures_page(self) -> str:
        return f"pictures-{self.number}.html" if self.number else "pictures.html"

    def case_link(self, case: Case) -> str:
        return case.link(machine=self.label)

    def benchmark_link(self, benchmark: Benchmark) -> str:
        return "case.html#" + urlencode({"benchmark": benchmark.name, "machine": self.label})

    def comparison_link(self, base: int, head: int) -> str:
        view = {"machine": self.label, "base": self.commits[base].short, "head": self.commits[head].short}
        return "compare.html#" + urlencode(view)


@dataclass
class Site:
    project: str
    project_url: str  # both are empty unless they are web addresses
    commit_url: str
    benchmarks: list[Benchmark] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    commits: list[Commit] = field(default_factory=list)  # of all testbeds, oldest first
    testbeds: list[Testbed] = field(default_factory=list)  # the first is the front page's
    unplaced: list[str] = field(default_factory=list)  # measured commits that are on no published branch
