"""The commands of asv that measure: from their flags to a job, and from its result to asv's exit status."""

import argparse
from typing import Any

from ..asv_adapter.commands import Invocation, has_results, print_unpaired_table
from ..asv_adapter.machine import is_another_machine
from ..errors import UsageError
from ..jobs import run as running
from ..jobs.asv_compare import compare_and_enter, compare_measured
from ..jobs.bisect import Search
from ..jobs.options import Options, Request
from ..jobs.stored import stored_comparison
from ..measure.finding.selection import Selection
from ..report import print_comparison
from ..terminal import say, tell
from ..verdict import DEFAULT_THRESHOLD, Comparison, Verdict

_CONTINUOUS_THRESHOLD = 0.1  # asv's own, since projects' CI relies on it
_QUICK_SECONDS = 1.0


def run(invocation: Invocation) -> int:
    args = invocation.args
    request = Request(
        args.range,
        args.date_period,
        args.steps,
        args.set_commit_hash,
        args.quick,
        bool(args.dry_run),
        skips_successful=args.skip_existing or args.skip_existing_successful,
        skips_failed=args.skip_existing or args.skip_existing_failed,
        skips_measured_commits=args.skip_existing_commits,
        records_samples=args.record_samples,
        appends_samples=args.append_samples,
        shows_output=args.show_stderr,
        durations=args.durations,
    )
    return running.run(invocation.project, request, _options(args, profiles=args.profile))


def compare(invocation: Invocation) -> int:
    args, project, threshold = invocation.args, invocation.project, invocation.threshold()
    args.machine = project.machine.name
    try:
        base, head = map(project.repository.resolve, (args.revision1, args.revision2))
    except UsageError:
        if any(name and has_results(project, name) for name in (args.revision1, args.revision2)):
            return _compare_unpaired(invocation)  # a commit that is gone
        raise
    if is_another_machine(project.machine.name, project.results_dir):
        stored = stored_comparison(project, base, head, threshold) if args.use_stats else None
        return _show(stored, args) if stored else _compare_unpaired(invocation)
    projects, statuses = project.in_each_environment(), [0]
    if any(each.is_users_own_python and has_results(each, base) for each in projects):
        return _compare_unpaired(invocation)  # filed with --set-commit-hash
    for each in projects:
        if len(projects) > 1:
            tell(f"In {each.env_name}:")
        comparison = compare_measured(each, base, head, threshold or DEFAULT_THRESHOLD)
        if comparison.interruption:
            return _show(comparison, args)
        if args.use_stats:
            statuses.append(_show(comparison, args))
    if not args.use_stats:
        invocation.run_stock()
    return max(statuses)


def continuous(invocation: Invocation) -> int:
    args, project = invocation.args, invocation.project
    head = project.repository.resolve(args.branch)
    bases = [project.repository.resolve(args.base)] if args.base else project.repository.ancestors(head)
    if not bases:
        raise UsageError(f"{head[:8]} has no parent to compare with{project.repository.shallow_hint()}")
    threshold = invocation.threshold() or _CONTINUOUS_THRESHOLD
    options = _options(
        args, threshold=threshold, budget=_QUICK_SECONDS if args.quick else None, stores=not args.quick
    )
    statuses, verdicts = [], set()
    for each in project.in_each_environment():
        comparison = compare_and_enter(each, bases[0], head, options)
        statuses.append(_show(comparison, args))
        verdicts |= comparison.verdicts
        if comparison.interruption:
            return statuses[-1]
    if not args.use_stats and not args.quick and not project.is_users_own_python:
        print_unpaired_table(project, bases[0], head, args)
    # Scripts search asv's output for these words.
    if verdicts & {Verdict.SLOWER, Verdict.FASTER}:
        print("\nSOME BENCHMARKS HAVE CHANGED SIGNIFICANTLY.")
        print(f"PERFORMANCE {'DECREASED' if Verdict.SLOWER in verdicts else 'INCREASED'}.")
    elif not max(statuses):
        print("\nBENCHMARKS NOT SIGNIFICANTLY CHANGED.")
    return running.EXIT_FAILURES if Verdict.FAILED in verdicts else max(statuses)


def find(invocation: Invocation) -> int:
    args, project = invocation.args, invocation.project
    commits = project.repository.commits_in(args.range)
    if len(commits) < 2:
        raise UsageError(f"{args.range} holds fewer than two commits")
    options = Options(Selection([args.bench]), stores=not args.skip_save)
    search = Search(project, options, tell, [Verdict.FASTER if args.invert else Verdict.SLOWER])
    if suspects := search.run(commits[-1], commits[0]):
        tell(f"Greatest {'improvement' if args.invert else 'regression'} found: {suspects.commits[-1][:8]}")
    return 0 if suspects else 1


def _options(args: argparse.Namespace, **more: Any) -> Options:
    attributes = dict(args.attribute or {})
    cpus = attributes.pop("cpu_affinity", None)
    return Options(Selection(args.bench), attributes=attributes, cpus=cpus, **more)


def _compare_unpaired(invocation: Invocation) -> int:
    say("These times were not taken in pairs, so the machine's drift is part of each ratio.")
    invocation.run_stock()
    return 0


def _show(comparison: Comparison, args: argparse.Namespace) -> int:
    print_comparison(comparison, only_changed=args.only_changed, split=args.split, sort=args.sort)
    return comparison.exit_code
