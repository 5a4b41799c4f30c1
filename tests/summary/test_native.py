"""The native encoder against the reference, around every width at which it changes its method."""

import hashlib
import threading
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kernels.summary import scalar_summary

from ..golden import golden_cases
from .cases import TAG_KINDS

ARRAY_KINDS = [kind for kind in TAG_KINDS if not kind.endswith("_list")]
LARGE = golden_cases("summary_large")


def assert_matches_reference(tags, values):
    assert scalar_summary(tags, values, backend="native") == scalar_summary(tags, values, backend="reference")


def byte_objects(tags):
    return np.array([tag.encode() for tag in tags], dtype=object)


def mixed_tags(count):
    pool = byte_objects(["", "loss", "précision", "层/权重", "🙂", "a\0b", "layer_12/attention/query/norm"])
    return pool[np.random.default_rng(0).integers(len(pool), size=count)]


@pytest.mark.parametrize("name", LARGE)
def test_reference_benchmark_cases_give_tensorflows_bytes(name):
    case = LARGE[name]
    tags = np.full(case["shape"], case["tag"].item().encode())
    summary = scalar_summary(tags, np.full(case["shape"], case["value"], np.float32))
    assert (len(summary), hashlib.sha256(summary).hexdigest()) == (case["length"], case["sha256"])


@pytest.mark.sanitize
@pytest.mark.parametrize("kind", ARRAY_KINDS)
def test_every_length_in_every_width(instruction_set, kind):
    letters = "abcdefghijklmnopqrstuvw" * 6
    for width in [1, 3, 4, 5, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 120, 121, 128, 130]:
        lengths = [*range(width + 1), *[width, 1] * 8]
        tags = [letters[:n] for n in lengths] + [letters[:n] + "é" for n in lengths if n <= width - 2]
        tags = TAG_KINDS[kind](byte_objects(tags + tags[:3]))
        assert_matches_reference(tags, np.arange(tags.size, dtype=np.float32))


@pytest.mark.parametrize("kind", ARRAY_KINDS)
@settings(max_examples=40)
@given(st.lists(st.text(st.characters(codec="utf-8"), max_size=40), min_size=1, max_size=12))
def test_any_text(kind, texts):
    assert_matches_reference(TAG_KINDS[kind](byte_objects(texts)), np.arange(len(texts)))


@pytest.mark.sanitize
def test_accepts_exactly_the_utf8_that_python_does():
    edges = [0x00, 0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0]
    for lead in range(0x7F, 0x100):
        for second in edges:
            for rest in (b"", b"\x80", b"\xbf\xbf", b"\x80a", b"a\x80", b"\x80\x80\x80"):
                tag = b"1234567"[: lead % 8] + bytes([lead, second]) + rest
                try:
                    text = tag.decode()
                except UnicodeDecodeError:
                    with pytest.raises(ValueError, match="not valid UTF-8"):
                        scalar_summary(tag, 1.0)
                else:
                    assert scalar_summary(tag, 1.0) == scalar_summary(text, 1.0)


@pytest.mark.parametrize("kind", ["bytes_array", "bytes_objects"])
def test_one_bad_byte_is_found_wherever_it_is(instruction_set, kind):
    for width in [1, 7, 16, 17, 40, 64, 65, 130]:
        for place in range(width):
            tags = np.full(70, b"a" * width, dtype=object)
            tags[2] = b"a" * place + b"\xff" + b"a" * (width - place - 1)
            with pytest.raises(ValueError, match=r"tags\[2\] is not valid UTF-8"):
                scalar_summary(TAG_KINDS[kind](tags), np.ones(70))


@pytest.mark.sanitize
@pytest.mark.parametrize("kind", ARRAY_KINDS)
def test_views_are_read_in_row_major_order(instruction_set, kind):
    tags = TAG_KINDS[kind](mixed_tags(2 * 3 * 270)).reshape(2, 3, 270)
    values = np.random.default_rng(1).standard_normal(tags.shape)
    for view in [
        lambda a: a.T,
        lambda a: a[::-1, :, ::-2],
        lambda a: a[:, 1:2, 3:],
        lambda a: a[1, 2, 5, ...],
        lambda a: a[:, :0],
        lambda a: np.broadcast_to(a[0, :, :1], (2, 3, 5)),
    ]:
        assert_matches_reference(view(tags), view(values).copy())
        assert_matches_reference(view(tags).copy(), view(values))


