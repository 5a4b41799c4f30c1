"""The NumPy backend. It fuses nothing, so all three variants run the equations step by step."""

from functools import partial

from kernels._rnn import stepwise

from . import equations
from .equations import cell_backward, cell_forward

__all__ = ["cell_backward", "cell_forward", "run"]

run = partial(stepwise.run, kernels=equations)
