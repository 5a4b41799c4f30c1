"""The action's stages for a history: measure commits, store what was found, and publish it all."""

from __future__ import annotations

import argparse
import itertools
import os
import shutil
import sys
import time
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import data_branch
from data_branch import git
from planning import Plan, run_tool, set_outputs

STAGES = ("measure", "store", "publish")
MOST_NEW_COMMITS = 10
HASH_LENGTH = 8  # in the name of one of asv's result files

# A job's output has two folders. Pairing can leave asv results for a commit that is another job's to measure;
# those are spare, and only fill gaps.
OWN, SPARE = "own", "spare"
COMMITS = "commits.txt"


class Share(NamedTuple):
    commits: list[str]  # oldest first
    links: list[tuple[str, str]]  # neighbours in the history that no run would be sure to pair


def look_up(made: Plan) -> None:
    made.stored = data_branch.fetch(made.inputs["branch"])
    made.save()


def share_of(stored: str, commits: str, index: int, jobs: int) -> Share:
    """Of the range `commits`, or else of those since the newest that is measured. `index` is from 1."""
    if not 1 <= index <= jobs:
        sys.exit(f"there is no shard {index}/{jobs}")
    paths = map(Path, data_branch.files(stored))
    prefixes = {commit_of(path) for path in paths if len(path.parts) == 2 and is_runner(path.parts[0])}
    line = first_parent_line("HEAD")
    measured = {commit for commit in line if commit[:HASH_LENGTH] in prefixes}
    if commits:
        chosen = first_parent_line(commits)
        if not chosen or not set(chosen) <= set(line):
            sys.exit(f"{commits} is not a range of commits on the first-parent line of HEAD")
        wanted = [commit for commit in chosen if commit not in measured]
    else:
        new = list(itertools.takewhile(lambda commit: commit not in measured, reversed(line)))
        wanted = new[: MOST_NEW_COMMITS if measured else 1][::-1]
    return split(line, measured, wanted, jobs)[index - 1]


def split(line: list[str], measured: Collection[str], wanted: list[str], jobs: int) -> list[Share]:
    """Contiguous shares of `wanted`, so that nearly every commit meets its parent within one job."""
    shares = [Share(wanted[i * len(wanted) // jobs : (i + 1) * len(wanted) // jobs], []) for i in range(jobs)]
    owner = {commit: share for share in shares for commit in share.commits}
    known = (commit for commit in line if commit in owner or commit in measured)
    for older, newer in itertools.pairwise(known):
        if older in owner and owner.get(newer) is not owner[older]:
            owner.get(newer, owner[older]).links.append((older, newer))
    return shares


def measure() -> int:
    """Copies the files that it writes to the artifact. It passes whatever fails, so that they are stored."""
    made = Plan.load()
    os.chdir(made.inputs["working-directory"])
    index, jobs = map(int, (made.inputs["shard"] or "1/1").split("/"))
    share, output = share_of(made.stored, made.inputs["range"], index, jobs), made.result / f"{index:03}"
    output.mkdir()
    (output / COMMITS).write_text("\n".join(share.commits))
    results, options = restore(made, made.stored), [f"--machine={machine()}", *made.measuring()]
    before, end = written_times(results), time.monotonic() + 60 * float(made.inputs["minutes"])
    status = 0
    if share.commits:
        status = run_tool("run", f"HASHFILE:{output / COMMITS}", *options, seconds=end - time.monotonic())
    for link, suite in itertools.product(share.links, suites_of(made)):
        if time.monotonic() < end:
            # Only the stored pair matters: a regression is news, and a failure has been reported above.
            run_tool("compare", *link, *options, *suite, seconds=end - time.monotonic())
    own = {None, *(commit[:HASH_LENGTH] for commit in share.commits)}
    for path, _ in written_times(results).items() - before.items():
        copy(path, output / (OWN if commit_of(path) in own else SPARE) / path.relative_to(results))
    set_outputs(status=status)
    return 0


def store() -> int:
    """Merges the output of all jobs into the data branch, and pushes it."""
    made = Plan.load()
    os.chdir(made.inputs["working-directory"])
    outputs = made.result if "measure" in made.history else made.shards
    if not any(outputs.glob(f"*/{COMMITS}")):
        sys.exit(f"no job of this run has measured a history with the name {made.inputs['name']}")

    def merge(branch: Path) -> None:
        for kind in OWN, SPARE:
            for folder in sorted(outputs.glob(f"*/{kind}")):
                for path in filter(Path.is_file, folder.rglob("*")):
                    target = branch / path.relative_to(folder)
                    if kind == OWN or not target.exists():
                        copy(path, target)

    message = f"Add results measured with the suite of {git('rev-parse', '--short', 'HEAD')}"
    if any(outputs.glob("*/*/*")):
        data_branch.update(made.inputs["branch"], merge, message)
    look_up(made)
    return 0


def publish() -> int:
    made = Plan.load()
    os.chdir(made.inputs["working-directory"])
    # What this job has measured and not stored would give way to the branch's older files.
    if "store" in made.history or "measure" not in made.history:
        restore(made, made.stored)
    return run_tool("publish", f"--output={made.site}", *suite_options(made))


def restore(made: Plan, commit: str) -> Path:
    """Lays the data branch's files over the results folder, which it returns."""
    from kernelwatch.cli import parse
    from kernelwatch.cli._project import suite_chosen
    from kernelwatch.errors import UsageError
    from kernelwatch.jobs.opening import open_history

    try:
        results = open_history(suite_chosen(parse(["publish", *suite_options(made)]))).results_dir
    except UsageError as error:
        sys.exit(str(error))
    data_branch.extract(commit, results)
    return results


def suite_options(made: Plan) -> list[str]:
    parser = argparse.ArgumentParser(allow_abbrev=False, add_help=False)
    for name in "--pytest", "--config", "--repo":
        parser.add_argument(name)
    parser.add_argument("--listed", action="store_true")
    given = vars(parser.parse_known_args(made.measuring())[0])
    return [f"--{name}" + f"={value}" * (value is not True) for name, value in given.items() if value]


def suites_of(made: Plan) -> list[list[str]]:
    """`run` takes listed cases beside the tests that it finds, and `compare` must be told to."""
    from kernelwatch.jobs.opening import suites_here
    from kernelwatch.projects.own import lists_cases

    has_both = (
        not suite_options(made) and any(each.tests for each in suites_here()[:1]) and lists_cases(Path.cwd())
    )
    return [[], *[["--listed"]] * has_both]


def machine() -> str:
    """Runners differ from job to job, and times from unlike CPUs must not be drawn as one series."""
    from kernelwatch.asv_adapter.machine import hardware, hardware_label

    return f"{pool()}-{hardware_label(hardware())}"


def is_runner(name: str) -> bool:
    return f"{name}-".startswith(f"{pool()}-")


def pool() -> str:
    return os.environ.get("KERNELWATCH_MACHINE") or "github"


def first_parent_line(revisions: str) -> list[str]:
    """Oldest first."""
    return git("rev-list", "--first-parent", "--reverse", "--end-of-options", revisions, "--").split()


def commit_of(path: Path) -> str | None:
    """The short hash if this is one of asv's result files, `<hash>-<environment>.json`."""
    short_hash, dash, _ = path.name.partition("-")
    return short_hash if dash and path.suffix == ".json" else None


def written_times(results: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in results.rglob("[!.]*") if path.is_file()}


def copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)
