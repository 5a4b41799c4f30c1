"""Seeded inputs. A change to the values here changes what is measured: raise the users' `version`."""

import math

import numpy as np

# Drawing half a gigabyte would take longer than timing it, so a block repeats. Its length is prime,
# so that the repeats never line up with rows, and a kernel that reads the wrong row is caught.
_BLOCK_LENGTH = 1_000_003


def random_values(shape: tuple[int, ...], seed: int) -> np.ndarray:
    """float32 values from 0.5 to 1.5: far enough from zero that a skipped element shows in a sum."""
    size = math.prod(shape)
    block = np.random.default_rng(seed).random(min(size, _BLOCK_LENGTH), np.float32) + np.float32(0.5)
    return np.resize(block, shape)
