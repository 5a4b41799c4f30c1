"""The optimizer's passes and their switches."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields
from functools import partial

import numpy as np

from ..rewrite import check_switch, dependency_order, rewrite
from .nodes import CONSTANT, IDENTITY, NO_OP, Node


@dataclass(frozen=True, kw_only=True)
class Config:
    """Which passes a session runs. None of them changes a fetched value or a side effect."""

    pruning: bool = True
    constant_folding: bool = True
    dependency_optimization: bool = True

    def __post_init__(self) -> None:
        for field in fields(self):
            check_switch(field.name, getattr(self, field.name))


def benchmark_config() -> Config:
    """A config under which every op runs in every run, even if it is grouped and its inputs are constants."""
    return Config(constant_folding=False, dependency_optimization=False)


def remove_unread(needed: Collection[int], node: Node) -> Node | None:
    """Turn an op whose value is not needed into a no-op, which still waits for what the op waited for."""
    if node.serial in needed or node.op is NO_OP:
        return None
    return node.replaced_by(NO_OP, node.dependencies)


def prune(node: Node) -> Node | None:
    """Bypass an identity, and drop control edges to nodes that neither run nor wait."""
    controls = [control for control in node.controls if control.op.kernel or control.controls]
    if len(controls) < len(node.controls):
        return node.with_dependencies([*node.inputs, *controls])
    if node.op is IDENTITY and not controls:
        return node.inputs[0]
    return None


def fold_constants(node: Node) -> Node | None:
    """Compute an op of constants now."""
    kernel = node.op.kernel
    if not (kernel and node.op.foldable and all(each.op is CONSTANT for each in node.inputs)):
        return None
    try:
        with np.errstate(all="raise"):
            value = kernel(*(each.payload for each in node.inputs))
    except Exception:
        return None  # the error or warning belongs to each run
    waits = [each.replaced_by(NO_OP, each.controls) for each in node.inputs if each.controls]
    return node.replaced_by(CONSTANT, [*waits, *node.controls], value)


def _needed(ordered: Sequence[Node], fetches: Sequence[Node]) -> set[int]:
    """The serial numbers of the nodes that are fetched, have effects, or are read by such a node."""
    needed = {node.serial for node in fetches}
    for node in reversed(ordered):
        if node.op.has_effects or node.serial in needed:
            needed.add(node.serial)
            needed.update(each.serial for each in node.inputs)
    return needed


def optimize(
    fetches: Sequence[Node], ordered: Sequence[Node], config: Config
) -> tuple[list[Node], list[Node]]:
    """The fetches after the passes, and all the nodes that are left of `ordered`, in that order still."""
    passes: dict[str, Callable[[Node], Node | None]] = {
        # First, so that nothing is folded only to be thrown away.
        "dependency_optimization": partial(remove_unread, _needed(ordered, fetches)),
        "pruning": prune,
        "constant_folding": fold_constants,
    }
    roots = rewrite(fetches, passes, config)
    place = {node.serial: index for index, node in enumerate(ordered)}
    return roots, sorted(dependency_order(roots), key=lambda node: place[node.serial])
