"""Compare a suite of 1 ms cases, in some of which one call in 500 has come to double the mean."""

import argparse
import time
from collections import Counter
from pathlib import Path

from .scratch import Scratch

# Nothing names `flush`, so only long enough pairs can meet it.
LIBRARY = """
import itertools, random, time

calls = itertools.count(1)

def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass

def flush():
    spin({cost})

HOOKS = [flush]

def steady():
    spin(0.001)

def periodic():
    spin(0.001)
    if next(calls) % 500 == 0:
        HOOKS[0]()

def by_chance():
    spin(0.001)
    if random.random() < {chance}:
        spin(0.5)
"""
PLANTED = 5  # cases of each kind


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.validation.rare", description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".asv/rare"), help="(default: %(default)s)")
    parser.add_argument("--cases", type=int, default=100, help="(default: %(default)s)")
    args, options = parser.parse_known_args()

    scratch = Scratch(args.folder.absolute())
    counts = {"periodic": PLANTED, "by_chance": PLANTED, "steady": args.cases - 2 * PLANTED}
    cases = (
        f"def time_{k}(n):\n    library.{k}()\ntime_{k}.params = range({n})\n" for k, n in counts.items()
    )
    scratch.write({"benchmarks/suite.py": "import library\n" + "".join(cases)})
    scratch.commit("base", {"package/library.py": LIBRARY.format(cost=0, chance=0)})
    scratch.commit("head", {"package/library.py": LIBRARY.format(cost=0.5, chance=0.002)})
    scratch.build("base", "head")

    start = time.monotonic()
    found = scratch.kernelwatch("base", "head", *options)
    print(f"{len(found):,} cases in {time.monotonic() - start:.0f} s")
    outcomes = Counter((case["name"].partition("(")[0], case["verdict"]) for case in found)
    for (name, verdict), count in sorted(outcomes.items()):
        print(f"{name}: {count} {verdict}")


if __name__ == "__main__":
    main()
