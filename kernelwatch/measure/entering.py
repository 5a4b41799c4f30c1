"""Enters in a trial what its players gave in one round."""

import math
import os
import statistics
from collections.abc import Sequence

from ..limits import assumed_limits, did_no_work
from ..model import Problem
from ..verdict.agreement import bears_out
from ..verdict.turns import KEPT_VALUES, condense
from .sampling import Player
from .trial import Company, Trial

_NO_WORK = Problem("failed", "did no work: its rate is far beyond any hardware")


def enter_round(trial: Trial, players: Sequence[Player], *, is_recorded: bool) -> None:
    trial.measurement.problems |= {player.name: _NO_WORK for player in players if _did_no_work(player)}
    players = [player for player in players if player.name in trial.live]
    if not players:
        return
    samples = {}
    for player in players:
        kept = (is_recorded and player.settings.most_samples) or KEPT_VALUES
        samples[player.name] = condense(player.turns, players[0].turns, player.pace.number, kept)
        if trial.company is not Company.TOGETHER:
            samples[player.name].error = None  # the machine may have drifted between the turns
        if later := [turn[0] for turn in player.turns if turn[0] != player.first_value]:
            before = trial.warm_seconds.get(player.name, math.inf)
            trial.warm_seconds[player.name] = min(before, statistics.median(later))
    trial.measurement.rounds.append(samples)
    trial.new_rounds += 1
    if trial.new_rounds == 1 and trial.stored and bears_out(trial.measurement, trial.stored):
        trial.measurement.rounds[:0] = trial.stored.rounds
        trial.measurement.among, trial.reused_rounds = trial.stored.among, len(trial.stored.rounds)
    trial.call_seconds = sum(player.cost for player in players)


def _did_no_work(player: Player) -> bool:
    work, typical = player.case.work, statistics.median(map(min, player.turns))
    return bool(work and did_no_work(work, typical, assumed_limits(work.device, os.cpu_count() or 1)))
