"""A comparison as a terminal table, Markdown or JSON."""

from .documents import as_json, as_markdown
from .selfcheck import print_selfcheck
from .table import print_comparison

__all__ = ["as_json", "as_markdown", "print_comparison", "print_selfcheck"]
