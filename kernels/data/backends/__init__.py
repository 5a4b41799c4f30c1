"""What runs a traced program: a machine of vector loops on the host, and generated kernels on a GPU."""

from typing import NamedTuple, Protocol

from ..blocks import Block


class Unsupported(Exception):
    """A backend has no code for a program. The text completes "there is no code for"."""


class Outcome(NamedTuple):
    block: Block  # shares no memory with the inputs, and its columns share none
    inputs_used: int
    signals: int  # those of `SIGNALS`, and `FAILURE`, that a loop might have met. Too many only costs time.


class Runner(Protocol):
    """A backend's `Runner(program)`. It leaves its inputs as they were, and has no effects."""

    filters: bool
    held_bytes: int  # for each input that passes the filters, until its result is written

    def run(self, block: Block, start: int, stop: int, most: int, multiple: int) -> Outcome:
        """The results of these inputs. It may stop early: at `most` results, or the last `multiple`."""

    def inputs_for(self, block: Block, start: int, stop: int, count: int) -> int:
        """How many of these inputs it takes to get `count` results."""
