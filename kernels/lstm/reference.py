"""The NumPy backend. It fuses nothing, so all three variants run the equations step by step."""

from . import equations, stepwise
from .equations import cell_backward, cell_forward
from .interface import Backward, Outputs, Problem

__all__ = ["cell_backward", "cell_forward", "run"]


def run(problem: Problem, keep: bool) -> tuple[Outputs, Backward | None]:
    return stepwise.run(problem, keep, equations)
