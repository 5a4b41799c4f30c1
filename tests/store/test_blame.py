"""Which commits a change is put down to, from made-up pairs."""

import pytest

from kernelwatch.store.blame import Line
from kernelwatch.store.history import History

from ..site.synthetic import MadeUp, benchmark, measurement

CASE, OTHER = "suite.time_it", "suite.time_other"
IDENTICAL = {OTHER: measurement(OTHER, [(1, 1)], basis="identical")}


@pytest.mark.parametrize(
    ("pairs", "suspects"),
    [
        ({(0, 6): 2}, [(1, 2, 3, 4, 5, 6)]),
        ({(0, 6): 2, (4, 6): 1, (0, 1): 1}, [(2, 3, 4)]),
        ({(0, 6): 2, (5, 6): IDENTICAL, (2, 3): IDENTICAL}, [(1, 2, 4, 5)]),
        ({(0, 6): 2, (3, 2): 0.5}, [(3,)]),
        ({(0, 6): 2, (5, 6): 1.05}, [(6,), (1, 2, 3, 4, 5)]),  # a small step hides no large one
        ({(0, 6): 1.06, **{(at, at + 1): 1.01 for at in range(6)}}, [(1, 2, 3, 4, 5, 6)]),
    ],
)
def test_a_range_is_less_the_commits_that_other_pairs_clear(tmp_path, pairs, suspects):
    made_up = MadeUp(tmp_path, [benchmark(CASE), benchmark(OTHER)], ["Commit"] * 7)
    for ends, ratio in pairs.items():
        made_up.add_pair(*ends, ratio if ratio is IDENTICAL else {CASE: (1, ratio)})
    (ledger,) = History(made_up.results).ledgers("desk")
    depths = [at for at, commit in enumerate(made_up.hashes) if commit in ledger.row_of]
    line = Line(ledger, [ledger.row_of[made_up.hashes[at]] for at in depths], depths)
    assert list(map(line.suspects, line.steps[0])) == suspects
