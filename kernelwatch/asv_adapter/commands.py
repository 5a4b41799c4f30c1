"""Hands asv's commands to the plugin, and lets it run asv's own where they are right as they are."""

import argparse
import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from asv import commands, util
from asv.benchmarks import Benchmarks
from asv.commands.compare import Compare
from asv.config import Config
from asv.console import log
from asv.machine import Machine
from asv.results import get_result_hash_from_prefix

from ..errors import UsageError
from .machine import hardware
from .project import Project
from .result_files import writing_atomically
from .seams import COMMAND, MACHINE_DEFAULTS, as_usage_error, check_seams, replace, replaced


@dataclass
class Invocation:
    """One of asv's commands, as the user typed it."""

    conf: Config
    args: argparse.Namespace
    _stock: Callable[[Config, argparse.Namespace], Any]

    @functools.cached_property
    def project(self) -> Project:
        options = vars(self.args)
        return Project(
            self.conf, options.get("env_spec", ()), options.get("machine"), pulls=not options.get("no_pull")
        )

    def run_stock(self) -> int:
        with as_usage_error(), writing_atomically():
            status = self._stock(self.conf, self.args)
        log.flush()
        return int(status or 0)

    def threshold(self) -> float | None:
        """From `--factor`, if it was typed. The plugin loads after parsing, so it has to parse again."""
        parser, subparsers = commands.make_argparser()
        for name in "compare", "continuous":
            subparsers.choices[name].set_defaults(factor=None)
        factor = parser.parse_args().factor
        if factor is not None and not 1 < factor < math.inf:
            raise UsageError(f"--factor must be above 1, such as 1.1 for 10%, but is {factor}")
        return factor and round(factor - 1, 12)


def take_over(handlers: Mapping[str, Callable[[Invocation], int]]) -> None:
    """By the name of the command's class."""
    check_seams()
    for command in util.iter_subclasses(commands.Command):
        if handler := handlers.get(command.__name__):
            replace(COMMAND._replace(owner=command), functools.partial(_handle, handler))


def _handle(handler: Callable[[Invocation], int], stock: Callable, conf: Config, args: Any) -> int:
    log.flush()
    return handler(Invocation(conf, args, stock))


def has_results(project: Project, commit_prefix: str) -> bool:
    with as_usage_error():
        return bool(
            get_result_hash_from_prefix(str(project.results_dir), project.machine.name, commit_prefix)
        )


def print_unpaired_table(project: Project, base: str, head: str, args: argparse.Namespace) -> bool:
    """asv's own comparison of the times as measured. Returns whether it calls any worse."""
    project.conf.results_dir = str(project.results_dir)
    options = {name: getattr(args, name) for name in ("factor", "split", "only_changed", "sort", "use_stats")}
    with as_usage_error():
        worsened, _ = Compare.print_table(project.conf, base, head, machine=project.machine.name, **options)
    return bool(worsened)


def check_signatures(project: Project, python: Path, environ: Mapping[str, str]) -> str | None:
    """asv's check of a suite's layout and arguments. Returns its complaints, or None if it has none."""
    with as_usage_error():
        Benchmarks.check_tree(str(project.benchmark_dir))
        script = Path(commands.__file__).parents[1] / "benchmark.py"
        output, _, status = util.check_output(
            [str(python), str(script), "check", str(project.benchmark_dir)],
            env=dict(environ),
            cwd=project.benchmark_dir,
            valid_return_codes=None,
            return_stderr=True,
            redirect_stderr=True,
            dots=False,
        )
    return output.strip() if status else None


def run_stock_as_this_machine(invocation: Invocation) -> int:
    Machine.hardcoded_machine_name = invocation.project.machine.name
    return invocation.run_stock()


def ask_about_machine(invocation: Invocation) -> int:
    """`asv machine`, offering our name and details where asv would offer the host name."""
    theirs = Machine.get_defaults()
    typed = {name: value for name in theirs if (value := getattr(invocation.args, name)) != theirs[name]}
    invocation.args.machine = None
    ours = hardware() | invocation.project.machine.details
    vars(invocation.args).update(ours | typed)
    with replaced(MACHINE_DEFAULTS, lambda original: ours):
        return run_stock_as_this_machine(invocation)
