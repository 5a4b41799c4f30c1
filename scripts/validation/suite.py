"""The scratch project's asv suite."""

import importlib


class Planted:
    params = [
        "short_call",
        "compute_one_thread",
        "memory_one_thread",
        "compute_two_threads",
        "bias_two_threads",
    ]
    param_names = ["workload"]
    setup_once = True

    def setup(self, workload: str) -> None:
        self.call = getattr(importlib.import_module("workloads"), workload)()

    def time_call(self, workload: str) -> None:
        self.call()