@pytest.mark.sanitize
def test_unaligned_and_byte_swapped_arrays():
    table = np.zeros(40, [("pad", "u1"), ("tag", "U9"), ("value", "f8"), ("name", "O")])
    table["tag"] = table["name"] = TAG_KINDS["str_objects"](mixed_tags(40))
    table["value"] = np.arange(40) / 7
    assert_matches_reference(table["tag"], table["value"])
    assert_matches_reference(table["name"], table["value"])
    assert_matches_reference(table["tag"].astype(">U9"), table["value"].astype(">f8"))


@pytest.mark.sanitize
@pytest.mark.parametrize("count", [0, 1, 2, 20_000])
def test_lists_tuples_and_arrays_in_any_pairing(count):
    tags, values = TAG_KINDS["str_objects"](mixed_tags(count)), np.arange(count) / 7
    expected = scalar_summary(tags, values, backend="reference")
    for tags_form in (tags, tags.astype("U"), list(tags), tuple(tags)):
        for values_form in (values, values.tolist(), tuple(values.tolist()), list(values)):
            assert scalar_summary(tags_form, values_form) == expected


@pytest.mark.parametrize("dtype", "efdgbBhHiIlLqQ")
def test_rounds_every_dtype_as_numpy_does(instruction_set, dtype):
    rng = np.random.default_rng(2)
    if dtype == "g":
        values = np.longdouble(1) + np.longdouble(2) ** -24 + np.longdouble(2) ** -rng.integers(40, 70, 300)
    else:
        values = np.frombuffer(rng.bytes(600 * np.dtype(dtype).itemsize), dtype)
    assert_matches_reference(np.full(values.shape, b"v"), values)


def test_string_dtype_whose_missing_value_is_text():
    assert_matches_reference(np.array(["a", "né", ""], np.dtypes.StringDType(na_object="né")), np.ones(3))


@pytest.mark.sanitize
@pytest.mark.parametrize("kind", ARRAY_KINDS)
def test_threads_share_the_work_without_changing_the_bytes(set_threads, kind):
    tags, values = TAG_KINDS[kind](mixed_tags(1001)), np.arange(1001.0)
    expected = scalar_summary(tags, values, backend="reference") * 100
    for threads in (1, 3):
        set_threads(threads)
        assert scalar_summary(np.tile(tags, 100), np.tile(values, 100)) == expected


def test_the_first_bad_tag_is_the_one_named(set_threads):
    set_threads(3)
    tags = np.full(200_000, b"ok")
    tags[[99_999, 100_000, 199_999]] = b"\xff"
    with pytest.raises(ValueError, match=r"tags\[99999\]"):
        scalar_summary(tags, np.ones(tags.shape))


@pytest.mark.sanitize
def test_tags_changed_by_another_thread_cannot_overrun_the_output():
    tags, values = np.full(100_000, b"a", "S40"), np.ones(100_000, np.float32)
    stop = threading.Event()

    def change_tags():
        while not stop.is_set():
            tags[...] = b"a" * 40
            tags[...] = b"a"

    changer = threading.Thread(target=change_tags)
    changer.start()
    try:
        for _ in range(20):
            try:
                assert scalar_summary(tags, values).count(b"\x15\0\0\x80\x3f") == tags.size
            except RuntimeError as error:
                assert "the tags changed" in str(error)
    finally:
        stop.set()
        changer.join()


@pytest.mark.parametrize("kind", ARRAY_KINDS)
def test_allocates_little_but_the_output(kind):
    tags = np.repeat(TAG_KINDS[kind](byte_objects(["é", "b"])), 50_000).reshape(200, 500).T
    values = np.ones(tags.shape, np.float64)
    scalar_summary(tags[:1], values[:1])
    tracemalloc.start()
    try:
        summary = scalar_summary(tags, values)
        assert tracemalloc.get_traced_memory()[1] < 1.05 * len(summary)
    finally:
        tracemalloc.stop()
