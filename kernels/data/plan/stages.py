"""The stages of a pipeline: frozen nodes, each of which reads the one before it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

from ..blocks import Block
from .epochs import Epochs


class Step(NamedTuple):
    """One of the user's functions."""

    function: Callable[..., Any]
    is_filter: bool
    threads: int = 1  # that call it at once, if it is not traced
    device: Any = None  # the GPU that is current while it is called, if the source is on one


@dataclass(frozen=True, eq=False, repr=False)
class Stage:
    @property
    def dependencies(self) -> Sequence[Any]:
        return ()

    def with_dependencies(self, dependencies: Sequence[Any]) -> Self:
        return self


@dataclass(frozen=True, eq=False, repr=False)
class Tensors(Stage):
    """A source of the elements in `block`."""

    block: Block
    sliced: bool


@dataclass(frozen=True, eq=False, repr=False)
class Range(Stage):
    numbers: range


@dataclass(frozen=True, eq=False, repr=False)
class Generated(Stage):
    make_iterator: Callable[[], Iterable[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Transform(Stage):
    source: Stage

    @property
    def dependencies(self) -> Sequence[Any]:
        return (self.source,)

    def with_dependencies(self, dependencies: Sequence[Any]) -> Self:
        return replace(self, source=dependencies[0])


@dataclass(frozen=True, eq=False, repr=False)
class Repeat(Transform):
    count: int | None  # None never ends


@dataclass(frozen=True, eq=False, repr=False)
class Take(Transform):
    count: int


@dataclass(frozen=True, eq=False, repr=False)
class Shard(Transform):
    count: int
    index: int


class Skip(Shard):
    """The one shard of one, from the element at `index` on."""


@dataclass(frozen=True, eq=False, repr=False)
class Shuffle(Transform):
    buffer_size: int
    seed: int
    epochs: Epochs | None  # shared by all datasets made from this one; None if all passes are alike


@dataclass(frozen=True, eq=False, repr=False)
class Prefetch(Transform):
    count: int


@dataclass(frozen=True, eq=False, repr=False)
class Batch(Transform):
    size: int
    drop_remainder: bool


@dataclass(frozen=True, eq=False, repr=False)
class Apply(Transform):
    """Passes each element through functions."""

    # One step, or the two stages that were fused: joining lists instead would make fusion quadratic.
    parts: "Step | tuple[Apply, Apply]"

    def steps(self) -> list[Step]:
        steps, pending = [], [self]
        while pending:
            parts = pending.pop().parts
            if isinstance(parts, Step):
                steps.append(parts)
            else:
                pending += reversed(parts)
        return steps


class Map(Apply):
    """Its steps are all maps."""


class Filter(Apply):
    """Its steps are all filters."""


class MapAndFilter(Apply):
    """Has steps of both kinds."""
