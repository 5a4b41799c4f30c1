"""Run `asv run` over scratch commits while a busy loop comes and goes, and print both series.

`level` makes twenty commits that change nothing; `creep` makes ten that each add 1% more real work.
Run `python -m scripts.history_drift level` from the repository root.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

from kernelwatch.store.history import History
from kernelwatch.verdict import DEFAULT_THRESHOLD
from tests.scratch_project import ScratchProject

from .validation.__main__ import under

SCENARIOS = {"level": [1.0] * 21, "creep": [1.01**step for step in range(11)]}
SUITE = """
import hashlib, toy

class Work:
    version = "1"
    setup_once = True

    def setup(self):
        self.data = b"x" * round(500_000 * toy.SCALE)
        self.values = [1] * round(10_000 * toy.SCALE)

    def time_hash(self):
        hashlib.sha256(self.data)

    def time_sum(self):
        sum(self.values)
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.history_drift", description=__doc__)
    parser.add_argument("scenario", choices=list(SCENARIOS))
    parser.add_argument("--budget", default="10", help="seconds of pairing a commit (default: %(default)s)")
    args = parser.parse_args()
    scales = SCENARIOS[args.scenario]

    with tempfile.TemporaryDirectory() as folder:
        scratch = ScratchProject(folder, Path(folder, "env"), suite=SUITE)
        scratch.git("update-ref", "-d", "HEAD")  # the history begins with the first of ours
        commits = [scratch.commit(files={"toy.py": f"SCALE = {scale}"}) for scale in scales]
        scratch.asv("setup")
        with under("busy"):
            scratch.asv("run", "ALL", env={"KERNELWATCH_PAIR_BUDGET": args.budget}, timeout=None)
        history = History(scratch.results)
        (ledger,) = history.ledgers(*history.machines)

    cases, rows = [case.name for case in history.cases], np.array([ledger.row_of[each] for each in commits])
    truth = np.array(scales)[:, None]
    for title, values in ("As measured", ledger.measured[rows]), ("Drift-free", ledger.level[rows]):
        errors = np.abs(values / values[0] / truth - 1).max(axis=0)
        listed = ", ".join(f"{case} {error:.1%}" for case, error in zip(cases, errors, strict=True))
        print(f"{title}, largest error against the first commit: {listed}")
    for creep in ledger.fit.creeps(rows, [DEFAULT_THRESHOLD] * len(cases)):
        print(
            f"Creep in {cases[creep.column]} from commit {creep.base} to {creep.head}: "
            f"{creep.ratio:.3f} ({creep.low:.3f} to {creep.high:.3f})"
        )


if __name__ == "__main__":
    main()
