"""The event file benchmarks' inputs, answer checks and peers."""

import importlib
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import peers
from .availability import require
from .summary import Case, encoded_scalar


class ScalarLog:
    """A training run's scalars, which any writer with `add_scalar` and `close` can log."""

    def __init__(self, count: int) -> None:
        case = Case((count,), kind="object")
        self.rows = list(zip(case.tags().tolist(), case.values().tolist(), range(count), strict=True))

    def write(self, make_writer: Callable[[str], Any], check: bool = False) -> None:
        with tempfile.TemporaryDirectory() as folder:
            writer = make_writer(folder)
            for tag, value, step in self.rows:
                writer.add_scalar(tag, value, step)
            writer.flush()
            writer.close()  # tensorboardX's flush alone leaves events in its queue
            if check:
                self._check(b"".join(path.read_bytes() for path in Path(folder).iterdir()))

    def _check(self, content: bytes) -> None:
        position = 0
        for tag, value, step in self.rows:
            position = content.find(encoded_scalar(tag, value), position + 1)
            if position < 0:
                raise AssertionError(f"the event file lacks {tag!r} of step {step}")


def writer_peer(module: str) -> Callable[[int], Callable[[], None]]:
    def make(scalars: int) -> Callable[[], None]:
        make_writer, log = importlib.import_module(module).SummaryWriter, ScalarLog(scalars)
        log.write(make_writer, check=True)
        return lambda: log.write(make_writer)

    return make


class LoggedRun:
    """An event file in a temporary folder, with `per_event` scalars at each step."""

    SCALARS = 20_000

    def __init__(self, per_event: int) -> None:
        case = Case((self.SCALARS // per_event, per_event), kind="object")
        self.steps = list(enumerate(zip(case.tags().tolist(), case.values().tolist(), strict=True)))
        make_writer = require("summary.EventWriter")
        self.folder = tempfile.TemporaryDirectory()
        with make_writer(self.folder.name) as writer:
            for step, (tags, values) in self.steps:
                writer.add_scalars(tags, values, step, wall_time=step / 2)
        self.path = str(writer.path)

    def check(self, scalars: list[tuple[str, float, int, float]]) -> None:
        logged = [(*pair, step, step / 2) for step, event in self.steps for pair in zip(*event, strict=True)]
        if scalars != logged:
            raise AssertionError(f"the {len(scalars)} scalars read are not the {len(logged)} logged")


def tensorboard_reader(per_event: int) -> Callable[[], Any]:
    """TensorBoard's quickest loader, which converts no event, over TensorFlow's native record reader."""
    peers.tensorflow()
    loaders = importlib.import_module("tensorboard.backend.event_processing.event_file_loader")
    run = LoggedRun(per_event)

    def read() -> list[tuple[str, float, int, float]]:
        events = loaders.LegacyEventFileLoader(run.path).Load()
        return [(v.tag, v.simple_value, e.step, e.wall_time) for e in events for v in e.summary.value]

    run.check(read())
    return read
