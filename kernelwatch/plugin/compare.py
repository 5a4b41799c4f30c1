"""`asv compare` as the paired comparison."""

import math
from collections.abc import Callable
from typing import Any

from asv import commands, util
from asv.benchmarks import Benchmarks
from asv.commands.compare import Compare
from asv.config import Config
from asv.console import log
from asv.results import get_result_hash_from_prefix

from ..cli import EXIT_INTERRUPTED, EXIT_USAGE
from ..commands._paired import warn_of_uncommitted_edits
from ..comparison import Comparison, compare_commits
from ..errors import UsageError
from ..formatting import counted
from ..project import Project
from ..project.machine import is_another_machine
from ..report import print_comparison
from ..store.pairs import load_pairs
from ..store.work import case_names
from ..verdict import DEFAULT_THRESHOLD
from .pairing import enter_results, exactly
from .patching import wrap
from .results import open_results


def install() -> None:
    wrap(Compare, "run_from_conf_args", _compare)


def _compare(compare_unpaired: Callable, conf: Config, args: Any) -> int:
    try:
        project = Project(conf, args.env_spec, args.machine)
        threshold = _threshold()
        args.machine = project.machine.name
        if not _can_pair(project, args):
            log.warning("These times were not taken in pairs, so the machine's drift is part of each ratio.")
            compare_unpaired(conf, args)
            return 0
        base, head = project.resolve(args.revision1), project.resolve(args.revision2)
        if is_another_machine(project.machine.name, project.results_dir):
            pairs = load_pairs(project, base, head, any_setting=True)
            return _show(Comparison(base, head, project.machine.name, pairs, threshold), args)
        warn_of_uncommitted_edits(project)
        statuses = []
        for env in project.environments:
            if len(project.environments) > 1:
                log.info(f"In {env.name}:")
            comparison = _measure(project.within(env), base, head, threshold)
            if not args.use_stats and not comparison.interrupted:
                continue
            statuses.append(_show(comparison, args))
            if comparison.interrupted:
                return EXIT_INTERRUPTED
        if not args.use_stats:
            compare_unpaired(conf, args)
        return max(statuses, default=0)
    except (UsageError, util.UserError) as error:
        log.error(str(error))
        return EXIT_USAGE
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def _threshold() -> float:
    """`--factor` counts only when typed. The plugin loads after parsing, so it has to parse again."""
    parser, subparsers = commands.make_argparser()
    subparsers.choices["compare"].set_defaults(factor=None)
    factor = parser.parse_args().factor
    if factor is not None and not 1 < factor < math.inf:
        raise UsageError(f"--factor must be above 1, such as 1.1 for 10%, but is {factor}")
    return DEFAULT_THRESHOLD if factor is None else factor - 1


def _can_pair(project: Project, args: Any) -> bool:
    """False where only asv's own files can answer: for a commit that is gone, say, or another machine."""
    machine, revisions = project.machine.name, (args.revision1, args.revision2)
    if not all(env.can_install_project() for env in project.environments):
        return False
    try:
        base, head = map(project.resolve, revisions)
    except UsageError:
        folder = str(project.results_dir)
        if any(name and get_result_hash_from_prefix(folder, machine, name) for name in revisions):
            return False
        raise
    if is_another_machine(machine, project.results_dir):
        return args.use_stats and bool(load_pairs(project, base, head, any_setting=True))
    return True


def _measure(project: Project, base: str, head: str, threshold: float) -> Comparison:
    """Like asv, keep to the cases that have results. With none, take the whole suite."""
    with project.lock():
        stored = {measurement.name for measurement in load_pairs(project, base, head)}
        in_base, in_head = (_cases_with_results(project, commit) for commit in (base, head))
        cases = stored | in_base | in_head
        log.flush()
        comparison = compare_commits(project, base, head, exactly(cases) if cases else None, threshold)
        if cases and not comparison.measurements:  # the suite no longer has any of them
            comparison = compare_commits(project, base, head, None, threshold)
        elif cases:
            log.info(f"Comparing the {counted(len(comparison.measurements), 'case')} with results.")
        if any(
            not (each.base_problem or each.name in in_base) or not (each.head_problem or each.name in in_head)
            for each in comparison.measurements
        ):
            _enter_results(project, comparison)
    return comparison


def _enter_results(project: Project, comparison: Comparison) -> None:
    try:
        commits = [comparison.head, comparison.base]
        benchmarks = Benchmarks.discover(project.conf, project.repo, [project.environment], commits)
    except util.UserError as error:  # the comparison names the cause
        log.warning(f"asv's own result files are not written: {error}")
        return
    benchmarks.save()
    enter_results(project, comparison, benchmarks)


def _cases_with_results(project: Project, commit: str) -> set[str]:
    results = open_results(project, commit)
    found = set()
    for name in results.get_all_result_keys():
        params = results.get_result_params(name)
        values = zip(case_names(name, params), results.get_result_value(name, params), strict=True)
        found |= {case for case, value in values if not util.is_nan(value)}
    return found


def _show(comparison: Comparison, args: Any) -> int:
    log.flush()
    print_comparison(comparison, only_changed=args.only_changed, split=args.split, sort=args.sort)
    return comparison.exit_code
