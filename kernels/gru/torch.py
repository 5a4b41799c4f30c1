"""`torch.nn.GRU` on our kernels."""

from typing import Any

import torch

from kernels._rnn.torch import Module

from . import network


class GRU(Module, torch.nn.GRU):  # type: ignore[misc]
    """A `torch.nn.GRU`, with its arguments, attributes, state dict and initial weights.

    Tensors cross to the kernels and back without copies. `variant` is `kernels.gru.GRU`'s.
    """

    _NETWORK, _PARENT = network.GRU, torch.nn.GRU

    def __init__(self, *arguments: Any, variant: str = "fused", **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.variant = variant
