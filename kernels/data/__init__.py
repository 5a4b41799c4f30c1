"""Lazy, immutable pipelines of elements, with map and filter fusion."""

from .dataset import Dataset
from .fusion import Options
from .purity import pure

__all__ = ["Dataset", "Options", "pure"]
