"""The LSTM in PyTorch (oneDNN or cuDNN) and in TensorFlow (BlockLSTM), computing the gradients that we do."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import peers
from .lstm import BATCH, LAYERS, Arrays, check, parameters, signals
from .memory import peak_memory_increase, whole_mebibytes

Call = Callable[[], Any]


class Peer(NamedTuple):
    bind: Callable[[Arrays], Call]  # from the signals to the call that is timed
    read: Callable[[Any], Arrays]  # from that call's result to arrays under our names


Build = Callable[[Arrays, bool], Peer]  # from the parameters, and whether to train


def training(build: Build) -> Callable[[str, str, str], Call]:
    def make(size: str, variant: str, backend: str) -> Call:
        if variant != "fused":
            raise NotImplementedError("this peer runs the whole sequence at once, as `fused` does")
        return _checked_call(build, size, BATCH, backend, train=True)

    return make


def inference(build: Build) -> Callable[[str, int, str], Call]:
    return lambda size, batch, backend: _checked_call(build, size, batch, backend, train=False)


def memory_of(make: Callable[..., Call]) -> Callable[..., Call]:
    def make_tracker(*params: Any) -> Call:
        measure = _torch_device_memory if params[-1] == "cuda" else peak_memory_increase
        return functools.partial(measure, make(*params))

    return make_tracker


def _torch_device_memory(call: Call) -> float:
    cuda = peers.torch_on_gpu().cuda
    cuda.reset_peak_memory_stats()
    before = cuda.memory_allocated()
    call()
    return whole_mebibytes(cuda.max_memory_allocated() - before)


def cudnn_tf32_training(size: str, backend: str) -> Call:
    """At PyTorch's default precision."""
    return _checked_call(functools.partial(cudnn, tf32=True), size, BATCH, backend, train=True, tf32=True)


def _checked_call(build: Build, size: str, batch: int, backend: str, train: bool, tf32: bool = False) -> Call:
    if (backend == "cuda") != (on_gpu := build not in (pytorch, tensorflow)):
        raise NotImplementedError(f"this peer runs on {'a GPU' if on_gpu else 'the host'}")
    params = parameters(size)
    peer = build(params, train)
    check(lambda given: peer.read(peer.bind(given)()), params, size, batch, train, tf32)
    return peer.bind(signals(size, batch))


def cudnn(params: Arrays, train: bool, tf32: bool = False) -> Peer:
    """Waits after each step, as our side does."""
    torch = peers.torch_on_gpu()
    peer = pytorch(params, train, "cuda")

    def bind(given: Arrays) -> Call:
        step = peer.bind(given)

        def call() -> Any:
            torch.backends.cudnn.allow_tf32 = tf32  # it is global, and another peer may have set it
            results = step()
            torch.cuda.synchronize()
            return results

        return call

    return Peer(bind, peer.read)


def pytorch(params: Arrays, train: bool, device: str = "cpu") -> Peer:
    torch = peers.torch()
    units = params["weight_hh_l0"].shape[1]
    net = torch.nn.LSTM(units, units, LAYERS, device=device).train(train)
    net.load_state_dict({name: torch.from_numpy(array) for name, array in params.items()})
    names = ["y", "hn", "cn", *(["x", "h0", "c0", *dict(net.named_parameters())] if train else [])]

    def bind(given: Arrays) -> Call:
        tensors = {name: torch.from_numpy(array).to(device) for name, array in given.items()}
        x, h0, c0 = (tensors[name].requires_grad_(train) for name in ("x", "h0", "c0"))
        upstream, leaves = [tensors[name] for name in ("dy", "dhn", "dcn")], [x, h0, c0, *net.parameters()]

        def call() -> list[Any]:
            with torch.inference_mode(not train):
                y, (hn, cn) = net(x, (h0, c0))
            return [y, hn, cn, *(torch.autograd.grad([y, hn, cn], leaves, upstream) if train else [])]

        return call

    return Peer(bind, lambda out: {k: v.detach().cpu().numpy() for k, v in zip(names, out, strict=True)})


def tensorflow(params: Arrays, train: bool) -> Peer:
    """The V2 ops have our order of gates. Their gradient op is called by name: autodiff picks another."""
    tf = peers.tensorflow()
    units = params["weight_hh_l0"].shape[1]
    weights = [
        {
            "w": tf.Variable(np.hstack([params[f"weight_ih_l{k}"], params[f"weight_hh_l{k}"]]).T),
            "b": tf.Variable(params[f"bias_ih_l{k}"] + params[f"bias_hh_l{k}"]),
        }
        for k in range(LAYERS)
    ]
    no_peepholes = dict.fromkeys(["wci", "wcf", "wco"], tf.zeros(units)) | {"use_peephole": False}

    def step(given: dict[str, Any]) -> dict[str, Any]:
        x, steps, layers = given["x"], given["x"].shape[0], []
        for k in range(LAYERS):
            inputs = {"seq_len_max": steps, "x": x, "h_prev": given["h0"][k], "cs_prev": given["c0"][k]}
            inputs |= weights[k] | no_peepholes
            outputs = tf.raw_ops.BlockLSTMV2(**inputs)._asdict()
            layers.append(inputs | outputs)
            x = outputs["h"]
        results = {
            "y": x,
            "hn": [each["h"][-1] for each in layers],
            "cn": [each["cs"][-1] for each in layers],
        }
        if not train:
            return results
        dy = given["dy"]
        gradients: list[Any] = []
        for k in reversed(range(LAYERS)):
            h_grad = tf.tensor_scatter_nd_add(dy, [[steps - 1]], given["dhn"][k][None])
            cs_grad = tf.scatter_nd([[steps - 1]], given["dcn"][k][None], dy.shape)
            gradients.insert(0, tf.raw_ops.BlockLSTMGradV2(**layers[k], h_grad=h_grad, cs_grad=cs_grad))
            dy = gradients[0].x_grad
        fields = {"h0": "h_prev_grad", "c0": "cs_prev_grad", "w": "w_grad", "b": "b_grad"}
        return (
            results | {"x": dy} | {k: [getattr(g, field) for g in gradients] for k, field in fields.items()}
        )

    compiled = tf.function(step)

    def bind(given: Arrays) -> Call:
        tensors = {name: tf.constant(array) for name, array in given.items()}
        return lambda: compiled(tensors)

    def read(out: dict[str, Any]) -> Arrays:
        arrays = {name: np.asarray(value) for name, value in out.items()}
        for k in range(LAYERS if train else 0):
            arrays[f"weight_ih_l{k}"], arrays[f"weight_hh_l{k}"] = np.hsplit(arrays["w"][k].T, 2)
            arrays[f"bias_ih_l{k}"] = arrays[f"bias_hh_l{k}"] = arrays["b"][k]
        return arrays

    return Peer(bind, read)
