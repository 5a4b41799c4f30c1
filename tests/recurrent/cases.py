"""Random problems, and the comparison of results."""

import numpy as np

from kernels.gru import GRU
from kernels.lstm import LSTM

from .runners import REFERENCE

TOLERANCE = {"float32": 1e-5, "float64": 1e-12}


# Each cell with all its parameters, for `random_case`.
KINDS = {
    "lstm": {"peephole": True},
    "projected": {"peephole": True, "proj_size": 4},
    "gru": {"cell": GRU},
}


def random_case(steps=4, batch=3, inputs=5, units=6, layers=2, dtype="float32", seed=0, cell=LSTM, **options):
    """`(params, case)`, where `case` holds the inputs and the gradients that arrive at the outputs."""
    net = cell(inputs, units, layers, dtype=dtype, seed=seed, **options)
    directions, h_size = 1 + net.bidirectional, options.get("proj_size") or units
    shapes = {"x": (steps, batch, inputs), "dy": (steps, batch, directions * h_size)}
    shapes |= dict.fromkeys(["h0", "dhn"], (layers * directions, batch, h_size))
    if cell is LSTM:
        shapes |= dict.fromkeys(["c0", "dcn"], (layers * directions, batch, units))
    rng = np.random.default_rng(seed + 1)
    return net.params, {name: rng.standard_normal(shape).astype(dtype) for name, shape in shapes.items()}


def expected(params, case, **options):
    """What the equations give in float64."""
    wide = {name: value if name == "lengths" else value.astype("float64") for name, value in case.items()}
    return REFERENCE.train(REFERENCE.network(params, dtype="float64", **options), wide)


def assert_matches(results, wanted):
    """Compares every array in `results`, relative to the largest wanted value or to 1."""
    assert results
    for name, result in results.items():
        assert result.shape == wanted[name].shape, name
        limit = TOLERANCE[result.dtype.name] * np.abs(wanted[name]).max(initial=1)
        np.testing.assert_allclose(result, wanted[name], rtol=0, atol=limit, equal_nan=False, err_msg=name)


def clipping(kind, limit):
    """The options that clip the cell state, if there is one."""
    return {} if kind.get("cell") is GRU else {"cell_clip": limit}
