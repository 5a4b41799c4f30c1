"""Runs graphs."""

import functools
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._runtime.arrays import copy_of, is_device
from .nodes import PLACEHOLDER, Node, nodes_in, revision
from .passes import Config
from .schedule import Call, Schedule, make_schedule
from .values import conform

_CACHED_SCHEDULES = 256  # a loop that builds new nodes for each run must not keep them all


class Session:
    """Holds the variables' values and the optimised form of each set of fetches. For one thread at a time."""

    def __init__(self, config: Config | None = None) -> None:
        if config is not None and not isinstance(config, Config):
            raise TypeError(f"Session needs a graph.Config, not {type(config).__name__}")
        self._config = settings = config or Config()
        self._executed: Sequence[Call] = ()
        variables: dict[Node, Any] = {}

        @functools.lru_cache(_CACHED_SCHEDULES)
        def schedule(fetches: frozenset[Node], revision: int, on_host: bool) -> Schedule:
            return make_schedule(fetches, settings, variables, on_host)

        self._schedule = schedule

    @property
    def config(self) -> Config:
        return self._config

    @property
    def executed(self) -> list[str]:
        """The types of the ops that the last run completed, in order."""
        return _op_types(self._executed)

    def plan(self, fetches: Any) -> list[str]:
        """Optimise for `fetches` now, and return the types of the ops that each run of them will execute."""
        return _op_types(
            self._schedule(frozenset(nodes_in(fetches, "plan")), revision(), "cupy" not in sys.modules).calls
        )

    def run(self, fetches: Any, feed_dict: Mapping[Node, Any] | None = None) -> Any:
        """The values of a node, or of lists, tuples and dicts of nodes. A group's value is None."""
        self._executed = ()
        schedule = self._schedule(frozenset(nodes_in(fetches, "run")), revision(), "cupy" not in sys.modules)
        slots = schedule.slots.copy()
        _feed(schedule, feed_dict or {}, slots)
        try:
            for kernel, arguments, slot, expired, node in schedule.calls:  # noqa: B007
                slots[slot] = kernel(*arguments(slots))
                for slot in expired:
                    slots[slot] = None
        except Exception as error:
            error.add_note(f"while running {node!r}")
            self._executed = schedule.calls[: [call.node for call in schedule.calls].index(node)]
            raise
        self._executed = schedule.calls
        return _results(fetches, schedule, slots)


def _op_types(calls: Sequence[Call]) -> list[str]:
    return [call.node.op.type for call in calls if call.node.op.listed]


def _feed(schedule: Schedule, feed_dict: Mapping[Node, Any], slots: list[Any]) -> None:
    for key in feed_dict:
        if not isinstance(key, Node) or key.op is not PLACEHOLDER:
            raise TypeError(f"only a placeholder can be fed, not {key!r}")
    for node, slot in schedule.feeds:
        if node not in feed_dict:
            shape, dtype = node.payload
            raise ValueError(f"{node!r} was not fed; it needs a value of dtype {dtype} and shape {shape}")
        value = conform(feed_dict[node], node.payload, "the feed for", node)
        if slot is not None:
            slots[slot] = value


def _results(fetches: Any, schedule: Schedule, slots: list[Any]) -> Any:
    if isinstance(fetches, Node):
        slot, shared = schedule.results[fetches]
        value = slots[slot]
        if shared and isinstance(value, np.ndarray):
            return value.copy()
        return copy_of(value) if shared and is_device(value) else value
    if isinstance(fetches, dict):
        return {key: _results(part, schedule, slots) for key, part in fetches.items()}
    parts = [_results(part, schedule, slots) for part in fetches]
    return type(fetches)(*parts) if hasattr(fetches, "_fields") else type(fetches)(parts)
