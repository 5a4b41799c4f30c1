"""The types of elements: their structure, and each leaf's dtype and shape."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._runtime.arrays import pooled_empty
from .elements import Structure, unflatten

Variant: TypeAlias = tuple[np.dtype, ...]  # a dtype for each leaf


class Leaf(NamedTuple):
    dtype: np.dtype
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.dtype.itemsize * math.prod(self.shape)


TAG = Leaf(np.dtype(np.uint8), ())
MOST_VARIANTS = 8  # the bits of a tag


@dataclass(frozen=True)
class Spec:
    """The type of the elements in a block.

    The branches of a function may give different dtypes, as `max(x, 0)` does. Each leaf is then stored in a
    dtype that holds them all exactly, and one more leaf, the tag, has bit n set for the nth of `variants`.
    """

    structure: Structure
    leaves: tuple[Leaf, ...]
    on_device: bool = False
    variants: tuple[Variant, ...] = ()

    @functools.cached_property
    def is_numeric(self) -> bool:
        return all(leaf.dtype.kind in "biufc" for leaf in self.leaves)

    @functools.cached_property
    def has_objects(self) -> bool:
        return any(leaf.dtype.hasobject for leaf in self.leaves)

    @functools.cached_property
    def nbytes(self) -> int:
        return sum(leaf.nbytes for leaf in self.leaves)

    @functools.cached_property
    def _hash(self) -> int:
        return hash((self.leaves, self.variants))

    def __hash__(self) -> int:
        return self._hash

    def __str__(self) -> str:
        def described(dtypes: Variant) -> str:
            names = (
                f"{dtype}{list(leaf.shape) or ''}" for dtype, leaf in zip(dtypes, self.leaves, strict=False)
            )
            return repr(unflatten(self.structure, map(_Text, names)))

        return " or ".join(map(described, self.variants or [tuple(leaf.dtype for leaf in self.leaves)]))

    def empty(self, length: int) -> tuple[np.ndarray, ...]:
        """Columns on the host for this many elements."""
        allocate: Any = np.empty if self.has_objects else pooled_empty
        return tuple([allocate((length, *shape), dtype) for dtype, shape in self.leaves])


class _Text(str):
    __repr__ = str.__str__


def promotions(variants: Sequence[Variant]) -> list[Variant]:
    """The variants, and then the others that a batch of some of them can have."""
    found = list(variants)
    for later in found:  # which grows
        for earlier in variants:
            if (promoted := tuple(map(np.promote_types, earlier, later))) not in found:
                found.append(promoted)
    return found
