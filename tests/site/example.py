"""The history that most of the site's tests look at. Its numbers are round, to be checked by eye."""

from kernelwatch.limits import Limits
from kernelwatch.model import Cause, Explanation, Function, Problem, Stack

from .synthetic import MadeUp, benchmark

SUBJECTS = ["Start", "Tidy", "Stream the stores", "Rename", "Reword", "Check bounds", "Drop the parser"]
MEASURED = [0, 1, 2, 4, 5, 6]
DRIFT = [1.0, 1.1, 0.9, 1.0, 1.2, 1.0]  # of the machine, when each of them was measured

SMALL, LARGE = (f"copy.Copy.time_copy('{size}', 'native')" for size in ("small", "large"))
ON_GPU = [f"copy.Copy.time_copy('{size}', 'cuda')" for size in ("small", "large")]
MULTIPLY, NOTHING, MEMORY = "math.time_multiply", "math.time_nothing", "math.track_memory"
PARSE, PRINT = "text.time_parse", "text.time_print"

BENCHMARKS = [
    benchmark(
        "copy.Copy.time_copy",
        size=["small", "large"],
        backend=["native", "cuda"],
        work=[
            {
                "bytes_moved": moved,
                "bytes_written": moved / 2,
                "flops": moved / 8,
                "items": moved / 8,
                "device": device,
            }
            for moved in (2e7, 2e9)
            for device in ("cpu", "gpu")
        ],
    ),
    benchmark(MULTIPLY, work=[{"bytes_moved": 1e7, "flops": 1e9}]),
    benchmark(NOTHING, work=[{"bytes_moved": 1e9, "flops": 1e9}]),
    benchmark(MEMORY, unit="bytes"),
    benchmark(PARSE),
    benchmark(PRINT),
]
LIMITS = Limits(flops=2e11, sizes=[1], read=[8e10], write=[4e10], copy=[4e10])
PICTURES = [
    {"title": "Copy rate", "cases": "time_copy", "x": "size", "y": "B/s"},
    {
        "title": "Copy cost",
        "cases": "time_copy",
        "x": "size",
        "y": "time per item",
        "style": "lines",
        "log": True,
    },
    {"title": "On a GPU", "cases": "time_copy.*cuda", "x": "size"},
    {"title": "Misspelt", "cases": "time_copy", "x": "sise"},
]
CAUSE = Explanation(
    MULTIPLY,
    "",
    "",
    0.008,
    0.01,
    [Function("check_bounds", "math.py", 0.0, 0.002)],
    [Stack(["multiply"], 0.008, 0.008), Stack(["multiply", "check_bounds"], 0.0, 0.002)],
    causes=[Cause("check_bounds", "math.py", 0.0, 0.002, line=7)],
)


def true_values(position):
    """Commit 2 halves the copy's time, 5 slows the product by a quarter, and 6 breaks both text cases."""
    return {
        SMALL: 0.002 if position < 2 else 0.001,
        MULTIPLY: 0.008 if position < 5 else 0.01,
        MEMORY: 2**20,
        PARSE: 0.5 if position < 6 else Problem("skipped", "there is no parser"),
        PRINT: 0.25 if position < 6 else Problem("failed", "wrong answer: 41"),
        **dict.fromkeys(ON_GPU, Problem("skipped", "no GPU")),
    }


def make(folder):
    """On "desk", neighbours are paired and peers are stored. "laptop" has only asv's own results."""
    history = MadeUp(
        folder,
        BENCHMARKS,
        SUBJECTS,
        show_commit_url="https://example.invalid/commit/",
        kernelwatch={"pictures": PICTURES},
    )
    history.git("tag", "v1.0", history.hashes[2])
    for order, (position, drift) in enumerate(zip(MEASURED, DRIFT, strict=True)):
        values = true_values(position)
        drifted = {case: value * drift for case, value in values.items() if isinstance(value, float)}
        only_newest = {LARGE: 0.2, NOTHING: 1e-6} if position == MEASURED[-1] else {}
        history.add_result(position, values | drifted | only_newest)
        if order:
            before = true_values(MEASURED[order - 1])
            sides = {case: (before[case], value) for case, value in values.items()}
            history.add_pair(MEASURED[order - 1], position, sides, explanations=[CAUSE] * (position == 5))
    # The machine was slow that day: beside the newest times, torch would seem twice as far behind as it is.
    peers = {SMALL: (0.002, {"numpy": 0.008, "torch": 0.004}), MULTIPLY: (0.008, {"numpy": 0.0064})}
    history.add_bench(4, LIMITS, peers)

    for position in range(6):
        history.add_result(
            position, {SMALL: (0.01 if position < 3 else 0.015) + 1e-5 * (position % 2)}, "laptop"
        )
    return history
