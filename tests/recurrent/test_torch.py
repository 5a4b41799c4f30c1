"""The modules, beside PyTorch's own."""

import copy
import gc
import itertools
import pickle
import runpy
import weakref

import numpy as np
import pytest

import kernels.lstm
from tests.python import ROOT

torch = pytest.importorskip("torch")
LSTM = pytest.importorskip("kernels.lstm.torch").LSTM
GRU = pytest.importorskip("kernels.gru.torch").GRU
pytestmark = pytest.mark.filterwarnings("ignore:LSTM with projections")


@pytest.fixture(autouse=True)
def seeded_on_one_thread():
    """PyTorch's threads spin while they wait, which is very slow on a loaded machine."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(before)


@pytest.fixture(params=["LSTM", "projected", "GRU"])
def pair(request):
    """Makes our module and PyTorch's, each from the same seed."""
    classes = (GRU, torch.nn.GRU) if request.param == "GRU" else (LSTM, torch.nn.LSTM)
    defaults = {"input_size": 5, "hidden_size": 7, "num_layers": 2}
    defaults |= {"proj_size": 3} if request.param == "projected" else {}
    return lambda **options: [torch.manual_seed(0) and each(**defaults | options) for each in classes]


def results(module, x, state, prepare=lambda x: x):
    torch.manual_seed(1)  # for dropout
    y, final = module(prepare(x), state)
    loss = (y.data if isinstance(y, tuple) else y).sin().sum() + sum(part.cos().sum() for part in final)
    initial = [state] if torch.is_tensor(state) else state or []
    return y, final, torch.autograd.grad(loss, [x, *initial, *module.parameters()])


def state_like(final):
    return leaf(*final.shape) if torch.is_tensor(final) else tuple(map(state_like, final))


def leaf(*shape, **options):
    return torch.randn(shape, requires_grad=True, **options)


@pytest.mark.parametrize(
    "options",
    [{}, {"bias": False}, {"bidirectional": True, "batch_first": True}, {"dtype": torch.float64}],
    ids=str,
)
def test_batches(pair, options):
    ours, theirs = pair(**options)
    x = leaf(4, 3, 5, dtype=options.get("dtype"))
    torch.testing.assert_close(results(ours, x, None), results(theirs, x, None))
    with torch.no_grad():
        torch.testing.assert_close(ours(x), theirs(x))
        torch.testing.assert_close(
            ours._NETWORK.from_torch(dict(theirs.named_parameters()), batch_first=theirs.batch_first)(
                x.detach()
            )[0],
            theirs(x)[0].numpy(),
        )


@pytest.mark.parametrize("batch_first", [False, True])
def test_dropout_draws_pytorchs_masks_and_only_in_training(pair, batch_first):
    ours, theirs = pair(num_layers=3, dropout=0.4, bidirectional=True, batch_first=batch_first)
    x = leaf(4, 3, 5)
    state = state_like(theirs(x)[1])
    torch.testing.assert_close(results(ours, x, state), results(theirs, x, state))
    torch.testing.assert_close(results(ours.eval(), x, state), results(theirs.eval(), x, state))


def test_one_sequence(pair):
    ours, theirs = pair(batch_first=True)
    x = leaf(4, 5)
    state = state_like(theirs(x)[1])
    torch.testing.assert_close(results(ours, x, state), results(theirs, x, state))


@pytest.mark.parametrize("lengths", [[2, 4, 2], [4, 3, 1]])
def test_packed_sequences(pair, lengths):
    def pack(x):
        return torch.nn.utils.rnn.pack_padded_sequence(x, lengths, enforce_sorted=lengths[0] == 4)

    ours, theirs = pair(bidirectional=True, batch_first=True)
    x = leaf(4, 3, 5)
    state = state_like(theirs(pack(x))[1])
    torch.testing.assert_close(results(ours, x, state, pack), results(theirs, x, state, pack))


def test_our_own_options_pass_gradcheck():
    module = LSTM(2, 3, dtype=torch.float64, peephole=True, cell_clip=0.3)
    x = leaf(3, 2, 2, dtype=torch.float64)
    assert torch.autograd.gradcheck(lambda x, *_: module(x, lengths=[3, 1])[0], [x, *module.parameters()])


def test_nothing_is_copied_and_activations_go_with_the_backward_pass(monkeypatch):
    seen, run = {}, kernels.lstm.LSTM._run

    def watched_run(net, x, *rest):
        (y, state), backward = run(net, x, *rest)

        def watched_backward(*upstream):
            gradients = backward(*upstream)
            seen["gradient"] = gradients[2][1].ctypes.data
            return gradients

        seen.update(x=x.ctypes.data, y=y.ctypes.data, weight=net.params["weight_hh_l0"].ctypes.data)
        seen["backward"] = weakref.ref(watched_backward)
        return (y, state), watched_backward

    monkeypatch.setattr(kernels.lstm.LSTM, "_run", watched_run)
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


