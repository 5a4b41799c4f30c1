"""Lays an optimised graph out as a list of calls."""

from collections.abc import Callable, Collection
from functools import partial
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from ..rewrite import dependency_order
from .nodes import CONSTANT, PLACEHOLDER, READ_VARIABLE, VARIABLE, Node, make_node
from .passes import Config, optimize

_BY_AGE = attrgetter("serial")


class Call(NamedTuple):
    kernel: Callable[..., Any]
    arguments: Callable[[list[Any]], Any]  # picks them from the slots
    slot: int
    expired: tuple[int, ...]  # slots that nothing reads after this call
    node: Node


class Schedule(NamedTuple):
    slots: list[Any]  # one for each node; at the start of a run, only the constants are filled
    feeds: list[tuple[Node, int | None]]  # each placeholder, and its slot unless it was optimised away
    calls: list[Call]
    results: dict[Node, tuple[int, bool]]  # for each fetch, its slot and whether to hand out a copy


def make_schedule(
    fetched: Collection[Node], config: Config, variables: dict[Node, Any], on_host: bool
) -> Schedule:
    fetches = sorted(fetched, key=_BY_AGE)
    roots = [
        make_node(READ_VARIABLE, payload=node, ambient=False) if node.op is VARIABLE else node
        for node in fetches
    ]
    # The order is fixed before the passes run, so that they cannot move a read past an assignment.
    ordered = dependency_order(sorted(dependency_order(roots), key=_BY_AGE))
    roots, nodes = optimize(roots, ordered, config)

    slot_of = {node: slot for slot, node in enumerate(nodes)}
    fed = {node.serial: slot_of[node] for node in nodes if node.op is PLACEHOLDER}
    results, handed_out = {}, set()
    for fetch, root in zip(fetches, roots, strict=True):
        results[fetch] = slot_of[root], root.op.borrows or root in handed_out
        handed_out.add(root)
    return Schedule(
        slots=[node.payload if node.op is CONSTANT else None for node in nodes],
        feeds=[(node, fed.get(node.serial)) for node in ordered if node.op is PLACEHOLDER],
        calls=_calls(slot_of, {slot_of[root] for root in roots}, variables, on_host),
        results=results,
    )


def _calls(
    slot_of: dict[Node, int], fetched: set[int], variables: dict[Node, Any], on_host: bool
) -> list[Call]:
    calls, read_later = [], set(fetched)
    for node, slot in reversed(slot_of.items()):
        if (kernel := (on_host and node.op.host_kernel) or node.op.kernel) is None:
            continue
        if node.op.uses_variables:
            kernel = partial(kernel, variables, node.payload)
        inputs = [slot_of[each] for each in node.inputs]
        expired = tuple({slot, *inputs} - read_later)
        read_later.update(inputs)
        calls.append(Call(kernel, _picker(inputs), slot, expired, node))
    return calls[::-1]


def _picker(slots: list[int]) -> Callable[[list[Any]], Any]:
    if len(slots) > 1:
        return itemgetter(*slots)
    # With one index, `itemgetter` would give the item and not a sequence.
    return itemgetter(slice(slots[0], slots[0] + 1) if slots else slice(0))
