"""The report of `make gpu-check`: each step, each speed target, and the ends of the logs."""

import itertools
import re
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

from kernelwatch.limits import Limits, share_of_limit

_LOG_LINES = 120
_SATURATING_BYTES = 128 << 20


class Outcome(NamedTuple):
    name: str
    status: str  # "passed", "failed", "out of time" or "not run"
    seconds: float
    log: str


class Target(NamedTuple):
    case: str
    against: str
    measured: float | None
    wanted: float


def targets(run: dict[str, Any]) -> Iterator[Target]:
    """From the JSON of `kernelwatch bench --peers`. All are ratios that should reach `wanted`."""
    seconds = {case["name"]: case["value"] for case in run["cases"]}
    limits = Limits(**run["limits"]["gpu"]) if "gpu" in run["limits"] else None
    for case in run["cases"]:
        name, time = case["name"], case["value"]
        ratios = {peer: result["ratio"] for peer, result in case["peers"].items()}
        if name.startswith("bias.") and name.endswith("'cuda')"):
            yield Target(name, "PyTorch", ratios.get("pytorch"), 1)
            yield Target(name, "CuPy", ratios.get("cupy"), 1)
            if case["work"] and 4 * case["work"]["items"] >= _SATURATING_BYTES:
                work: Any = SimpleNamespace(**case["work"])
                yield Target(name, "bandwidth", time and share_of_limit(work, time, limits), 0.85)
        elif name.startswith("lstm.LSTMTraining.") and "'fused'" in name:
            yield Target(name, "cuDNN, TF32 off", ratios.get("cudnn-fp32"), 1)
            if "'small'" in name:
                basic = seconds.get(name.replace("'fused'", "'basic'"))
                yield Target(name, "basic", time and basic and basic / time, 10)
        elif name.startswith("lstm.LSTMTrainingTF32."):
            yield Target(name, "cuDNN, TF32 on", ratios.get("cudnn-tf32"), 1)
        elif name.startswith("data_gpu.") and name.endswith(" 50)"):
            yield Target(name, "CuPy", ratios.get("cupy"), 10)


def render(outcomes: list[Outcome], runs: list[dict[str, Any]], *, is_rehearsal: bool = False) -> str:
    title = (
        "# Rehearsal of the GPU check, which proves nothing about a GPU" if is_rehearsal else "# GPU check"
    )
    lines = [title, "", "| Step | Result | Seconds |", "|---|---|---|"]
    lines += [f"| {name} | {status} | {seconds:.0f} |" for name, status, seconds, _ in outcomes]
    if runs:
        lines += ["", "## Speed", "", "| Case | Against | Ratio | Target | |", "|---|---|---|---|---|"]
        for case, against, measured, wanted in itertools.chain(*map(targets, runs)):
            verdict = "not measured" if measured is None else "met" if measured >= wanted else "missed"
            shown = "" if measured is None else f"{measured:.2f}"
            lines.append(f"| `{case}` | {against} | {shown} | {wanted:g} | {verdict} |")
    for name, _, _, log in outcomes:
        if log.strip():
            fence = "```" + max(re.findall("`+", log), key=len, default="")
            lines += ["", f"## Log of {name}", "", fence, *log.splitlines()[-_LOG_LINES:], fence]
    return "\n".join(lines) + "\n"
