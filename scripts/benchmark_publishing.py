"""Times `asv publish` on a long made-up history, with and without the plugin, and how fast the pages open.

From the repository's root: python -m scripts.benchmark_publishing --commits 2000 --cases 200
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
from playwright.sync_api import sync_playwright

from kernelwatch.limits import Limits
from kernelwatch.store.anchors import partners
from kernelwatch.store.pairs import KIND, Columns, PairRecord
from kernelwatch.store.records import write_record
from tests.site.browser import Visitor, launch
from tests.site.synthetic import ENVIRONMENT, MadeUp, benchmark

CASES_PER_BENCHMARK = 10
STOCK_CONF = "stock.conf.json"
PAIR_ERROR = 0.005


def make_history(folder: Path, commits: int, cases: int) -> MadeUp:
    """Every case is measured at every commit under drift, and paired as `asv run` pairs it."""
    work = [{"bytes_moved": 1e7, "flops": 1e7}] * CASES_PER_BENCHMARK
    benchmarks = [
        benchmark(f"family{number % 5}.Suite{number}.time_run", work=work, size=range(CASES_PER_BENCHMARK))
        for number in range(cases // CASES_PER_BENCHMARK)
    ]
    history = MadeUp(folder, benchmarks, [f"Made-up commit {number}" for number in range(commits)])
    names = [name for group in history.cases.values() for name in group]
    random = np.random.default_rng(0)
    shape = (commits, len(names))
    steps = np.where(random.random(shape) < 0.002, random.normal(0, 0.2, shape), 0)
    true = random.uniform(1e-3, 4e-3, len(names)) * np.exp(steps.cumsum(axis=0))
    position = {commit: number for number, commit in enumerate(history.hashes)}
    for head in range(commits):
        measured = true[head] * np.exp(random.normal(0, 0.02) + random.normal(0, 0.02, len(names)))
        history.add_result(head, dict(zip(names, measured.tolist(), strict=True)))
        for base in map(position.__getitem__, partners(history.hashes[:head][::-1])):
            ratio = true[head] / true[base] * np.exp(random.normal(0, PAIR_ERROR, len(names)))
            _add_pair(history, base, head, names, true[base], ratio)
    peers = {
        name: (seconds, {"peer": 2 * seconds}) for name, seconds in zip(names, true[-1].tolist(), strict=True)
    }
    history.add_bench(commits - 1, Limits(2e11, [1], [4e10], [4e10], [4e10]), peers)

    conf = json.loads((history.root / "asv.conf.json").read_text())
    history.write({STOCK_CONF: json.dumps({**conf, "plugins": [], "html_dir": "stock-html"})})
    return history


def _add_pair(
    history: MadeUp, base: int, head: int, names: list[str], before: np.ndarray, ratio: np.ndarray
) -> None:
    """Written without its samples, which publishing never reads."""
    low, high = ratio * (1 - 4 * PAIR_ERROR), ratio * (1 + 4 * PAIR_ERROR)
    numbers = {"ratio": ratio, "low": low, "high": high, "base_value": before, "head_value": before * ratio}
    cases: dict[str, Any] = {
        "name": names,
        "version": ["1"] * len(names),
        "verdict": np.select([low > 1, high < 1], ["slower", "faster"], "same").tolist(),
        "reason": [""] * len(names),
        "error": [PAIR_ERROR] * len(names),
        **{name: values.round(8 if "value" in name else 5).tolist() for name, values in numbers.items()},
    }
    summary = PairRecord(history.hashes[base], history.hashes[head], ENVIRONMENT, {}, Columns(**cases))
    write_record(history.results, history.machine("desk"), KIND, history.short(head), summary)


def time_publishing(history: MadeUp, *options: str) -> float:
    start = time.perf_counter()
    history.asv("publish", *options)
    return time.perf_counter() - start


def time_opening(site: Path, address: str) -> float:
    """Until the page is drawn, in a browser that has not seen it."""
    with sync_playwright() as playwright, launch(playwright) as browser:
        visitor = Visitor(browser)
        start = time.perf_counter()
        visitor.visit(site, address).page.evaluate("new Promise(requestAnimationFrame)")
        seconds = time.perf_counter() - start
        if visitor.complaints or visitor.texts("#problem"):
            raise SystemExit(f"{address} did not open: {visitor.complaints or visitor.texts('#problem')}")
        return seconds


def megabytes(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, default=2000)
    parser.add_argument("--cases", type=int, default=200, help=f"a multiple of {CASES_PER_BENCHMARK}")
    parser.add_argument("--keep", type=Path, help="a new folder to work in, which is left there")
    parser.add_argument("--rounds", type=int, default=1, help="alternating runs of each; the median is shown")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        history = make_history(args.keep or Path(folder), args.commits, args.cases)
        rounds = [
            (time_publishing(history, "--config", STOCK_CONF), time_publishing(history))
            for _ in range(args.rounds)
        ]
        stock, ours = map(statistics.median, zip(*rounds, strict=True))
        print(f"{args.commits} commits × {args.cases} cases")
        print(f"stock asv:       {stock:5.1f} s, {megabytes(history.root / 'stock-html'):.0f} MB")
        print(f"with the plugin: {ours:5.1f} s, {megabytes(history.html):.0f} MB ({ours / stock - 1:+.0%})")
        for page in ("index.html", "case.html", "compare.html", "pictures.html"):
            print(f"{page} opens in {time_opening(history.html, page):.2f} s")


if __name__ == "__main__":
    main()
