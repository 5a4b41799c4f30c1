"""Time a comparison of many short cases, in which one function became 3 times slower and one 10%."""

import argparse
import resource
import time
from collections import Counter
from pathlib import Path

from .scratch import Scratch

SIZES = [200 * step for step in range(1, 11)]  # each function's cases
FUNCTIONS_IN_A_MODULE = 10
FACTORS = {3: 3.0, 17: 1.1}  # by function


def library(functions: int, factors: dict[int, float]) -> str:
    bodies = (
        f"def f{at}(n):\n    return sum(range(int(n * {factors.get(at, 1.0)})))\n" for at in range(functions)
    )
    return "\n".join(bodies)


def suite_module(functions: range) -> str:
    methods = (f"    def time_f{at}(self, n):\n        library.f{at}(n)\n" for at in functions)
    return "\n".join([f"import library\n\nclass Suite:\n    params = {SIZES}\n", *methods])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m scripts.validation.large", description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path(".asv/large"), help="(default: %(default)s)")
    parser.add_argument("--cases", type=int, default=2000, help="(default: %(default)s)")
    parser.add_argument("--made-up", action="store_true", help="run no case, to time the tool's own work")
    args, options = parser.parse_known_args()

    functions = args.cases // len(SIZES)
    scratch = Scratch(args.folder.absolute() / str(args.cases))
    groups = [
        range(functions)[at : at + FUNCTIONS_IN_A_MODULE] for at in range(0, functions, FUNCTIONS_IN_A_MODULE)
    ]
    scratch.write({f"benchmarks/m{group.start}.py": suite_module(group) for group in groups})
    scratch.commit("base", {"package/library.py": library(functions, {})})
    scratch.commit("head", {"package/library.py": library(functions, FACTORS)})
    scratch.build("base", "head")

    start = time.monotonic()
    cases = scratch.kernelwatch(
        "base", "head", *options, module=f"{__package__}.made_up" if args.made_up else "kernelwatch"
    )
    seconds, peak = time.monotonic() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
    print(f"{len(cases):,} cases in {seconds:.1f} s and {peak} MiB")
    if args.made_up:
        return
    planted = {f"time_f{at}": f"{factor}×" for at, factor in FACTORS.items()}
    kinds = (planted.get(case["name"].partition("(")[0].rpartition(".")[2], "unchanged") for case in cases)
    for (kind, verdict), count in sorted(
        Counter(zip(kinds, (c["verdict"] for c in cases), strict=True)).items()
    ):
        print(f"{kind}: {count:,} {verdict}")


if __name__ == "__main__":
    main()
