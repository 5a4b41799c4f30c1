import struct
import sys
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from kernels.summary import scalar_summary

from .cases import GOLDEN, QUIRKS, TAG_KINDS, golden_tags


@pytest.fixture(params=["reference", "native"])
def encode(request):
    return lambda tags, values: scalar_summary(tags, values, backend=request.param)


@pytest.mark.parametrize("kind", TAG_KINDS)
def test_gives_tensorflows_bytes(encode, kind):
    for name in sorted(GOLDEN.keys() - QUIRKS):
        tags = golden_tags(name)
        if kind.endswith("_array") and any(tag.endswith(b"\0") for tag in tags.flat):
            continue  # NumPy's fixed-width dtypes cannot hold a trailing NUL
        assert encode(TAG_KINDS[kind](tags), GOLDEN[name]["values"]) == GOLDEN[name]["proto"].tobytes(), name


def test_tiny_float64_rounds_to_a_subnormal_where_tensorflow_gives_zero(encode):
    tags, values = golden_tags("flushed_f64"), GOLDEN["flushed_f64"]["values"]
    assert encode(tags, values) == encode(tags, values.astype(np.float32))
    assert encode(tags, values) != GOLDEN["flushed_f64"]["proto"].tobytes()


def test_refuses_the_invalid_utf8_that_tensorflow_writes(encode):
    with pytest.raises(ValueError, match=r"tags\[0\] is not valid UTF-8"):
        encode(golden_tags("invalid_utf8"), GOLDEN["invalid_utf8"]["values"])


def test_plain_python_scalars(encode):
    assert encode("Tag", 5.2) == bytes.fromhex("0A0A0A03546167156666A640")
    assert encode([], []) == encode(np.array([]), np.array([])) == b""


def test_overflow_gives_infinity_whatever_errstate_says(encode):
    with np.errstate(all="raise"):
        assert encode("a", -1e300).endswith(struct.pack("<f", -np.inf))


def test_device_values_are_copied_to_the_host(encode, monkeypatch):
    class DeviceArray:  # a stand-in for CuPy's, which needs a GPU
        def get(self):
            return np.array([1.5, -3])

    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(ndarray=DeviceArray))
    assert encode(["a", "b"], DeviceArray()) == encode(["a", "b"], [1.5, -3])


def test_a_pytorch_loss_needs_no_detach():
    torch = pytest.importorskip("torch")
    loss = torch.ones(3, requires_grad=True).sum()
    assert scalar_summary("loss", loss) == scalar_summary("loss", 3)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e5m2"])
def test_values_of_another_librarys_dtype(encode, name):
    dtype = getattr(pytest.importorskip("ml_dtypes"), name)
    assert encode(["a", "b"], np.array([1.5, -3], dtype)) == encode(["a", "b"], [1.5, -3])


@pytest.mark.parametrize(
    ("tags", "values", "error", "message"),
    [
        (["a", "b"], [1.0], ValueError, r"tags have shape \(2,\), but values have shape \(1,\)"),
        ("a", [1.0], ValueError, "shape"),
        (np.full((2, 3), "a"), np.ones((3, 2)), ValueError, "shape"),
        (["a", "b"], np.ones((2, 1)), ValueError, "shape"),
        ([["a"], ["b"]], [1.0, 2.0], ValueError, "shape"),
        (np.ma.array(["a"]), [1.0], TypeError, "masked"),
        ([["a", "b"], ["c", 4]], np.ones((2, 2)), TypeError, r"tags\[1, 1\] must be str or bytes, not int"),
        ([["a", "b"], ["c"]], np.ones(2), TypeError, r"tags\[0\] must be str or bytes, not list"),
        (None, 1.0, TypeError, "the tag must be str or bytes, not NoneType"),
        (np.arange(2), np.ones(2), TypeError, "tags must be str or bytes, not int64"),
        (["a", "\ud800"], np.ones(2), ValueError, r"tags\[1\] is not valid UTF-8"),
        (np.array(["a", "\udfff"]), np.ones(2), ValueError, r"tags\[1\] is not valid UTF-8"),
        (np.array([b"a", b"\xc3"]), np.ones(2), ValueError, r"tags\[1\] is not valid UTF-8"),
        (np.array(["a", None], np.dtypes.StringDType(na_object=None)), np.ones(2), TypeError, r"tags\[1\]"),
        ("a", True, TypeError, "values must be real numbers, not bool"),
        ("a", 1j, TypeError, "not complex128"),
        ("a", "1.5", TypeError, "values must be real numbers"),
        ("a", None, TypeError, "values must be real numbers"),
    ],
)
def test_bad_input_is_named(encode, tags, values, error, message):
    with pytest.raises(error, match=message):
        encode(tags, values)


@pytest.mark.parametrize(
    ("tag", "count"),
    [(np.array(b"a"), 2**40), (np.array(b"a" * 2**22, object), 2**9), (np.array("a" * 2**22, object), 2**27)],
    ids=["many", "long", "both"],
)
def test_an_output_past_2_gib_is_refused_before_it_is_allocated(encode, tag, count):
    tags, values = np.broadcast_to(tag, count), np.broadcast_to(np.float32(1), count)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="2 GiB"):
            encode(tags, values)
        assert tracemalloc.get_traced_memory()[1] < 2**26
    finally:
        tracemalloc.stop()
