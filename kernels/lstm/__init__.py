"""Stacked LSTM layers with all their gradients."""

from kernels._rnn.layers import VARIANTS

from .network import LSTM

__all__ = ["LSTM", "VARIANTS"]
