"""Stacked LSTM layers with all their gradients."""

from kernels._rnn.network import VARIANTS

from .network import LSTM

__all__ = ["LSTM", "VARIANTS"]
