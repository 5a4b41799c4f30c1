"""Find the commit between GOOD and BAD that made a case slower, faster or fail.

Commits that do not build are skipped. Exits 0 when the change is confirmed at the commit found, 1 when
there is no such change, and 2 on a usage or set-up error.
"""

import argparse
import math
import re
from typing import TYPE_CHECKING

from ..errors import UsageError
from ..terminal import printable
from ._paired import add_measuring_options, load_project

if TYPE_CHECKING:
    from ..project import Project
    from ..verdict import Judgement

EXIT_NOT_FOUND = 1


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("good", metavar="GOOD", help="a commit from before the change")
    parser.add_argument("bad", metavar="BAD", help="a later commit that shows it")
    add_measuring_options(parser, needs_case=True)


def run(args: argparse.Namespace) -> int:
    project = load_project(args)
    good, bad = project.resolve(args.good), project.resolve(args.bad)
    commits = project.commits_between(good, bad)
    if not commits or project.commits_between(bad, good):
        raise UsageError(f"{args.good} must be an ancestor of {args.bad}{project.shallow_hint()}")
    with project.lock():
        return _search(project, good, commits, args)


def _search(project: "Project", good: str, commits: list[str], args: argparse.Namespace) -> int:
    from ..bisection import Finding, bisect, classify
    from ..comparison import compare_commits
    from ..project import BuildFailed
    from ..report.wording import CHANGES, outcome_text

    def judged(base: str, head: str, patterns: list[str], threshold: float) -> "Judgement | None":
        comparison = compare_commits(project, base, head, patterns, threshold, args.budget)
        if comparison.interrupted:
            raise KeyboardInterrupt
        cases = [found for found in comparison.judgements if any(re.search(p, found.name) for p in patterns)]
        return cases[0] if cases else None

    def say(commit: str, text: str) -> None:
        print(printable(f"{commit[:8]} {text}"), flush=True)

    overall = judged(good, commits[-1], args.bench, args.threshold)
    if overall is None:
        raise UsageError(f"no case matches {' or '.join(args.bench)}")
    print(
        printable(f"{overall.name} from {good[:8]} to {commits[-1][:8]}: {outcome_text(overall)}"), flush=True
    )
    if overall.verdict not in CHANGES:
        print("There is no confirmed change to look for.")
        return EXIT_NOT_FOUND
    only_this_case = [f"^{re.escape(overall.name)}$"]
    # A large change is told from none with few pairs.
    threshold = max(args.threshold, math.expm1(abs(math.log(overall.ratio or 1)) / 4))

    def test(commit: str) -> Finding:
        try:
            step = judged(good, commit, only_this_case, threshold)
        except BuildFailed:
            say(commit, "skipped: it does not build")
            return Finding.UNTESTABLE
        finding = classify(step, overall) if step else Finding.UNTESTABLE
        say(commit, f"{finding.value}: {outcome_text(step) if step else 'no such case'}")
        return finding

    suspects = bisect(good, commits, test)
    # Noise or a gradual creep can lead the search anywhere, so its answer is measured on its own.
    last = judged(suspects.last_good, suspects.commits[-1], only_this_case, args.threshold)
    is_confirmed = last is not None and last.verdict is overall.verdict
    if not is_confirmed:
        print("\nThe change may be gradual, or too small for the budget. The search ended, unconfirmed, at:")
    elif len(suspects.commits) > 1:
        print("\nThe change came with one of these, which cannot be told apart:")
    else:
        print("\nThe change came with:")
    for commit in suspects.commits:
        say(commit, project.subject(commit))
    if last:
        print(printable(f"Against {suspects.last_good[:8]}: {outcome_text(last)}"))
    return 0 if is_confirmed else EXIT_NOT_FOUND
