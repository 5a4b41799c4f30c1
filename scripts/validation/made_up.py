"""The `kernelwatch` command on simulated lanes, which leaves only the tool's own work to be timed."""

import contextlib
import random
import sys

from kernelwatch import cli
from kernelwatch.jobs import measuring

from .simulation import Machine, SimulatedLanes, Workload


class _Lanes(SimulatedLanes, contextlib.nullcontext):
    enter_result = None

    def __init__(self, *arguments: object) -> None:
        super().__init__(lambda name: Workload(1e-5), Machine(lanes=2), random.Random(0))


if __name__ == "__main__":
    vars(measuring)["RealLanes"] = _Lanes
    sys.exit(cli.main())
