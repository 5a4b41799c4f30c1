"""Stacked GRU layers with all their gradients."""

from kernels._rnn.layers import VARIANTS

from .network import GRU

__all__ = ["GRU", "VARIANTS"]