def test_the_attributes_are_pytorchs(pair):
    ours, theirs = pair(bidirectional=True, dropout=0.25)
    assert isinstance(ours, type(theirs))
    for name in ("mode", "dropout", "proj_size", "num_layers", "bias", "batch_first", "hidden_size"):
        assert getattr(ours, name) == getattr(theirs, name)
    assert repr(ours) == repr(theirs)
    ours.flatten_parameters()
    torch.testing.assert_close(ours.all_weights, theirs.all_weights)


def weight_normed(module):
    torch.nn.utils.parametrizations.weight_norm(
        module, "weight_hh_l0"
    ).parametrizations.weight_hh_l0.original0.data *= 2


CHANGES = {
    "in-place": lambda module: module.weight_hh_l1.data.mul_(2),
    "through-numpy": lambda module: module.bias_ih_l0.detach().numpy().fill(1),
    "new-data": lambda module: setattr(module.weight_ih_l0, "data", -module.weight_ih_l0.data),
    "new-parameter": lambda module: setattr(
        module, "weight_ih_l1", torch.nn.Parameter(2 * module.weight_ih_l1)
    ),
    "shared-memory": lambda module: module.share_memory().weight_ih_l0.data.neg_(),
    "weight-norm": weight_normed,
    "batch-first": lambda module: setattr(module, "batch_first", True),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_after_a_call_is_seen(pair, change):
    modules, x = pair(), leaf(4, 3, 5)
    for module in modules:
        module(x)
        change(module)
    torch.testing.assert_close(*(results(module, x, None) for module in modules))


def test_a_used_module_can_be_copied_converted_and_called_with_other_weights(pair):
    (ours, theirs), x = pair(), leaf(4, 3, 5)
    ours(x)
    for duplicate in (copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))):
        torch.testing.assert_close(duplicate(x), theirs(x))
    doubled = {name: 2 * value for name, value in theirs.named_parameters()}
    torch.testing.assert_close(*(torch.func.functional_call(each, doubled, x) for each in (ours, theirs)))
    torch.testing.assert_close(ours.double()(x.double()), theirs.double()(x.double()))


def test_pytorchs_own_threads_run_the_kernels(pair, set_threads):
    set_threads(2)
    (ours, theirs), x = pair(input_size=70, hidden_size=300), leaf(6, 5, 70)
    wanted = results(theirs, x, None)
    torch.set_num_threads(2)
    torch.testing.assert_close(results(ours, x, None), wanted)


def test_it_runs_inside_a_compiled_model():
    (module, x), linear = (GRU(5, 7), leaf(4, 3, 5)), torch.nn.Linear(5, 5)

    def model(x):
        return module(linear(x))[0].sin()

    torch.testing.assert_close(torch.compile(model, backend="eager")(x), model(x))
    torch.testing.assert_close(torch.compile(module, backend="eager")(x), module(x))


def test_the_example_follows_pytorchs_loss():
    train = runpy.run_path(str(ROOT / "examples" / "character_model.py"))["train"]
    text = (ROOT / "LICENSE").read_bytes()
    ours, theirs = (list(itertools.islice(train(text, each), 25)) for each in (LSTM, torch.nn.LSTM))
    np.testing.assert_allclose(ours, theirs, rtol=1e-3)
    assert ours[-1] < 0.6 * ours[0]


@pytest.mark.parametrize("lengths", [None, [4, 3, 1], [4, 4, 4]], ids=str)
@pytest.mark.parametrize("state_dtype", [None, torch.float32, torch.bfloat16])
@pytest.mark.parametrize("x_dtype", [torch.float32, torch.bfloat16])
def test_autocast_runs_our_kernels_and_gives_pytorchs_dtypes(
    pair, monkeypatch, x_dtype, state_dtype, lengths
):
    ours, theirs = pair()
    x, state = leaf(4, 3, 5, dtype=x_dtype), None
    if state_dtype:
        state = torch.utils._pytree.tree_map(
            lambda part: part.to(state_dtype), state_like(theirs(x.float())[1])
        )

    def prepare(x):
        return torch.nn.utils.rnn.pack_padded_sequence(x, lengths) if lengths else x

    with torch.autocast("cpu", torch.bfloat16):
        with monkeypatch.context() as patch:
            patch.setattr(type(theirs), "forward", None)
            got = results(ours, x, state, prepare)
        if not torch.ops.mkldnn._is_mkldnn_bf16_supported():
            pytest.skip("PyTorch's own LSTM has no bfloat16 on this CPU")
        torch.testing.assert_close(got, results(theirs, x, state, prepare), rtol=0.05, atol=0.05)
    torch.testing.assert_close(ours(x.float()), theirs(x.float()))
