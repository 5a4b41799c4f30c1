"""What the public classes share: the ways to load layers, and to freeze them."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from kernels._runtime.arrays import Array, on_device_of

from . import checks, importers, native
from .frozen import Frozen, PackedFrozen
from .layers import Layers, placed


class Network(Layers):
    @classmethod
    def from_torch(cls, arrays: Any, *, prefix: str = "", **options: Any) -> Self:
        """Copy PyTorch's module with its options, or a state dict's weights whose names have `prefix`.

        The dtype is float32 unless the weights are float64.
        """
        if not isinstance(arrays, Mapping):
            module = arrays.get_submodule(prefix.removesuffix(".")) if prefix else arrays
            arrays, own = importers.read_module(module, cls._CELL.family)
            options, prefix = own | options, ""
        params, found = importers.read_state_dict(importers.under(prefix, arrays))
        options = found | cls._options_in(params) | options
        dtype = checks.checked_dtype(options["dtype"])
        with on_device_of(*params.values()):
            copies = {name: array.astype(dtype, order="C") for name, array in params.items()}
            copies = placed(copies, options.get("backend"))
        return cls(params=copies, **options)

    @classmethod
    def from_onnx(cls, model: Any, *, nodes: Sequence[str] | None = None, **options: Any) -> Self:
        """Copy the layers of an ONNX file or model: all of this kind, or the `nodes` of these names."""
        from .onnx_importer import read_layers

        params, batch_first = read_layers(model, cls._CELL.family.upper(), nodes)
        options.setdefault("batch_first", batch_first)
        return cls.from_torch(params, **options)

    @classmethod
    def _options_in(cls, params: Mapping[str, Array]) -> dict[str, Any]:
        """The cell's own options that these weights imply."""
        return {}

    def freeze(self, precision: str | None = None) -> Frozen[Self]:
        """A snapshot of the weights and options for inference, which can also take one step at a time.

        `precision` may be "int8" or "bfloat16", and is by default the network's own.
        """
        like = next(iter(self.params.values()), None)
        params = self._checked_params(like)
        self._check_variant()
        precision = self._checked_precision(precision or self.precision, like, ("bfloat16", "int8"))
        is_native = self._BACKENDS.select(self.backend, like=like).run is native.run
        return (PackedFrozen if is_native and self.variant == "fused" else Frozen)(self, params, precision)
