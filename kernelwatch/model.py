"""What is measured, who measures it, and what comes of that: one definition of each."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, structs

BASE, HEAD = "base", "head"
SIDES = (BASE, HEAD)
PYTHON_VERSION = r"\d+\.\d+t?"  # as users name one
CHECKOUT, WHEELS = "project", "asv-build-cache"  # asv's names for these folders of a build
MODULE_KEY = "suite_module"  # in benchmarks.json, for a benchmark that is not asv's


class Work(Struct, frozen=True):
    """What one call has to do."""

    bytes_moved: int | float = 0
    bytes_written: int | float = 0  # the part of `bytes_moved` that is stores
    flops: int | float = 0
    items: int | float = 0
    device: str = "cpu"


@dataclass(frozen=True)
class Machine:
    name: str
    details: dict[str, str]  # asv's machine fields, and "gpu" where there is one


class Benchmark(Struct, eq=False):
    """A function to measure and its grid of parameters, as discovery found them."""

    name: str
    module: str = ""
    target: str = ""  # how a worker finds it in its module
    param_names: list[str] = []
    params: list[list[str]] = []  # the repr of each value, by axis
    version: str = ""
    type: str = "time"  # or "track", "memory", "peakmemory", or whatever a tracker calls itself
    unit: str = "seconds"
    timeout: float | None = None
    rounds: int = 0  # if it asks for a number
    is_raw: bool = False  # asv's `timeraw_`
    cache_key: str | None = None  # the same for benchmarks that share a `setup_cache`
    check_key: str | None = None  # the same for those that share their `setup` and `check_answer`
    cache_timeout: float | None = None
    threshold: float | None = None
    higher_is_better: bool = False
    work: list[Work | None] = []  # for each case, if it states any
    peers: list[str] = []
    holds: str = ""  # a port, lock or process that its module keeps from being imported
    listing: dict[str, Any] = {}  # its other fields in asv's benchmarks.json

    @property
    def groups(self) -> tuple[str, str]:
        """The names of its module and of its grid, which pytest lists as one test for each case."""
        return self.module, self.name.partition("[")[0]

    @property
    def command(self) -> str:
        """If it runs a program that `--command` has named."""
        return self.name.removeprefix("$ ") if self.is_raw and self.name.startswith("$ ") else ""

    def unlike(self, unit: str, param_names: Sequence[str]) -> str:
        """Why values that were measured in that form cannot be divided by its own, if they cannot."""
        if unit != self.unit:
            return f"its unit was {unit}, and is {self.unit}"
        places = zip(param_names, self.param_names, strict=False)
        if any(old != new and (old in self.param_names or new in param_names) for old, new in places):
            return f"its parameters were ({', '.join(param_names)}), and are ({', '.join(self.param_names)})"
        return ""

    def cases(self) -> Iterator["Case"]:
        stated = itertools.chain(self.work, itertools.repeat(None))
        for values, work in zip(itertools.product(*self.params), stated, strict=False):
            yield Case(case_name(self.name, values), self, values, work)


class Case(Struct, frozen=True, eq=False):
    """One benchmark with one choice of parameters."""

    name: str  # as asv's `-b` sees it: "bias.BiasAdd.time_forward('8x8', 'native')"
    benchmark: Benchmark
    values: tuple[str, ...]
    work: Work | None = None


def case_name(benchmark: str, values: Sequence[str]) -> str:
    return f"{benchmark}({', '.join(values)})" if values else benchmark


def case_names(benchmark: str, params: Sequence[Sequence[str]]) -> list[str]:
    """In the order of asv's results."""
    return [case_name(benchmark, values) for values in itertools.product(*params)]


@dataclass(frozen=True)
class Suite:
    """The benchmarks, which always come from the working tree."""

    folder: Path
    root: Path  # of the project
    kind: Literal["asv", "pytest", "statement"] = "asv"
    arguments: tuple[str, ...] = ()  # for pytest; or the statements and commands, as JSON
    files: tuple[str, ...] = ()  # from `root`: the tests to collect, if not all in `folder`
    excluded: tuple[Path, ...] = ()  # environments, results and the site, which may lie inside it
    timeout: float = 60.0  # for a benchmark that sets none
    import_timeout: float = 600.0
    attributes: Mapping[str, Any] = field(default_factory=dict)  # override the benchmarks' own
    packages: tuple[str, ...] = ()  # those of all compared builds, which tests must not take from the tree
    tree: Path | None = None  # the checkout of the repository that the builds come from, if there is one
    private_files: Path | None = None  # lists the fixed paths at which each side needs a file of its own

    @property
    def place_in_repository(self) -> str | None:
        """None for a suite that has a repository of its own."""
        folder = self.folder.resolve()
        return str(folder.relative_to(self.tree)) if self.tree and folder.is_relative_to(self.tree) else None


@dataclass(frozen=True, eq=False)
class Installation:
    """The files of a build, as far as two builds can differ in them."""

    home: Path
    files: Mapping[str, str]  # the digest of each, by its path from `home`
    import_roots: tuple[str, ...]  # the folders under `home` that modules are imported from
    foundation: str  # a digest of what lies beneath: the interpreter, libraries and extra variables
    digest: str  # of all that
    own_files: frozenset[str] = frozenset()  # those of `files` that are the project's, and no dependency's
    sources: Mapping[str, str] = field(default_factory=dict)  # the commit's files, by their path in it
    members: tuple[str, ...] = ()  # the folders of the commit that hold a distribution
    began: float = math.inf  # when it was built, as files are dated
    finished: float = math.inf


