"""Runs a training step on any backend, from host arrays to host arrays. To test a backend, list it below."""

import contextlib
from dataclasses import dataclass

import numpy as np

from kernels._runtime import cuda
from kernels.lstm import LSTM, VARIANTS
from tests.cuda.devices import DEVICES, using


@dataclass(frozen=True)
class Runner:
    backend: str
    variant: str

    def __str__(self):
        return f"{self.backend}-{self.variant}"

    @contextlib.contextmanager
    def ready(self):
        """Entered around each test: the place to skip it, or to set a device up."""
        yield self

    def put(self, array):
        """A host array, copied to where this backend wants it."""
        return np.array(array)

    def get(self, array):
        return np.array(array)

    @property
    def options(self):
        return {"backend": self.backend, "variant": self.variant}

    def network(self, params, **options):
        return LSTM.from_torch(params, **self.options, **options)

    def train(self, net, case):
        """The outputs under their names, and the gradients under "d" and theirs."""
        x, h0, c0, dy, dhn, dcn = (self.put(case[name]) for name in ("x", "h0", "c0", "dy", "dhn", "dcn"))
        (y, (hn, cn)), backward = net.vjp(x, (h0, c0), case.get("lengths"))
        gradients = {f"d{name}": value for name, value in backward(dy, dhn, dcn).items()}
        return {name: self.get(value) for name, value in ({"y": y, "hn": hn, "cn": cn} | gradients).items()}

    def infer(self, net, case):
        y, (hn, cn) = net(
            self.put(case["x"]), (self.put(case["h0"]), self.put(case["c0"])), case.get("lengths")
        )
        return {"y": self.get(y), "hn": self.get(hn), "cn": self.get(cn)}


@dataclass(frozen=True)
class DeviceRunner(Runner):
    device: str

    def __str__(self):
        return f"{self.device}-{self.variant}"

    @contextlib.contextmanager
    def ready(self):
        with using(self.device):
            yield self

    def put(self, array):
        return cuda.require().asarray(array)

    def get(self, array):
        return array.get()


REFERENCE = Runner("reference", "basic")
BLOCK, FUSED = Runner("native", "block"), Runner("native", "fused")
RUNNERS = [REFERENCE, BLOCK, FUSED]
RUNNERS += [DeviceRunner("cuda", variant, device) for variant in VARIANTS for device in DEVICES]
