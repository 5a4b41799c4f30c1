"""Nodes, the kinds of op that they have, and control dependencies."""

import contextlib
import contextvars
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, eq=False, slots=True)
class Op:
    type: str
    kernel: Callable[..., Any] | None = None  # of the inputs' values; None if there is nothing to run
    foldable: bool = False  # its result depends on its inputs alone
    uses_variables: bool = False  # its kernel first takes the session's variables and the node's `payload`
    has_effects: bool = False
    borrows: bool = False  # its result is an array that something else holds too
    listed: bool = True  # in `session.executed`
    host_kernel: Callable[..., Any] | None = None  # a cheaper one, for as long as no array can be on a GPU


CONSTANT = Op("Const", borrows=True)
PLACEHOLDER = Op("Placeholder", borrows=True)
VARIABLE = Op("Variable")
NO_OP = Op("NoOp")
IDENTITY = Op("Identity", lambda value: value, foldable=True, borrows=True)


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Node:
    """An op applied to other nodes. The functions of `kernels.graph` make them."""

    op: Op
    inputs: tuple["Node", ...]  # their values are read
    controls: tuple["Node", ...]  # they only have to run first
    payload: Any  # a constant's value, a variable's first value, a placeholder's type, or the variable used
    given_name: str | None
    serial: int  # counts nodes as they are made; a node that stands in for another takes its number

    @property
    def name(self) -> str:
        return self.given_name or f"{self.op.type}_{self.serial}"

    def __repr__(self) -> str:
        return f"<{self.op.type} {self.name!r}>"

    @property
    def dependencies(self) -> Sequence["Node"]:
        return self.inputs + self.controls

    def with_dependencies(self, dependencies: Sequence["Node"]) -> "Node":
        inputs, controls = dependencies[: len(self.inputs)], dependencies[len(self.inputs) :]
        return Node(self.op, tuple(inputs), tuple(controls), self.payload, self.given_name, self.serial)

    def replaced_by(self, op: Op, controls: Sequence["Node"], payload: Any = None) -> "Node":
        """A stand-in for this node that reads no value."""
        return Node(op, (), tuple(controls), payload, self.given_name, self.serial)


_serials = itertools.count()
_ambient_controls: contextvars.ContextVar[tuple[Node, ...]] = contextvars.ContextVar("controls", default=())
_revision = 0


def make_node(
    op: Op,
    inputs: Sequence[Node] = (),
    *,
    controls: Sequence[Node] = (),
    payload: Any = None,
    name: str | None = None,
    ambient: bool = True,
) -> Node:
    """A new node. If `ambient`, it also waits for the nodes of the enclosing `control_dependencies`."""
    controls = (*controls, *_ambient_controls.get()) if ambient else tuple(controls)
    return Node(op, tuple(inputs), controls, payload, name, next(_serials))


def nodes_in(nested: object, purpose: str) -> list[Node]:
    """The nodes in lists, tuples and dicts of any depth."""
    if isinstance(nested, Node):
        return [nested]
    if not isinstance(nested, list | tuple | dict):
        raise TypeError(
            f"{purpose} needs nodes, or lists, tuples or dicts of them, not {type(nested).__name__}"
        )
    parts = nested.values() if isinstance(nested, dict) else nested
    return [node for part in parts for node in nodes_in(part, purpose)]


@contextlib.contextmanager
def control_dependencies(*nodes: Any) -> Iterator[None]:
    """Every op made inside the `with` block runs after `nodes`, and makes them run."""
    token = _ambient_controls.set((*_ambient_controls.get(), *nodes_in(nodes, "control_dependencies")))
    try:
        yield
    finally:
        _ambient_controls.reset(token)


def add_control_dependency(node: Node, *earlier: Any) -> None:
    """Make an existing node run after `earlier`. This is the one way to change a node."""
    global _revision
    if not isinstance(node, Node) or node.op is VARIABLE:
        raise TypeError(f"a control dependency can be added to an op, but not to {node!r}")
    controls = (*node.controls, *nodes_in(earlier, "add_control_dependency"))
    for changed in (node, *(read for read in node.inputs if read.op is READ_VARIABLE)):
        object.__setattr__(changed, "controls", controls)
    _revision += 1


def revision() -> int:
    """Changes whenever a node does, so that sessions know to optimise again."""
    return _revision


def _read_variable(variables: dict[Node, Any], variable: Node) -> Any:
    return variables.get(variable, variable.payload)


# Each use of a variable has its own read, so that a control dependency can put it after an assignment.
READ_VARIABLE = Op("ReadVariable", _read_variable, uses_variables=True, borrows=True)
