"""`from_onnx`, on files that PyTorch has exported, beside ONNX Runtime."""

import numpy as np
import pytest

from kernels.gru import GRU
from kernels.lstm import LSTM

torch, onnx, runtime = map(pytest.importorskip, ("torch", "onnx", "onnxruntime"))
pytestmark = pytest.mark.filterwarnings("ignore")
X = np.random.default_rng(0).standard_normal((4, 3, 5), np.float32)


def exported(folder, module, **options):
    path = folder / "model.onnx"
    torch.onnx.export(module, (torch.from_numpy(X),), path, dynamo=False, input_names=["x"], **options)
    return path


def answer(model):
    return runtime.InferenceSession(model.SerializeToString()).run(None, {"x": X})[0]


@pytest.mark.parametrize(
    "options", [{}, {"bidirectional": True}, {"bias": False}, {"batch_first": True}], ids=str
)
@pytest.mark.parametrize("kind", [LSTM, GRU])
def test_a_stack_gives_the_files_answer(tmp_path, kind, options):
    path = exported(tmp_path, getattr(torch.nn, kind.__name__)(5, 7, 2, **options))
    np.testing.assert_allclose(kind.from_onnx(path)(X)[0], answer(onnx.load(path)), atol=1e-6)


def test_peepholes_are_read_and_a_clip_is_refused(tmp_path):
    model = onnx.load(exported(tmp_path, torch.nn.LSTM(5, 7)))
    (node,) = (each for each in model.graph.node if each.op_type == "LSTM")
    node.input.append("P")
    model.graph.initializer.append(onnx.numpy_helper.from_array(X.reshape(1, -1)[:, :21], "P"))
    np.testing.assert_allclose(LSTM.from_onnx(model)(X)[0], answer(model), atol=1e-6)
    node.attribute.append(onnx.helper.make_attribute("clip", 1.0))
    with pytest.raises(NotImplementedError, match="clip"):
        LSTM.from_onnx(model)
    with pytest.raises(ValueError, match="no GRU node"):
        GRU.from_onnx(model)


def test_layers_with_something_between_them_must_be_picked(tmp_path):
    class Two(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = torch.nn.GRU(5, 5), torch.nn.GRU(5, 2)

        def forward(self, x):
            return self.second(self.first(x)[0].relu())[0]

    path = exported(tmp_path, Two())
    with pytest.raises(ValueError, match="nodes="):
        GRU.from_onnx(path)
    assert GRU.from_onnx(path, nodes=["/second/GRU"]).hidden_size == 2


class Wired(torch.nn.Module):
    def __init__(self, wiring):
        super().__init__()
        self.first, self.second, self.narrow = torch.nn.GRU(5, 5), torch.nn.GRU(5, 5), torch.nn.GRU(5, 2)
        self.h, self.wiring = torch.nn.Parameter(torch.ones(1, 1, 5)), wiring

    def forward(self, x):
        return self.wiring(self, x)[0]


@pytest.mark.parametrize("axes", [{}, {"x": {1: "batch"}}], ids=["fixed", "any-batch"])
@pytest.mark.parametrize(
    ("wiring", "message"),
    [
        (lambda m, x: m.first(x, m.h.expand(1, x.shape[1], 5).contiguous()), "constant initial_h"),
        (lambda m, x: m.second(*m.first(x)), "starts from a result of"),
        (lambda m, x: m.narrow(m.first(x)[0]), "other units or directions"),
    ],
)
def test_what_would_give_another_answer_is_refused(tmp_path, wiring, message, axes):
    with pytest.raises((ValueError, NotImplementedError), match=message):
        GRU.from_onnx(exported(tmp_path, Wired(wiring), dynamic_axes=axes))


def test_a_state_of_zeros_or_from_an_input_is_the_callers(tmp_path):
    for wiring in lambda m, x: m.second(m.first(x)[0]), lambda m, x: m.first(x, x[:1] * m.h):
        path = exported(tmp_path, Wired(wiring), dynamic_axes={"x": {1: "batch"}})
        assert GRU.from_onnx(path.read_bytes()).hidden_size == 5


def test_a_quantized_file_is_told_from_one_without_layers(tmp_path):
    quantize = pytest.importorskip("onnxruntime.quantization").quantize_dynamic
    quantize(exported(tmp_path, torch.nn.LSTM(5, 7)), tmp_path / "int8.onnx")
    with pytest.raises(ValueError, match="Load its float file"):
        LSTM.from_onnx(tmp_path / "int8.onnx")
