"""What discovery says about a suite, and the ways in which a case can give no value."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..errors import UsageError


@dataclass(frozen=True)
class Case:
    """One benchmark with one choice of parameters."""

    name: str  # as asv's `-b` sees it: "bias.BiasAdd.time_forward('8x8', 'native')"
    benchmark: str  # "bias.BiasAdd.time_forward"
    index: int  # in the product of the benchmark's `params`
    params: dict[str, str]  # each parameter's name, and the repr of its value
    version: str
    type: str  # "time", "track", "memory", "peakmemory", or whatever a tracker calls itself
    unit: str
    timeout: float | None
    setup_once: bool
    cache_key: str | None  # the same for cases that share a `setup_cache`
    cache_timeout: float | None
    work: dict[str, float | str] | None  # the fields of what the class's `work` returns
    peers: Sequence[str]


@dataclass(frozen=True)
class Suite:
    cases: list[Case]
    errors: dict[str, str]  # why a module could not be imported, or a case's `work` raised


class NotMeasured(Exception):
    """A case gave no value. The message is a one-line reason; `output` is what the worker printed."""

    def __init__(self, reason: str, output: str = "") -> None:
        super().__init__(reason)
        self.output = output


class Skipped(NotMeasured):
    """The case does not apply to this commit, machine or peer."""


class PeerMissing(Skipped):
    """The peer's library is not installed."""


class Failed(NotMeasured):
    """The case raised, crashed, hung or gave a wrong answer."""


def matches(name: str, patterns: Sequence[str] | None) -> bool:
    """Whether asv's `-b` would pick this name. No pattern picks everything."""
    try:
        return not patterns or any([re.search(pattern, name) for pattern in patterns])  # noqa: C419
    except re.error as error:
        raise UsageError(f"-b {error.pattern!r} is not a regular expression: {error}") from error


def select(cases: Iterable[Case], patterns: Sequence[str] | None) -> list[Case]:
    return [case for case in cases if matches(case.name, patterns)]
