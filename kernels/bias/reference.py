"""The definition of both ops, in NumPy."""

import numpy as np


def bias_add(x: np.ndarray, bias: np.ndarray, channel_axis: int, out: np.ndarray | None) -> np.ndarray:
    per_channel = bias.reshape(bias.shape + (1,) * (x.ndim - 1 - channel_axis))
    with np.errstate(all="ignore"):  # as on every backend, inf and NaN are results, not errors
        return np.add(x, per_channel, out=out)


def bias_add_grad(dy: np.ndarray, channel_axis: int) -> np.ndarray:
    dtype = dy.dtype.newbyteorder("=")
    other_axes = tuple(axis for axis in range(dy.ndim) if axis != channel_axis)
    with np.errstate(all="ignore"):
        if dtype == np.float64 and dy.size:
            return _pairwise_sum(np.moveaxis(dy, channel_axis, -1).reshape(-1, dy.shape[channel_axis]))
        return dy.sum(other_axes, dtype=np.float64 if dtype.kind == "f" else dtype).astype(dtype)


def _pairwise_sum(rows: np.ndarray) -> np.ndarray:
    """Column sums with each addition's rounding error added back, as float64 has no wider type to sum in."""
    lost = np.zeros(rows.shape[1])
    while len(rows) > 1:
        half = len(rows) // 2
        a, b = rows[:half], rows[half : 2 * half]
        total = a + b
        b_as_added = total - a
        lost += ((a - (total - b_as_added)) + (b - b_as_added)).sum(axis=0)
        rows = np.concatenate([total, rows[2 * half :]])
    return np.where(np.isfinite(lost), rows[0] + lost, rows[0])
