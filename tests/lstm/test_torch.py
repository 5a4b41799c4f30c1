"""The adapter, beside `torch.nn.LSTM` itself."""

import gc
import itertools
import runpy
import weakref

import numpy as np
import pytest

import kernels.lstm
from tests.python import ROOT

torch = pytest.importorskip("torch")
LSTM = pytest.importorskip("kernels.lstm.torch").LSTM


@pytest.fixture(autouse=True)
def seeded_on_one_thread():
    """PyTorch's threads spin while they wait, which is very slow on a loaded machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(before)


def pair(**options):
    theirs, ours = torch.nn.LSTM(5, 7, 2, **options), LSTM(5, 7, 2, **options)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def results(module, x, state, prepare=lambda x: x):
    y, (hn, cn) = module(prepare(x), state)
    loss = y.data.sin().sum() if isinstance(y, tuple) else y.sin().sum()
    return y, hn, cn, torch.autograd.grad(loss + hn.cos().sum(), [x, *(state or ()), *module.parameters()])


def leaf(*shape, **options):
    return torch.randn(shape, requires_grad=True, **options)


@pytest.mark.parametrize(
    "options",
    [{}, {"bias": False}, {"bidirectional": True, "batch_first": True}, {"dtype": torch.float64}],
    ids=str,
)
def test_batches(options):
    ours, theirs = pair(**options)
    x = leaf(4, 3, 5, dtype=options.get("dtype"))
    torch.testing.assert_close(results(ours, x, None), results(theirs, x, None))
    with torch.no_grad():
        torch.testing.assert_close(ours(x), theirs(x))
        torch.testing.assert_close(
            kernels.lstm.LSTM.from_torch(dict(theirs.named_parameters()), batch_first=theirs.batch_first)(
                x.detach()
            )[0],
            theirs(x)[0].numpy(),
        )


def test_one_sequence():
    ours, theirs = pair(batch_first=True)
    x, state = leaf(4, 5), (leaf(2, 7), leaf(2, 7))
    torch.testing.assert_close(results(ours, x, state), results(theirs, x, state))


@pytest.mark.parametrize("lengths", [[2, 4, 2], [4, 3, 1]])
def test_packed_sequences(lengths):
    def pack(x):
        return torch.nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=lengths[0] == 4)

    ours, theirs = pair(bidirectional=True, batch_first=True)
    x, state = leaf(4, 3, 5), (leaf(4, 3, 7), leaf(4, 3, 7))
    torch.testing.assert_close(results(ours, x, state, pack), results(theirs, x, state, pack))


def test_our_own_options_pass_gradcheck():
    module = LSTM(2, 3, dtype=torch.float64, peephole=True, cell_clip=0.3)
    x = leaf(3, 2, 2, dtype=torch.float64)
    assert torch.autograd.gradcheck(lambda x, *_: module(x, lengths=[3, 1])[0], [x, *module.parameters()])


def test_nothing_is_copied_and_activations_go_with_the_backward_pass(monkeypatch):
    seen, vjp = {}, kernels.lstm.LSTM.vjp

    def watched_vjp(net, x, *rest):
        (y, state), backward = vjp(net, x, *rest)

        def watched_backward(*upstream):
            gradients = backward(*upstream)
            seen["gradient"] = gradients["weight_hh_l0"].ctypes.data
            return gradients

        seen.update(x=x.ctypes.data, y=y.ctypes.data, weight=net.params["weight_hh_l0"].ctypes.data)
        seen["backward"] = weakref.ref(watched_backward)
        return (y, state), watched_backward

    monkeypatch.setattr(kernels.lstm.LSTM, "vjp", watched_vjp)
    module, x = LSTM(5, 7), leaf(4, 3, 5)
    y, _ = module(x)
    y.sum().backward()
    gc.collect()
    assert seen.pop("backward")() is None
    tensors = {"x": x, "y": y, "weight": module.weight_hh_l0, "gradient": module.weight_hh_l0.grad}
    assert seen == {name: tensor.data_ptr() for name, tensor in tensors.items()}


def test_a_second_backward_pass_needs_retain_graph():
    x = leaf(4, 3, 5)
    loss = LSTM(5, 7)(x)[0].sum()
    torch.testing.assert_close(torch.autograd.grad(loss, x, retain_graph=True), torch.autograd.grad(loss, x))
    with pytest.raises(RuntimeError, match="retain_graph"):
        loss.backward()


@pytest.mark.parametrize("option", [{"dropout": 0.1}, {"proj_size": 3}], ids=str)
def test_missing_options_raise(option):
    with pytest.raises(NotImplementedError, match=next(iter(option))):
        LSTM(5, 7, 2, **option)


def test_half_precision_raises():
    with pytest.raises(TypeError, match=r"x has dtype torch\.bfloat16"):
        LSTM(5, 7)(leaf(4, 3, 5, dtype=torch.bfloat16))


def test_the_example_follows_pytorchs_loss():
    train = runpy.run_path(str(ROOT / "examples" / "character_model.py"))["train"]
    text = (ROOT / "LICENSE").read_bytes()
    ours, theirs = (list(itertools.islice(train(text, each), 25)) for each in (LSTM, torch.nn.LSTM))
    np.testing.assert_allclose(ours, theirs, rtol=1e-3)
    assert ours[-1] < 0.6 * ours[0]
