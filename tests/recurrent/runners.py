"""Runs a training step on any backend, from host arrays to host arrays. To test a backend, list it below."""

import contextlib
from dataclasses import dataclass

import numpy as np

from kernels._runtime import cuda
from kernels.gru import GRU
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
        rows, columns = params["weight_hh_l0"].shape
        cell = GRU if rows == 3 * columns and "weight_hr_l0" not in params else LSTM
        return cell.from_torch(params, **self.options, **options)

    def state(self, case):
        return (self.put(case["h0"]), self.put(case["c0"])) if "c0" in case else self.put(case["h0"])

    def named(self, outputs):
        y, state = outputs
        states = {"hn": state[0], "cn": state[1]} if isinstance(state, tuple) else {"hn": state}
        return {name: self.get(value) for name, value in ({"y": y} | states).items()}

    def gradients(self, backward, case):
        upstream = (self.put(case[name]) for name in ("dy", "dhn", "dcn") if name in case)
        return {f"d{name}": self.get(value) for name, value in backward(*upstream).items()}

    def train(self, net, case):
        """The outputs under their names, and the gradients under "d" and theirs."""
        outputs, backward = net.vjp(self.put(case["x"]), self.state(case), case.get("lengths"))
        return self.named(outputs) | self.gradients(backward, case)

    def infer(self, net, case):
        return self.named(net(self.put(case["x"]), self.state(case), case.get("lengths")))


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
