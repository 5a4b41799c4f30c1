"""Stacked LSTM layers with all their gradients."""

from .network import LSTM, VARIANTS

__all__ = ["LSTM", "VARIANTS"]
