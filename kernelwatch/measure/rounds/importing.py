"""Pairs of processes that do nothing but import some of the project's modules."""

import contextlib
import json
import random
from collections.abc import Generator, Sequence
from dataclasses import replace

from ...errors import CannotRun
from ...model import Benchmark, Contender, Imported, Suite
from .launcher import Launcher, SharedImport
from .layout import Layout
from .processes import Processes
from .worker import NotMeasured


def import_pairs(
    processes: Processes, suite: Suite, contenders: Sequence[Contender], modules: Sequence[str]
) -> Generator[tuple[Imported, Imported]]:
    """Of one package, for as long as they are wanted, and both sides can import it."""
    lines = [f"__import__({name!r})" for name in modules]
    folder, given = processes.new_folder(), json.dumps({"setup": lines})
    suite = replace(suite, kind="statement", folder=folder, root=folder, arguments=(given,))
    launchers = [Launcher(processes, suite, each) for each in contenders]
    benchmark = Benchmark("", "statements")
    with contextlib.suppress(NotMeasured, CannotRun, KeyError):
        while True:
            shared, order = SharedImport((benchmark,), False, Layout.drawn()), random.sample(launchers, 2)
            try:
                for launcher in order:
                    launcher.begin_loading(shared, benchmark)
                for launcher in order:
                    launcher.load(benchmark)
                base, head = (each.finish_loading()[modules[0].partition(".")[0]] for each in launchers)
            finally:
                for launcher in launchers:
                    launcher.dismiss()
            yield base, head
