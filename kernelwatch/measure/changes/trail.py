"""What watched processes have met of the differences between two builds."""

from dataclasses import dataclass, field

from ...model import Coverage


@dataclass(frozen=True)
class Trail:
    is_touched: bool = False
    reached: str = ""  # the first difference that it met, markers aside
    foreign: str = ""  # why its code is not its build's
    is_past_inventory: bool = False  # it used files of its build that identical builds are not compared in
    inputs: frozenset[str] = frozenset()
    borrowed: frozenset[str] = frozenset()  # changed modules of no build, loaded from the checkout
    shared: frozenset[str] = frozenset()  # files that it read, and the other side's code has made
    coverage: Coverage = field(default_factory=Coverage)

    def __or__(self, other: "Trail") -> "Trail":
        return Trail(
            self.is_touched or other.is_touched,
            self.reached or other.reached,
            self.foreign or other.foreign,
            self.is_past_inventory or other.is_past_inventory,
            self.inputs | other.inputs,
            self.borrowed | other.borrowed,
            self.shared | other.shared,
            Coverage.of([self.coverage, other.coverage]),
        )
