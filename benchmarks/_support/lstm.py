"""The LSTM benchmarks' inputs and answer checks, which our kernels and their peers share."""

from collections.abc import Callable, Mapping

import numpy as np

from .work import Work, device_of

Arrays = dict[str, np.ndarray]

UNITS = {"small": 128, "medium": 512, "large": 1024}
LAYERS, STEPS, BATCH = 4, 50, 64

# A check runs the timed network on the whole batch, but the wider ones for fewer steps.
_CHECKED_STEPS = {"small": STEPS, "medium": 20, "large": 10}
_DISTINCT_ROWS = 3
_TOLERANCE = 2e-5
_TF32_TOLERANCE = 2e-2  # its factors keep 10 bits


def work(size: str, batch: int, backend: str, train: bool) -> Work:
    """FLOPs are the matrix products' alone. Bytes are those of the arguments and results."""
    units = UNITS[size]
    weights = LAYERS * 4 * units * (2 * units + 2)
    signals = (STEPS + 2 * LAYERS) * batch * units
    flops = 2 * LAYERS * STEPS * batch * (2 * units) * (4 * units)
    read, written = (weights + 2 * signals,) * 2 if train else (weights + signals, signals)
    return Work(
        4 * (read + written), 4 * written, flops * (3 if train else 1), STEPS * batch, device_of(backend)
    )


def parameters(size: str) -> Arrays:
    """Large enough for the signal to neither die out nor saturate the gates."""
    units, rng = UNITS[size], np.random.default_rng(1)
    shapes = {"weight": (4 * units, units), "bias": (4 * units,)}
    return {
        f"{kind}_{source}_l{layer}": (rng.random(shape, np.float32) - 0.5) * (4 * units**-0.5)
        for layer in range(LAYERS)
        for kind, shape in shapes.items()
        for source in ("ih", "hh")
    }


def signals(size: str, batch: int = BATCH, steps: int = STEPS) -> Arrays:
    """The input, the initial state, and the gradients that arrive at the outputs."""
    rng = np.random.default_rng(2)
    lengths = {"x": steps, "h0": LAYERS, "c0": LAYERS, "dy": steps, "dhn": LAYERS, "dcn": LAYERS}
    return {name: rng.standard_normal((n, batch, UNITS[size]), np.float32) for name, n in lengths.items()}


def check(
    run: Callable[[Arrays], Arrays], params: Arrays, size: str, batch: int, train: bool, tf32: bool = False
) -> None:
    error, name = worst_error(run, params, size, batch, train)
    if not error <= (allowed := _TF32_TOLERANCE if tf32 else _TOLERANCE):
        raise AssertionError(f"{name} is off by {error:.3g} of its largest value; {allowed} is allowed")


def worst_error(
    run: Callable[[Arrays], Arrays], params: Arrays, size: str, batch: int, train: bool
) -> tuple[float, str]:
    """The largest relative error among the arrays that `run(signals)` gives, and that array's name.

    They are "y", "hn" and "cn" and, in training, the gradients of "x", "h0", "c0" and the parameters.
    The batch is made of copies of a few rows, each with its own multiple of the incoming gradients. So a
    model of those few rows predicts every number, at a small part of the cost.
    """
    few = signals(size, min(batch, _DISTINCT_ROWS), _CHECKED_STEPS[size])
    rng = np.random.default_rng(3)
    source = rng.permutation(batch) % _DISTINCT_ROWS
    multiple = rng.uniform(0.5, 1.5, (batch, 1)).astype(np.float32)
    total = np.bincount(source, multiple[:, 0])[:, None]

    def scaled(arrays: Arrays, factor: np.ndarray) -> Arrays:
        return arrays | {name: arrays[name] * factor for name in ("dy", "dhn", "dcn")}

    results = run(scaled({name: array.take(source, axis=1) for name, array in few.items()}, multiple))
    errors = {}
    for name, wanted in _model(params, scaled(few, total), train).items():
        if name not in params:
            wanted = wanted[:, source] * (multiple / total[source] if name in few else 1)
        if (results[name].shape, results[name].dtype) != (wanted.shape, np.dtype(np.float32)):
            raise AssertionError(f"{name} is {results[name].dtype} {results[name].shape}, not {wanted.shape}")
        error = np.abs(results[name] - wanted).max() / np.abs(wanted).max()
        errors[name] = float(np.nan_to_num(error, nan=np.inf))
    return max((error, name) for name, error in errors.items())


def _model(params: Mapping[str, np.ndarray], given: Arrays, train: bool) -> Arrays:
    """An LSTM that owes nothing to the commit being timed. Its products are float32, the rest float64."""

    def product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return a.astype(np.float32) @ b.astype(np.float32, copy=False)

    x, layers = given["x"], []
    for k in range(LAYERS):
        hs, cs, gates = [given["h0"][k]], [given["c0"][k]], []
        bias = params[f"bias_ih_l{k}"].astype(np.float64) + params[f"bias_hh_l{k}"]
        from_input = product(np.concatenate(x), params[f"weight_ih_l{k}"].T) + bias
        for z in np.split(from_input, len(x)):
            z = z + product(hs[-1], params[f"weight_hh_l{k}"].T)
            i, f, _, o = np.split(1 / (1 + np.exp(-z)), 4, axis=1)
            g = np.tanh(np.split(z, 4, axis=1)[2])
            cs.append(f * cs[-1] + i * g)
            hs.append(o * np.tanh(cs[-1]))
            gates.append((i, f, g, o))
        layers.append((x, hs, cs, gates))
        x = np.stack(hs[1:])
    results = {"y": x, "hn": np.stack([hs[-1] for _, hs, _, _ in layers])}
    results["cn"] = np.stack([cs[-1] for _, _, cs, _ in layers])
    if not train:
        return results

    dy, dh0, dc0 = given["dy"], np.empty_like(given["dhn"]), np.empty_like(given["dcn"])
    for k, (x, hs, cs, gates) in reversed(list(enumerate(layers))):
        dh, dc, dzs = given["dhn"][k], given["dcn"][k], []
        for t, (i, f, g, o) in reversed(list(enumerate(gates))):
            dh, squashed = dh + dy[t], np.tanh(cs[t + 1])
            dc = dc + dh * o * (1 - squashed**2)
            slopes = dc * g * i * (1 - i), dc * cs[t] * f * (1 - f), dc * i * (1 - g**2)
            dzs.append(np.hstack([*slopes, dh * squashed * o * (1 - o)]))
            dh, dc = product(dzs[-1], params[f"weight_hh_l{k}"]), dc * f
        dz = np.concatenate(dzs[::-1])
        dy, dh0[k], dc0[k] = product(dz, params[f"weight_ih_l{k}"]).reshape(x.shape), dh, dc
        results[f"weight_ih_l{k}"] = product(dz.T, np.concatenate(x))
        results[f"weight_hh_l{k}"] = product(dz.T, np.concatenate(hs[:-1]))
        results[f"bias_ih_l{k}"] = results[f"bias_hh_l{k}"] = dz.sum(axis=0)
    return results | {"x": dy, "h0": dh0, "c0": dc0}
