import pytest
from kernelwatch.bench.results import BenchRun
from kernelwatch.project import Machine

from kernelwatch.limits import Limits
from kernelwatch.store.bench import load_bench, save_bench


def test_a_limit_is_the_best_of_the_runs_on_as_many_threads(tmp_path):
    runs = [
        (8, Limits(900, [1, 2], [900, 900], [900, 900], [900, 900])),
        (2, Limits(100, [1, 2], [50, 10], [40, 30], [20, 20])),
        (2, Limits(90, [1, 2], [40, 20], [45, 5], [10, 25])),
    ]
    for day, (threads, limits) in enumerate(runs, 1):
        run = BenchRun(f"2026-01-0{day}T00:00:00+00:00", {}, threads, {}, {"cpu": limits}, [])
        save_bench(tmp_path, Machine("box", {}), run)
    best = load_bench(tmp_path, "box").limits["cpu"]
    assert [best.flops, *best.read, *best.write, *best.copy] == pytest.approx([100, 50, 20, 45, 30, 20, 25])