@dataclass(frozen=True, eq=False)
class Contender:
    """Anything that can take a sample of a case: a build, or a peer library beside one."""

    name: str
    python: Path
    environ: Mapping[str, str]
    installation: Installation | None = None
    path: Path | None = None  # a folder of packages that goes first on the import path
    peer: str | None = None


class Samples(Struct, omit_defaults=True):
    """What one contender's process gave in one round. Times are seconds a call."""

    values: list[float]  # a few that stand for all
    offset: float = 0.0  # the log ratio to the round's first contender, from samples taken back to back
    error: float | None = None  # of that, as far as one round can tell
    mean: float | None = None  # over all `calls`, the slow ones too
    calls: int = 1
    number: int = 1  # calls in a sample
    layout: int = 0  # names the import that the process was forked from, whose bias it shares
    first: float | None = None  # the seconds of the process's first call
    memory: int | None = None  # the bytes that this call added at its peak, if it was weighed


Round = dict[str, Samples]  # by contender


class Problem(Struct, frozen=True, omit_defaults=True):
    """Why a contender gave no value."""

    kind: Literal["skipped", "failed"]
    reason: str
    is_blocked: bool = False  # it may well be able to run, so that its absence could hide a slowdown


Basis = Literal["measured", "identical", "untouched"]


class Measurement(Struct, omit_defaults=True):
    """All that is known about one case among some contenders."""

    name: str
    version: str = ""
    unit: str = "seconds"
    rounds: list[Round] = []
    problems: dict[str, Problem] = {}  # by contender
    basis: Basis = "measured"
    threshold: float | None = None  # the case's own
    higher_is_better: bool = False
    seconds: float = 0.0  # spent on it
    is_finished: bool = False  # false if the run was interrupted while this case still wanted rounds
    inputs: dict[str, str] = {}  # digests of the files outside the suite that it read
    is_of_bases_suite: bool = False  # the base cannot run it as it is in today's
    among: int = 0  # the most cases that any of its rounds has shared a false-alarm rate with

    def values_of(self, contender: str) -> list[float]:
        return [value for each in self.rounds if contender in each for value in each[contender].values]


class Coverage(Struct, omit_defaults=True):
    """How much of a change some cases have met. Files go by their path in a build, and functions by label."""

    called: set[str] = set()
    loaded: set[str] = set()
    unseen: set[str] = set()  # functions and files that ran, or may have, where no marker could tell

    @classmethod
    def of(cls, parts: Iterable["Coverage"]) -> "Coverage":
        """All of them together."""
        whole = cls()
        for part in parts:
            whole.called |= part.called
            whole.loaded |= part.loaded
            whole.unseen |= part.unseen
        return whole


class Gap(StrEnum):
    """Why changed code was not measured; the later say more."""

    NOT_RUN = "not run"
    NOT_BUILT = "in neither build"
    NOT_COMPARED = "run only by cases that could not be compared"
    UNSEEN = "not seen to run, though a compiler or another process had it"


class Unmeasured(Struct, frozen=True):
    """A changed function, or else file, that no verdict speaks for."""

    file: str
    function: str | None
    reason: Gap


class Function(Struct):
    """A function's own seconds for each call of a case, in two builds."""

    name: str
    file: str
    base_seconds: float
    head_seconds: float
    caller: str = ""  # for a function of another library, the project's or the suite's that leads to it

    @property
    def growth(self) -> float:
        return self.head_seconds - self.base_seconds


MANY = "(many functions)"  # the name of a cause that is a whole file


class Cause(Function):
    """A function that a part of a change in time is put down to. Its seconds are those of that part."""

    line: int | None = None
    is_changed: bool = False  # between the builds
    inner: Function | None = None  # where most of that part went, if not into its own time
    is_spread: bool = False  # over many functions under it


class Imported(Struct):
    """What it took one process to import one of the project's packages."""

    seconds: float
    memory: int
    asked: list[str]  # its modules that were imported from outside
    modules: dict[str, float]  # the own seconds of the dearest of its modules, and of other packages


class Stack(Struct, array_like=True):
    frames: list[str]  # outermost first
    base_seconds: float
    head_seconds: float


class Explanation(Struct):
    """Where the change in a case's time went."""

    case: str
    base: str
    head: str
    base_seconds: float
    head_seconds: float
    functions: list[Function]  # those that changed by more than the noise; the one that grew most is first
    stacks: list[Stack] = []
    differences: list[str] = []  # between the sides, besides the commits
    causes: list[Cause] = []

    def causes_for(self, base_seconds: float | None, head_seconds: float | None) -> list[Cause]:
        """Scaled to a verdict's times, which are the more exact. None if the profiles hardly show it."""
        if not (base_seconds and head_seconds and head_seconds != base_seconds):
            return []
        if math.log(self.head_seconds / self.base_seconds) / math.log(head_seconds / base_seconds) < 0.25:
            return []
        level = base_seconds / self.base_seconds
        stretch = (head_seconds - base_seconds) / (self.head_seconds - self.base_seconds)

        def scaled(function: Any) -> Any:
            base = max(level * function.base_seconds, -stretch * function.growth)
            return structs.replace(function, base_seconds=base, head_seconds=base + stretch * function.growth)

        return [
            structs.replace(scaled(each), inner=each.inner and scaled(each.inner)) for each in self.causes
        ]
