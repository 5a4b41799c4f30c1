"""The scratch project's asv suite."""

import importlib

WORKLOADS = [
    "short_call",
    "compute_one_thread",
    "memory_one_thread",
    "compute_two_threads",
    "bias_two_threads",
]


class Planted:
    params = (WORKLOADS, [3, 5, 10])
    param_names = ["workload", "percent"]
    setup_once = True

    def setup(self, workload: str, percent: int) -> None:
        self.call = getattr(importlib.import_module("workloads"), workload)(percent)

    def time_call(self, workload: str, percent: int) -> None:
        self.call()
