"""The steps of the history workflow: plan the jobs, measure in each, store what they found, restore it.

Run it from the repository's root. Only `measure` needs more than the standard library.
"""

import argparse
import itertools
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Collection
from pathlib import Path
from typing import TypedDict

import data_branch
from data_branch import git

RESULTS = Path("results")
LIGHT_GRID = Path("benchmarks/light_grid.txt")
MOST_NEW_COMMITS = 10
MOST_JOBS = 256  # GitHub's limit for a matrix
HASH_LENGTH = 8  # in the name of one of asv's result files

# A job's output has two folders. Pairing can leave asv results for a commit that is another job's to measure;
# those are spare, and only fill gaps.
OWN, SPARE = "own", "spare"


class Shard(TypedDict):
    name: str
    commits: list[str]  # oldest first
    links: list[tuple[str, str]]  # neighbours in the history that no `asv run` would be sure to pair


def plan(args: argparse.Namespace) -> int:
    """Print the jobs as JSON: for a range, or for the commits since the newest measured one."""
    if not 1 <= args.jobs <= MOST_JOBS:
        sys.exit(f"--jobs is {args.jobs}, but it must be from 1 to {MOST_JOBS}")
    stored = map(Path, data_branch.files(data_branch.fetch()))
    prefixes = {commit_of(path) for path in stored if len(path.parts) == 2 and is_runner(path.parts[0])}
    line = first_parent_line("HEAD")
    measured = {commit for commit in line if commit[:HASH_LENGTH] in prefixes}
    if args.range:
        chosen = first_parent_line(args.range)
        if not chosen or not set(chosen) <= set(line):
            sys.exit(f"{args.range} is not a range of commits on the first-parent line of HEAD")
        wanted = [commit for commit in chosen if commit not in measured]
    else:
        new = list(itertools.takewhile(lambda commit: commit not in measured, reversed(line)))
        wanted = new[: MOST_NEW_COMMITS if measured else 1][::-1]
    print(json.dumps(split(line, measured, wanted, args.jobs)))
    return 0


def split(line: list[str], measured: Collection[str], wanted: list[str], jobs: int) -> list[Shard]:
    """Contiguous shares of `wanted`, so that nearly every commit meets its parent within one job."""
    count = min(jobs, len(wanted))
    shards = [
        Shard(
            name=f"{i:03}",
            commits=wanted[i * len(wanted) // count : (i + 1) * len(wanted) // count],
            links=[],
        )
        for i in range(count)
    ]
    owner = {commit: shard for shard in shards for commit in shard["commits"]}
    for older, newer in itertools.pairwise(
        commit for commit in line if commit in owner or commit in measured
    ):
        if older in owner and owner.get(newer) is not owner[older]:
            owner.get(newer, owner[older])["links"].append((older, newer))
    return shards


def measure(args: argparse.Namespace) -> int:
    """Measure one job's commits on the light grid, and copy the files that this wrote to a folder."""
    shard: Shard = json.loads(args.shard)
    options = [f"--machine={machine()}", *(f"--bench={x}" for x in LIGHT_GRID.read_text().splitlines() if x)]
    restore(args)
    before = written_times()
    try:
        status = subprocess.run(
            [sys.executable, "-m", "asv", "run", *options, "HASHFILE:-"],
            input="\n".join(shard["commits"]),
            text=True,
        ).returncode
        for link in shard["links"]:
            # Only the stored pair matters: a regression is news, and a failure has been reported above.
            subprocess.run([sys.executable, "-m", "kernelwatch", "compare", *options, *link])
    finally:
        own = {None, *(commit[:HASH_LENGTH] for commit in shard["commits"])}
        for path, _ in written_times().items() - before.items():
            kind = OWN if commit_of(path) in own else SPARE
            copy(path, args.output / shard["name"] / kind / path.relative_to(RESULTS))
    return status


def store(args: argparse.Namespace) -> int:
    """Merge the output of all jobs into the data branch, and push it."""
    if not any(args.shards.glob(f"*/{OWN}")):
        sys.exit(f"{args.shards} holds no job's output, so there is nothing to store")

    def merge(branch: Path) -> None:
        for kind in OWN, SPARE:
            for folder in sorted(args.shards.glob(f"*/{kind}")):
                for path in filter(Path.is_file, folder.rglob("*")):
                    target = branch / path.relative_to(folder)
                    if kind == OWN or not target.exists():
                        copy(path, target)

    data_branch.update(merge, f"Add results measured with the suite of {git('rev-parse', '--short', 'HEAD')}")
    return 0


def restore(args: argparse.Namespace) -> int:
    """Lay the data branch's files over the results folder."""
    data_branch.extract(data_branch.fetch(), RESULTS)
    return 0


def machine() -> str:
    """Runners differ from job to job, and times from unlike CPUs must not be drawn as one series."""
    from kernelwatch.asv_adapter.machine import hardware, hardware_label

    return f"{pool()}-{hardware_label(hardware())}"


def is_runner(name: str) -> bool:
    return f"{name}-".startswith(f"{pool()}-")


def pool() -> str:
    return os.environ.get("KERNELWATCH_MACHINE") or sys.exit("set KERNELWATCH_MACHINE to the runners' name")


def first_parent_line(revisions: str) -> list[str]:
    """Oldest first."""
    return git("rev-list", "--first-parent", "--reverse", "--end-of-options", revisions, "--").split()


def commit_of(path: Path) -> str | None:
    """The short hash if this is one of asv's result files, `<hash>-<environment>.json`."""
    short_hash, dash, _ = path.name.partition("-")
    return short_hash if dash and path.suffix == ".json" else None


def written_times() -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in RESULTS.rglob("[!.]*") if path.is_file()}


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    subparsers = parser.add_subparsers(required=True)
    steps = {}
    for step in plan, measure, store, restore:
        steps[step] = subparsers.add_parser(step.__name__, help=step.__doc__)
        steps[step].set_defaults(step=step)
    steps[plan].add_argument("--range", default="", help="OLD..NEW, or one commit and all its ancestors")
    steps[plan].add_argument("--jobs", type=int, default=1)
    steps[measure].add_argument("shard", help="one element of the plan")
    steps[measure].add_argument("output", type=Path)
    steps[store].add_argument("shards", type=Path, help="the jobs' output folders, copied into one")
    args = parser.parse_args()
    try:
        return args.step(args)
    except subprocess.CalledProcessError as error:  # git has said why
        sys.exit(f"`{' '.join(error.cmd)}` failed")


if __name__ == "__main__":
    sys.exit(main())
