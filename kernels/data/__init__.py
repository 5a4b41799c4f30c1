"""Lazy, immutable pipelines of elements, with map and filter fusion."""

from .dataset import AUTOTUNE, Dataset
from .plan.fusion import Options
from .trace.purity import pure

__all__ = ["AUTOTUNE", "Dataset", "Options", "pure"]
