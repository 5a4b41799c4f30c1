"""What the kernels cannot serve gives the same as in PyTorch's own modules."""

import io

import numpy as np
import pytest

from .test_torch import GRU, LSTM, leaf, pair, results, seeded_on_one_thread, state_like, torch

pytestmark = pytest.mark.filterwarnings("ignore")
_FIXTURES = pair, seeded_on_one_thread
functional = torch.autograd.functional


def penalty(module, x):
    state = state_like(module(x)[1])
    score = module(x, state)[0].sin().sum()
    (slope,) = torch.autograd.grad(score, x, create_graph=True)
    return torch.autograd.grad(score + slope.pow(2).sum(), [x, *module.parameters()])


def under_autocast(module, x):
    """To float16, and packed, since oneDNN has that on few CPUs."""
    with torch.autocast("cpu", torch.float16):
        return module(torch.nn.utils.rnn.pack_padded_sequence(x, [3, 1]))[0].data


def by_onnx(module, x):
    runtime = pytest.importorskip("onnxruntime")
    if module.proj_size:
        pytest.skip("ONNX has no projection")
    with torch.no_grad():
        torch.onnx.export(module, (x.detach(),), file := io.BytesIO(), dynamo=False, input_names=["x"])
    return runtime.InferenceSession(file.getvalue()).run(None, {"x": -x.detach().numpy()})


def by_make_fx(module, x):
    with torch.no_grad():
        return torch.fx.experimental.proxy_tensor.make_fx(module)(x)(-x)


def quantized(module, x, *spec):
    if module.proj_size:
        pytest.skip("PyTorch quantizes no projection")
    model = torch.ao.quantization.quantize_dynamic(torch.nn.Sequential(module), *spec)
    return len(list(model.parameters())), model(x.detach())


USES = {
    "penalty": penalty,
    "hessian": lambda module, x: functional.hessian(lambda x: module(x)[0].sum(), x),
    "jvp": lambda module, x: functional.jvp(lambda x: module(x)[0], x, torch.ones_like(x)),
    "jacobian": lambda module, x: functional.jacobian(lambda x: module(x)[0], x, vectorize=True),
    "func.jvp": lambda module, x: torch.func.jvp(module.double(), (x.double(),), (x.double(),)),
    "func.grad": lambda module, x: torch.func.grad(lambda x, f: f(x)[0].sum())(x.double(), module.double()),
    "trace": lambda module, x: torch.jit.trace(module, x)(-x),
    "script": lambda module, x: torch.jit.script(torch.nn.Sequential(module))(x),
    "export": lambda module, x: torch.export.export(module, (x.detach(),)).module()(-x),
    "make_fx": by_make_fx,
    "fx": lambda module, x: torch.fx.symbolic_trace(torch.nn.Sequential(module))(x),
    "onnx": by_onnx,
    "bfloat16": lambda module, x: module.bfloat16()(x.bfloat16()),
    "autocast": under_autocast,
    "quantized": quantized,
    "only-linear-quantized": lambda module, x: quantized(module, x, {torch.nn.Linear}),
}


@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_the_result_is_pytorchs(pair, use):
    x = leaf(3, 2, 5)
    torch.testing.assert_close(*(torch.manual_seed(2) and use(module, x) for module in pair()))


@pytest.mark.parametrize("batch_first", [False, True])
def test_lengths_hold_in_pytorchs_code_too(pair, batch_first):
    ours, _ = pair(bidirectional=True, batch_first=batch_first, dtype=torch.float64)
    x, lengths = leaf(3, 3, 5, dtype=torch.float64), [2, 0, 1]
    with torch.utils.flop_counter.FlopCounterMode(
        display=False
    ):  # which watches each of PyTorch's operations
        in_pytorch = ours(x, lengths=lengths)
    torch.testing.assert_close(in_pytorch, ours(x, lengths=lengths))
    assert torch.autograd.gradgradcheck(lambda x: ours(x, lengths=lengths)[0], [x], fast_mode=True)


def test_a_packed_sequence_gets_pytorchs_dropout_masks(pair):
    def pack(x):
        return torch.nn.utils.rnn.pack_padded_sequence(x, [2, 4, 1], enforce_sorted=False)

    x = leaf(4, 3, 5)
    torch.testing.assert_close(*(results(module, x, None, pack) for module in pair(dropout=0.5)))


@pytest.mark.parametrize("use", ["penalty", "trace", "script", "autocast", "quantized"])
def test_an_option_that_pytorch_lacks_is_refused_there(use):
    with pytest.raises(NotImplementedError, match="which has no cell_clip"):
        USES[use](LSTM(5, 7, cell_clip=0.3), leaf(3, 2, 5))


def test_a_frozen_module_keeps_its_options():
    module, x = LSTM(5, 7, cell_clip=0.3, peephole=True, batch_first=True), 3 * torch.randn(4, 3, 5)
    np.testing.assert_allclose(module.freeze()(x.numpy())[0], module(x)[0].detach(), atol=1e-6)


def test_weights_come_from_a_whole_model_and_from_bfloat16_but_not_from_integers():
    model, load = torch.nn.ModuleDict({"rnn": torch.nn.GRU(5, 7)}).bfloat16(), GRU._NETWORK.from_torch
    for source in model, model.state_dict():
        assert np.array_equal(
            load(source, prefix="rnn.").params["bias_ih_l0"], model.rnn.bias_ih_l0.data.float()
        )
    with pytest.raises(ValueError, match=r"prefix= may be one of \['rnn.'\]"):
        load(model.state_dict())
    with pytest.raises(TypeError, match="scale"):
        load({name: each.to(torch.int8) for name, each in model.rnn.state_dict().items()})
