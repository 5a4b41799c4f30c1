"""`asv run` and the other commands that measure: one at a time, losing nothing, and pairing each commit."""

import contextlib
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from asv import util
from asv.benchmarks import Benchmarks
from asv.commands import Command
from asv.commands import run as run_command
from asv.config import Config
from asv.console import log
from asv.environment import Environment, is_existing_only
from asv.repo import NoSuchNameError, Repo
from asv.results import Results

from ..commands._paired import warn_of_uncommitted_edits
from ..errors import UsageError
from ..measure.cases import matches
from ..project import Project, this_machine
from ..store.runs import save_run
from ..store.work import case_names
from ..verdict import Problem
from .environments import project_of
from .pairing import pair_with_ancestors
from .patching import wrap
from .results import fill_gaps
from .sampling import latest_outcomes

_MEASURING = ("Run", "Continuous", "Find", "Profile")


@dataclass
class _Run:
    """What asv's inner functions are not told about the command that they serve."""

    conf: Config
    args: Any
    pairs: bool
    commits: set[str] = field(default_factory=set)

    def option(self, name: str) -> Any:
        return getattr(self.args, name, None)

    def project(self, env: Environment) -> Project:
        project = project_of(self.conf, env)
        project.machine = this_machine(self.option("machine"))
        return project

    def keeps_records(self, env: Environment) -> bool:
        """Records speak of a commit's own build, so none are kept where results are filed under another."""
        return env.can_install_project() and not (self.option("dry_run") or self.option("set_commit_hash"))


_current: list[_Run] = []


def install() -> None:
    for command in util.iter_subclasses(Command):
        if command.__name__ in _MEASURING:
            wrap(command, "run_from_conf_args", _run_command)
        elif command.__name__ == "Rm":
            wrap(command, "run_from_conf_args", _remove_results)
        if command.__name__ not in ("Compare", "Quickstart"):
            wrap(command, "run_from_conf_args", _explain_errors)
    wrap(Benchmarks, "discover", _note_commits)
    wrap(run_command, "run_benchmarks", _measure_commit)
    run_command.skip_benchmarks = _enter_failed_build


def _explain_errors(command: Callable, conf: Config, args: Any) -> Any:
    try:
        return command(conf, args)
    except UsageError as error:
        raise util.UserError(str(error)) from None


def _remove_results(remove: Callable, conf: Config, args: Any) -> Any:
    with Project(conf).lock():
        return remove(conf, args)


def _run_command(command: Callable, conf: Config, args: Any) -> Any:
    project = Project(conf, args.env_spec)
    run = _Run(conf, args, pairs=command.__self__ is run_command.Run)  # type: ignore[attr-defined]
    patterns = run.option("bench")
    matches("", [patterns] if isinstance(patterns, str) else patterns)  # refuses a bad one before any build
    with project.lock(), contextlib.ExitStack() as stack:
        if not is_existing_only(project.environments):
            warn_of_uncommitted_edits(project)
        if run.option("quick"):
            run.pairs = False
            conf.results_dir = stack.enter_context(tempfile.TemporaryDirectory(prefix="asv-quick-"))
        if run.option("set_commit_hash"):
            args.parallel = 1  # or we could not tell which commit another process has installed
        _current.append(run)
        stack.callback(_current.pop)
        try:
            return command(conf, args)
        except NoSuchNameError as error:
            raise UsageError(f"there is no commit {error}{project.shallow_hint()}") from None
        except util.ProcessError as error:  # asv has shown its output
            raise UsageError(f"{error}{project.shallow_hint()}") from None
        except util.UserError as error:
            hint = project.shallow_hint() if str(error).startswith("Unknown commit") else ""
            raise util.UserError(f"{error}{hint}") from None
        except KeyboardInterrupt:
            raise util.UserError("Interrupted.") from None


def _note_commits(
    discover: Callable, conf: Config, repo: Repo, environments: Any, commits: list[str], **options: Any
) -> Benchmarks:
    for run in _current:
        run.commits.update(commits)
    return discover(conf, repo, environments, commits, **options)


def _measure_commit(
    measure: Callable, benchmarks: Benchmarks, env: Environment, results: Results, **options: Any
) -> Results:
    (run,) = _current
    project, commit = run.project(env), results.commit_hash
    if env.can_install_project() and not run.option("set_commit_hash"):
        env.install_project(run.conf, project.repo, commit)  # `--parallel` did so in another process
    measure(benchmarks, env, results=results, **options)
    if run.keeps_records(env):
        results.save(run.conf.results_dir)  # now, since pairing is long and may be interrupted
        save_run(project, commit, project.build(commit).versions, latest_outcomes)
        is_last_round = 1 in (options["run_rounds"] or [1])
        if run.pairs and is_last_round:
            pair_with_ancestors(project, commit, benchmarks, _selected(benchmarks), run.commits)
    return results


def _enter_failed_build(benchmarks: Benchmarks, env: Environment, results: Results) -> Results:
    (run,) = _current
    log.warning("The build failed. Numbers from earlier runs of this commit are kept.")
    failure = Problem("failed", "the commit does not build")
    entered = fill_gaps(results, benchmarks, dict.fromkeys(_selected(benchmarks), failure))
    results.errcode.update(dict.fromkeys(benchmarks, 1))
    if entered and run.keeps_records(env):
        save_run(run.project(env), results.commit_hash, {}, entered)
    return results


def _selected(benchmarks: Benchmarks) -> list[str]:
    """The cases that `--bench` picked."""
    selected = []
    for name, benchmark in benchmarks.items():
        cases = case_names(name, benchmark["params"])
        selected += [cases[index] for index in benchmarks.benchmark_selection.get(name) or [0]]
    return selected
