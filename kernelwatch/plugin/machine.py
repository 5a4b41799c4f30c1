"""Gives asv this machine's name and details, with no prompt."""

from collections.abc import Callable
from typing import Any
from unittest import mock

from asv.machine import Machine

from ..project import this_machine
from .patching import wrap


def install() -> None:
    wrap(Machine, "load", _load)
    wrap(Machine, "generate_machine_file", _ask)
    Machine.get_unique_machine_name = staticmethod(lambda: this_machine().name)


def _load(load: Callable, machine_name: str | None = None, **options: Any) -> Machine:
    if "force_interactive" in options:  # `asv machine`, whose job is to change the machine file
        return load(machine_name=machine_name, **options)
    machine = Machine()
    vars(machine).update(this_machine(machine_name).details)
    return machine


def _ask(ask: Callable, use_defaults: bool = False) -> dict[str, str]:
    """Offer our details as the default answers, where asv would offer the host name."""
    details = this_machine().details
    with mock.patch.object(Machine, "get_defaults", lambda: details):
        return ask(use_defaults=use_defaults)
