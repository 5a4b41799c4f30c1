"""`torch.nn.LSTM` on our kernels."""

from typing import Any

import torch

from kernels._rnn.torch import Module

from . import network
from .equations import PEEPHOLES


class LSTM(Module, torch.nn.LSTM):  # type: ignore[misc]
    """A `torch.nn.LSTM`, with its arguments, attributes, state dict and initial weights.

    Tensors cross to the kernels and back without copies. The keyword-only options are `kernels.lstm.LSTM`'s.
    """

    _NETWORK, _PARENT = network.LSTM, torch.nn.LSTM

    def __init__(
        self,
        *arguments: Any,
        peephole: bool = False,
        cell_clip: float | None = None,
        variant: str = "fused",
        **options: Any,
    ) -> None:
        super().__init__(*arguments, **options)
        self.peephole, self.cell_clip, self.variant = peephole, cell_clip, variant
        if peephole:
            self._add_peepholes()

    def _add_peepholes(self) -> None:
        """After the other parameters of their layer and direction."""
        for names in self._all_weights:
            for name in names:
                self._parameters[name] = self._parameters.pop(name)
            for name in (stem + names[0].removeprefix("weight_ih") for stem in PEEPHOLES):
                self.register_parameter(
                    name, torch.nn.Parameter(self.weight_hh_l0.new_empty(self.hidden_size))
                )
                torch.nn.init.uniform_(getattr(self, name), -(self.hidden_size**-0.5), self.hidden_size**-0.5)
                names.append(name)
        self._flat_weights_names = list(self._parameters)
        self._init_flat_weights()

    def _options(self) -> dict[str, Any]:
        return super()._options() | {
            "proj_size": self.proj_size,
            "peephole": self.peephole,
            "cell_clip": self.cell_clip,
        }

    def _autocast_dtypes(self, carried: Any, is_ragged: bool) -> tuple[Any, ...]:
        if self.proj_size:
            return torch.bfloat16, carried
        return (carried if is_ragged else torch.bfloat16,) * 2

    def extra_repr(self) -> str:
        shown = (
            f", {name}={value!r}" for name in ("peephole", "cell_clip") if (value := getattr(self, name))
        )
        return super().extra_repr() + "".join(shown)
