"""The native reader against the definition in Python, on sound, odd and damaged files."""

import gc
import random
import struct
import warnings

import pytest

from kernels.summary import CorruptFileError, Scalar, native, read_scalars, wire
from kernels.summary.records import frame

from .test_events import PAYLOADS

pytestmark = pytest.mark.sanitize

TAGS = [b"", b"a", b"b", b"loss", "précision".encode(), b"x" * 200, b"a\0"]
ODD_VARINTS = [
    b"\x80\0",
    b"\x81\0",
    b"\xff" * 9 + b"\x7f",
    b"\x81" + b"\x80" * 8 + b"\x02",
    b"\x80" * 10 + b"\0",
]
KINDS_OF_DAMAGE = {
    "ends inside",
    "length fails",
    "content fails",
    "varint",
    "wire type",
    "runs past",
    "utf-8",
}
KINDS_OF_DAMAGE |= {"neither float32", "unpack"}


def random_event(rng):
    def rarely(usual, odd):
        return rng.choice(odd) if rng.random() < 0.01 else usual

    def field(key, content):
        head = rarely(wire.varint(key), [wire.varint(key + 2**64), wire.varint(rng.randrange(300))])
        if key & 7 == wire.DELIMITED:
            head += rarely(wire.varint(len(content)), [wire.varint(len(content) + 2**64), *ODD_VARINTS])
        return head + content

    def message(*parts):
        """Fields come in any order, and may be missing or repeated."""
        chosen = [field(key, make()) for key, make in parts for _ in range(rng.choice([0, 1, 1, 1, 1, 2]))]
        return b"".join(rng.sample(chosen, len(chosen)))

    def tensor():
        dtype, size = rng.choice([(b"\1", 4), (b"\2", 8)])
        keys = (wire.Tensor.CONTENT, wire.Tensor.FLOAT_VALUES, wire.Tensor.DOUBLE_VALUES)
        contents = [
            (key, lambda: rng.randbytes(rarely(rng.choice([size, size, 0]), [3, 16]))) for key in keys
        ]
        return field(wire.Tensor.DTYPE, rarely(dtype, [b"\7", *ODD_VARINTS])) + message(*contents)

    def plugin_data():
        return message((wire.PluginData.PLUGIN_NAME, lambda: rng.choice([b"scalars", b"scalars", b"text"])))

    def value():
        parts = [
            (wire.Value.TAG, lambda: rarely(rng.choice(TAGS), [b"\xff", b"\xed\xa0\x80"])),
            (wire.Value.SIMPLE_VALUE, lambda: rng.randbytes(4)),
            (wire.Value.TENSOR, tensor),
            (wire.Value.METADATA, lambda: message((wire.SummaryMetadata.PLUGIN_DATA, plugin_data))),
        ]
        return message(*rng.sample(parts, 3))

    return message(
        (wire.Event.WALL_TIME, lambda: rng.randbytes(8)),
        (wire.Event.STEP, lambda: rarely(wire.varint(rng.getrandbits(rng.choice([1, 64]))), ODD_VARINTS)),
        (wire.Event.SUMMARY, lambda: message((wire.Summary.VALUE, value), (wire.Summary.VALUE, value))),
    )


def mutated(rng, data):
    start = rng.randrange(len(data) + 1)
    return data[:start] + rng.randbytes(rng.randrange(3)) + data[start + rng.choice([0, 1, 1, 2, 10**6]) :]


def random_file(rng):
    events = [
        rng.choice(PAYLOADS) if rng.random() < 0.2 else random_event(rng) for _ in range(rng.randrange(6))
    ]
    data = b"".join(frame(mutated(rng, event) if rng.random() < 0.1 else event) for event in events)
    return mutated(rng, data) if rng.random() < 0.2 else data


def outcome(path):
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            scalars, complaint = read_scalars(path), "".join(str(warning.message) for warning in warned)
        except CorruptFileError as error:
            scalars, complaint = error.scalars, str(error)
    return repr(scalars), complaint


def test_any_file_reads_as_the_definition_says(tmp_path, monkeypatch):
    rng, path, kinds = random.Random(0), tmp_path / "tfevents", set()
    for _ in range(1200):
        size = path.write_bytes(random_file(rng))
        monkeypatch.setattr(native, "_BUFFER_BYTES", rng.choice([1, 13, 100, 10_000]))
        with monkeypatch.context() as without_native:
            without_native.setattr(native, "read_sound_records", lambda *arguments: 0)
            _, complaint = expected = outcome(path)
        assert outcome(path) == expected
        with path.open("rb") as file:
            offset = native.read_sound_records(file, [], set())
        assert f"at byte {offset} " in complaint.replace(";", " ") if complaint else offset == size
        kinds |= {kind for kind in KINDS_OF_DAMAGE if kind in complaint}
    assert kinds == KINDS_OF_DAMAGE


def test_checksums_of_every_length(instruction_set, tmp_path):
    rng = random.Random(1)
    lengths = [*range(40), *range(3060, 3085), 6144, 7000, 300_000, 1_000_001, 5]
    size = (tmp_path / "tfevents").write_bytes(
        b"".join(frame(wire.delimited(wire.Event.FILE_VERSION, rng.randbytes(n))) for n in lengths)
    )
    with (tmp_path / "tfevents").open("rb") as file:
        assert native.read_sound_records(file, [], set()) == size


def test_many_tags_give_ordinary_scalars(tmp_path):
    expected = [Scalar(f"tag {i % 3000}", i / 2, 0, 0.0) for i in range(6000)]
    values = [wire.value_prefix(s.tag.encode()) + struct.pack("<f", s.value) for s in expected]
    (tmp_path / "tfevents").write_bytes(frame(wire.delimited(wire.Event.SUMMARY, b"".join(values))))
    scalars = read_scalars(tmp_path)
    gc.collect()
    assert scalars == expected and set(scalars) == set(expected)
    assert scalars[0]._replace(step=1).step == 1 and scalars[0].tag is scalars[3000].tag
