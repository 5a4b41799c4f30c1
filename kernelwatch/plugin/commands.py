"""asv's commands, each as one of our jobs. Jobs are imported late, so that a command loads only its own."""

import functools
import importlib
from collections.abc import Callable
from pathlib import Path

from ..asv_adapter import commands, publishing
from ..asv_adapter.commands import Invocation
from ..errors import EXIT_USAGE, UsageError
from ..jobs.guard import exit_status

Handler = Callable[[Invocation], int]
_ASV_ERROR = 1


def _publish(invocation: Invocation) -> int:
    from ..jobs.publish import publish

    args, project = invocation.args, invocation.project
    publish(project, Path(args.html_dir or project.conf.html_dir), args.range)
    return 0


def _set_up(invocation: Invocation) -> int:
    for project in invocation.project.in_each_environment():
        project.prepare()
    return 0


def _check(invocation: Invocation) -> int:
    from ..jobs.listing import check_suite

    if complaints := check_suite(invocation.project):
        raise UsageError(f"the suite has faults:\n{complaints}")
    print("No problems found.")
    return 0


def _profile(invocation: Invocation) -> int:
    with invocation.project.lock(stores=False):
        if invocation.args.gui != "list" and not invocation.project.is_users_own_python:
            _set_up(invocation)
        return commands.run_stock_as_this_machine(invocation)


def _remove(invocation: Invocation) -> int:
    from ..formatting import counted
    from ..store.removal import remove_records

    with invocation.project.lock():
        status = invocation.run_stock()  # it checks the patterns, and exits unless the user agrees
        patterns = dict(pattern.split("=", 1) for pattern in invocation.args.patterns)
        count = remove_records(invocation.project.results_dir, patterns)
    print(f"Removed from {counted(count, 'record')} of pairs and runs too.")
    return status


def _measuring(name: str) -> Handler:
    return lambda invocation: getattr(importlib.import_module(".measuring", __package__), name)(invocation)


def _guarded(handler: Handler, on_error: int = _ASV_ERROR) -> Handler:
    return lambda invocation: exit_status(functools.partial(handler, invocation), on_error)


HANDLERS = {
    "Run": _guarded(_measuring("run")),
    "Find": _guarded(_measuring("find")),
    # These two give 1 for a regression, so an error must not.
    "Compare": _guarded(_measuring("compare"), EXIT_USAGE),
    "Continuous": _guarded(_measuring("continuous"), EXIT_USAGE),
    "Publish": _guarded(_publish),
    "Preview": _guarded(publishing.preview_on_loopback),
    "Setup": _guarded(_set_up),
    "Check": _guarded(_check),
    "Profile": _guarded(_profile),
    "Rm": _guarded(_remove),
    "Machine": _guarded(commands.ask_about_machine),
}
