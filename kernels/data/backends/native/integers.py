"""Integer operations with a constant, as the parameters of a few general loops."""

from typing import NamedTuple

import numpy as np


def limits(dtype: np.dtype) -> tuple[int, int]:
    count = 1 << 8 * dtype.itemsize
    return (-count // 2, count // 2 - 1) if dtype.kind == "i" else (0, count - 1)


class Affine(NamedTuple):
    """`x * factor + term`, which overflows unless `low <= x <= high`."""

    factor: int
    term: int
    low: int
    high: int

    @property
    def parameters(self) -> tuple[int, ...]:
        return self.factor, self.term, self.low, self.high - self.low

    def giving(self, least: int, greatest: int) -> "Affine | None":
        """For just the x whose results lie within these bounds; None if there are none."""
        factor, term, low, high = self
        if factor == 0:
            return self if least <= term <= greatest else None
        first, last = (least - term, greatest - term) if factor > 0 else (greatest - term, least - term)
        low, high = max(low, -(-first // factor)), min(high, last // factor)
        return Affine(factor, term, low, high) if low <= high else None

    def then(self, later: "Affine", *, is_checked: bool) -> "Affine | None":
        both = self.giving(later.low, later.high) if is_checked else self
        return both and both._replace(
            factor=self.factor * later.factor, term=self.term * later.factor + later.term
        )


def affine(name: str, constant: int, dtype: np.dtype, *, is_checked: bool) -> Affine | None:
    forms = {
        "add": (1, constant),
        "subtract": (1, -constant),
        "subtract_from": (-1, constant),
        "multiply": (constant, 0),
        "negative": (-1, 0),
        "left_shift": (1 << constant if 0 <= constant < 64 else 0, 0),
    }
    if name not in forms:
        return None
    anywhere = Affine(*forms[name], *limits(dtype))
    return anywhere.giving(*limits(dtype)) if is_checked else anywhere


def has_an_absolute(dtype: np.dtype) -> Affine:
    """Changes nothing, but overflows where `abs` does."""
    least, greatest = limits(dtype)
    return Affine(1, 0, least + (least < 0), greatest)


def within(name: str, constant: int, dtype: np.dtype) -> tuple[int, int] | None:
    """A comparison as the first value that passes, and how many follow it, round the end of the type."""
    least, greatest = limits(dtype)
    ranges = {
        "less": (least, constant - 1),
        "less_equal": (least, constant),
        "greater": (constant + 1, greatest),
        "greater_equal": (constant, greatest),
        "equal": (constant, constant),
        "not_equal": (constant + 1, constant + greatest - least),
    }
    low, high = ranges.get(name, (1, 0))
    return (low, high - low) if low <= high else None


def and_xor(name: str, constant: int) -> tuple[int, int] | None:
    """The bits to keep, and those to flip then."""
    masks = {
        "bitwise_and": (constant, 0),
        "bitwise_or": (~constant, constant),
        "bitwise_xor": (-1, constant),
        "invert": (-1, -1),
    }
    return masks.get(name)


def division(divisor: int, dtype: np.dtype) -> tuple[int, int, int]:
    """The divisor, and the factor and the shift that stand for it. It is not a power of two."""
    bits, length = 8 * dtype.itemsize, divisor.bit_length()
    if dtype.kind == "i":
        return divisor, (1 << bits - 1 + length) // divisor + 1, length - 1
    return divisor, ((1 << length) - divisor << bits) // divisor + 1, length - 1
