"""Comparisons, benches and explanations as a terminal table, Markdown or JSON."""

from .documents import as_json, as_markdown
from .table import print_comparison

__all__ = ["as_json", "as_markdown", "print_comparison"]
