"""The `kernelwatch` command with made-up rounds, which leaves only the tool's own work to be timed."""

import random
import sys

from kernelwatch import cli
from kernelwatch.measure import campaign
from kernelwatch.measure.lane import Lane
from kernelwatch.measure.sampling import Plan
from kernelwatch.measure.seat import Batch
from kernelwatch.measure.trial import Trial
from kernelwatch.model import BASE, HEAD, Samples
from kernelwatch.verdict.evidence import THOROUGH_CALLS
from kernelwatch.verdict.turns import KEPT_VALUES

NOISE = 0.01


def take_round(lane: Lane, batch: Batch, trial: Trial, plan: Plan) -> None:
    values = [1e-5] * KEPT_VALUES
    offsets = {BASE: 0.0, HEAD: random.gauss(0, NOISE)}
    trial.measurement.rounds.append(
        {side: Samples(values, offset, NOISE, values[0], THOROUGH_CALLS) for side, offset in offsets.items()}
    )
    trial.new_rounds += 1
    trial.is_watched = True


if __name__ == "__main__":
    vars(campaign)["take_round"] = take_round
    sys.exit(cli.main())
