"""The summary benchmarks' inputs, expected answers and peers."""

import math
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import peers
from .inputs import random_values

# Mixed inputs repeat after this many elements: too many for a branch predictor to learn.
_PERIOD = 100_003
_BYTES_AROUND_TAG = 9  # for a tag of 1 to 120 bytes

MIXED_TAGS = (
    *("lr", "loss", "accuracy", "eval/loss", "train/perplexity", "eval/précision", "温度/gpu0"),
    *(
        f"layer_{layer}/{part}/{statistic}"
        for layer in range(12)
        for part in ("mlp", "attention/query", "norm")
        for statistic in ("rms", "gradient_norm")
    ),
)
TAG_DTYPES = {"bytes": "S", "str": "U", "object": "O", "StringDType": "T"}


class Case(NamedTuple):
    shape: tuple[int, ...]
    names: tuple[str, ...] = MIXED_TAGS
    value: float | None = None  # None for random values
    kind: str = "bytes"

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def tags(self) -> np.ndarray:
        names = np.array(self.names)
        if self.kind == "bytes":
            names = np.strings.encode(names)
        # Converted last, so that every element of an object array is an object of its own.
        return names[np.resize(self._choices(), self.shape)].astype(TAG_DTYPES[self.kind], copy=False)

    def values(self) -> np.ndarray:
        return np.resize(self._period_values(), self.shape)

    def tag_bytes(self) -> int:
        lengths = np.array([len(name.encode()) for name in self.names])[self._choices()]
        periods, rest = divmod(self.size, len(lengths))
        return int(periods * lengths.sum() + lengths[:rest].sum())

    def output_bytes(self) -> int:
        return self.tag_bytes() + _BYTES_AROUND_TAG * self.size

    def check(self, summary: bytes) -> None:
        pairs = zip(self._choices().tolist(), self._period_values().tolist(), strict=True)
        period = b"".join(encoded_scalar(self.names[choice], value) for choice, value in pairs)
        if len(summary) != self.output_bytes():
            raise AssertionError(f"the summary has {len(summary)} bytes, not {self.output_bytes()}")
        for start in range(0, len(summary), len(period)):
            if not period.startswith(summary[start : start + len(period)]):
                raise AssertionError(f"the summary is wrong within {len(period)} bytes of byte {start}")

    def _choices(self) -> np.ndarray:
        return np.random.default_rng(1).integers(len(self.names), size=min(self.size, _PERIOD))

    def _period_values(self) -> np.ndarray:
        shape = (min(self.size, _PERIOD),)
        return random_values(shape, seed=2) if self.value is None else np.full(shape, self.value, np.float32)


def encoded_scalar(name: str, value: float) -> bytes:
    tag = name.encode()
    return bytes([0x0A, len(tag) + 7, 0x0A, len(tag)]) + tag + struct.pack("<Bf", 0x15, value)


def tensorflow_summary(case: Case) -> Callable[[], Any]:
    """The op alone: its inputs are tensors already, and its result stays one."""
    tf = peers.tensorflow()
    tags, values = tf.constant(case._replace(kind="bytes").tags()), tf.constant(case.values())
    case.check(tf.raw_ops.ScalarSummary(tags=tags, values=values).numpy())
    return lambda: tf.raw_ops.ScalarSummary(tags=tags, values=values)
