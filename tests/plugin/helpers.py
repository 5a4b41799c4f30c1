import json
from pathlib import Path

UNPAIRED = {"KERNELWATCH_PAIR_BUDGET": "0"}
SPIN, SIZE = "suite.Spin.time_spin", "suite.track_size"


def result_file(scratch, commit):
    (path,) = scratch.results.glob(f"*/{commit[:8]}-*.json")
    return path


def values(scratch, commit):
    """Each benchmark's values in asv's own file."""
    return {
        name: row[0] for name, row in json.loads(result_file(scratch, commit).read_text())["results"].items()
    }


def summaries(scratch, kind):
    found = [
        json.loads(path.read_text().splitlines()[0]) for path in scratch.results.glob(f"*/{kind}/*.jsonl")
    ]
    return sorted(found, key=lambda summary: summary["created"])


def contents(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}
