"""The pass driver of `kernels.data` and `kernels.graph`: it walks the nodes, and small rules replace them."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol, Self, TypeVar


class Node(Protocol):
    """A node that is hashed by identity. Its `repr` names it in errors."""

    @property
    def dependencies(self) -> Sequence[Self]: ...

    def with_dependencies(self, dependencies: Sequence[Self]) -> Self: ...


N = TypeVar("N", bound=Node)


class CycleError(ValueError):
    """A node depends on itself."""


def dependency_order(roots: Iterable[N]) -> list[N]:
    """Every node that the roots depend on, and the roots, each after its dependencies."""
    ordered: dict[N, None] = {}
    for root in roots:
        path = {root: iter(root.dependencies)}  # an explicit stack: chains outgrow Python's
        while path:
            node = next(reversed(path))
            for dependency in path[node]:
                if dependency in path:
                    raise CycleError(_describe_cycle(list(path), dependency))
                if dependency not in ordered:
                    path[dependency] = iter(dependency.dependencies)
                    break
            else:
                path.popitem()
                ordered[node] = None
    return list(ordered)


def _describe_cycle(path: list[N], start: N) -> str:
    others = [repr(node) for node in path[path.index(start) + 1 :]]
    if len(others) > 6:
        others[3:-3] = [f"{len(others) - 6} more"]
    return f"{start!r} is in a cycle: it needs " + ", which needs ".join([*others, repr(start)])


def check_switch(name: str, value: object) -> None:
    """A string such as "off" would switch its pass on."""
    if value not in (True, False):
        raise TypeError(f"{name} is {value!r}, but it must be True or False")


def rewrite(roots: Sequence[N], passes: Mapping[str, Callable[[N], N | None]], switches: object) -> list[N]:
    """The roots after the passes, each of which runs if `switches` has a true attribute of its name.

    A pass is a rule that returns a node's replacement, or None. It sees a node after the node's
    dependencies are final, and sees each replacement in turn. The given nodes are left as they were.
    """
    rules = [rule for name, rule in passes.items() if getattr(switches, name)]
    nodes = dependency_order(roots)
    uses = Counter(dependency for node in nodes for dependency in node.dependencies)
    uses.update(roots)
    rewritten: dict[N, N] = {}
    for node in nodes:
        before = list(node.dependencies)
        after = [rewritten[dependency] for dependency in before]
        rewritten[node] = _settle(node if after == before else node.with_dependencies(after), rules)
        for dependency in before:
            uses[dependency] -= 1
            if not uses[dependency]:
                del rewritten[dependency]  # it may hold a folded array that nothing needs any more
    return [rewritten[root] for root in roots]


def _settle(node: N, rules: Sequence[Callable[[N], N | None]]) -> N:
    while True:
        for rule in rules:
            if (replacement := rule(node)) is not None:
                node = replacement
                break
        else:
            return node
