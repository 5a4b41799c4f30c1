"""Compare many short Python loops, all of which the commit edits, and may give more work."""

import argparse
import math
import random
import time
from collections import Counter
from pathlib import Path

from .scratch import Scratch

CASES_OF_A_FUNCTION, FUNCTIONS_IN_A_MODULE = 10, 10
FEWEST_STEPS = 200  # whose number is a multiple of this, so that half a percent more is whole


def library(functions: int, percent: float, total: str) -> str:
    body = f"    {total} = 0\n    for i in range(round(n * {1 + percent / 100})):\n        {total} += i & 3\n"
    return "\n".join(f"def f{at}(n):\n{body}" for at in range(functions))


def suite_module(functions: range, most_steps: int) -> str:
    """The cases' steps are spread evenly on a logarithmic scale."""
    chance = random.Random(functions.start)
    sizes: set[int] = set()
    while len(sizes) < CASES_OF_A_FUNCTION:
        sizes.add(FEWEST_STEPS * round(math.exp(chance.uniform(0, math.log(most_steps / FEWEST_STEPS)))))
    methods = (f"    def time_f{at}(self, n):\n        library.f{at}(n)\n" for at in functions)
    return "\n".join([f"import library\n\nclass Suite:\n    params = {sorted(sizes)}\n", *methods])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.validation.short", description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".asv/short"), help="(default: %(default)s)")
    parser.add_argument("--cases", type=int, default=3000, help="(default: %(default)s)")
    parser.add_argument("--percent", type=float, default=0, help="more work (default: none)")
    parser.add_argument("--steps", type=int, default=50_000, help="in the longest loop, from 4,000 up")
    args, options = parser.parse_known_args()

    functions = range(args.cases // CASES_OF_A_FUNCTION)
    scratch = Scratch(args.folder.absolute() / f"{args.cases}-{args.steps}")
    for at in functions[::FUNCTIONS_IN_A_MODULE]:
        scratch.write(
            {f"benchmarks/m{at}.py": suite_module(functions[at : at + FUNCTIONS_IN_A_MODULE], args.steps)}
        )
    scratch.commit("base", {"package/library.py": library(len(functions), 0, "total")})
    scratch.commit("head", {"package/library.py": library(len(functions), args.percent, "count")})
    scratch.build("base", "head")

    start = time.monotonic()
    cases = scratch.kernelwatch("base", "head", *options)
    counts = Counter(case["verdict"] for case in cases)
    print(
        f"{time.monotonic() - start:.0f} s: {', '.join(f'{n:,} {name}' for name, n in counts.most_common())}"
    )
    suite, *others = scratch.groups()
    print(f"The whole suite: {suite['verdict']}, {suite['ratio']:.4f} ({suite['low']}, {suite['high']})")
    print(f"Other groups: {dict(Counter(group['verdict'] for group in others))}")


if __name__ == "__main__":
    main()
