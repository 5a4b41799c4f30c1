import itertools
import os
import signal
import struct
import sys
import time
import tracemalloc
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from kernels.summary import (
    CorruptFileError,
    EventWriter,
    Scalar,
    TruncatedFileWarning,
    read_scalars,
    records,
    scalar_summary,
    writer,
)

from ..golden import DATA, golden_cases
from ..python import output_of, run_python
from .cases import split_bytes

TENSORFLOW_FILE = DATA / "scalars.tfevents"
EVENTS = golden_cases("events")["scalars"]
PAYLOADS = split_bytes(EVENTS["payload_bytes"], EVENTS["payload_lengths"]).tolist()
RECORD_ENDS = np.cumsum(EVENTS["payload_lengths"] + 16)
TAGS = split_bytes(EVENTS["tag_bytes"], EVENTS["tag_lengths"])


def payloads(path):
    with path.open("rb") as file:
        return list(records.read_records(file))


def test_framing_gives_tensorflows_file():
    assert b"".join(map(records.frame, PAYLOADS)) == TENSORFLOW_FILE.read_bytes()


def test_events_are_tensorflows_bytes(tmp_path):
    simple = sorted(set(EVENTS["record"][~EVENTS["is_tensor"]]))
    with EventWriter(tmp_path) as events:
        for record in simple:
            chosen = EVENTS["record"] == record
            step, wall_time = EVENTS["step"][record], EVENTS["wall_time"][record]
            events.add_scalars(TAGS[chosen], EVENTS["values"][chosen], step, wall_time=wall_time)
    assert payloads(events.path)[1:] == [PAYLOADS[record] for record in simple]


def test_reads_both_scalar_forms_as_tensorflow_does():
    assert set(EVENTS["is_tensor"]) == {False, True}
    tags, values, steps, wall_times = zip(*read_scalars(TENSORFLOW_FILE), strict=True)
    assert [tag.encode() for tag in tags] == TAGS.tolist()
    np.testing.assert_array_equal(values, EVENTS["values"])
    np.testing.assert_array_equal(steps, EVENTS["step"][EVENTS["record"]])
    np.testing.assert_array_equal(wall_times, EVENTS["wall_time"][EVENTS["record"]])


def test_tensorboard_reads_a_file_that_is_still_open(tmp_path, monkeypatch):
    # TensorBoard's own switch for working without TensorFlow, whose import takes ten seconds.
    monkeypatch.setitem(sys.modules, "tensorboard.compat.notf", types.ModuleType("notf"))
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    before = time.time()
    with EventWriter(tmp_path / "new" / "run") as events:
        for step in (0, 1, 300, 2**40):
            events.add_scalar("loss", step / 4, step)
        events.add_scalars([["précision"], ["x" * 200]], [[0.5], [-2]], 2**40)
        events.flush(to_disk=True)
        board = EventAccumulator(str(tmp_path / "new" / "run")).Reload()
    assert board.file_version == 2
    assert [(e.step, e.value) for e in board.Scalars("loss")] == [
        (0, 0),
        (1, 0.25),
        (300, 75),
        (2**40, 2**38),
    ]
    assert [board.Scalars(tag)[0].value for tag in ("précision", "x" * 200)] == [0.5, -2]
    assert before <= board.Scalars("loss")[0].wall_time <= time.time()


def test_reads_tensor_scalars_and_passes_over_other_events(tmp_path):
    from tensorboard.compat.proto.event_pb2 import Event

    def summary_event(**value):
        return Event(step=3, wall_time=9, summary={"value": [value]})

    scalars, text = ({"plugin_data": {"plugin_name": name}} for name in ("scalars", "text"))
    events = [
        summary_event(tag="a", tensor={"dtype": "DT_FLOAT", "float_val": [1.5]}, metadata=scalars),
        summary_event(tag="a", tensor={"dtype": "DT_FLOAT", "float_val": [2.5]}),
        summary_event(tag="b", tensor={"dtype": "DT_DOUBLE", "double_val": [0.1]}, metadata=scalars),
        summary_event(tag="c", tensor={"dtype": "DT_STRING", "string_val": [b"hi"]}, metadata=text),
        summary_event(tag="d", tensor={"dtype": "DT_FLOAT", "float_val": [7]}),
        summary_event(tag="e", histo={"min": 1, "bucket": [1, 2]}),
        Event(graph_def=b"\xff\xff"),
    ]
    (tmp_path / "tfevents").write_bytes(b"".join(records.frame(e.SerializeToString()) for e in events))
    assert read_scalars(tmp_path) == [("a", 1.5, 3, 9), ("a", 2.5, 3, 9), ("b", 0.1, 3, 9)]


@pytest.mark.parametrize("tag", ["loss", b"loss", "", "é" * 70, np.str_("a")])
def test_add_scalar_encodes_as_scalar_summary_does(tmp_path, tag):
    signalling_nan = np.uint32(0x7FA00001).view(np.float32)
    values = [0.1, -0.0, 1e-40, 1e39, -np.inf, np.nan, 3.4028235e38, 7, 2**53 + 2**29 + 1, signalling_nan]
    values += [np.float64(0.1), np.float32(0.1), np.float16(0.1), np.int8(-3), np.array(2.5)]
    with EventWriter(tmp_path) as events:
        for value in values:
            events.add_scalar(tag, value, 1)
    for payload, value in zip(payloads(events.path)[1:], values, strict=True):
        assert payload.endswith(scalar_summary(tag, value, backend="reference")), value


def test_steps_span_int64(tmp_path):
    steps = [-(2**63), -1, 0, 127, 128, 16383, 16384, 2**21, np.int32(5), 2**63 - 1]
    with EventWriter(tmp_path) as events:
        for step in steps:
            events.add_scalar("a", 1.0, step, wall_time=2)
    assert read_scalars(events.path) == [Scalar("a", 1.0, step, 2.0) for step in steps]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (("a", 1.0, 2**63), ValueError, "does not fit in 64 bits"),
        (("a", 1.0, 1.5), TypeError, "step must be an integer, not float"),
        (("a", [1.0, 2.0], 1), ValueError, "shape"),
        (("a", "1", 1), TypeError, "real numbers"),
        ((["a"], [1.0], 1), TypeError, "add_scalars takes many"),
        ((b"\xff", 1.0, 1), ValueError, "not valid UTF-8"),
    ],
)
def test_a_refused_call_leaves_the_file_whole(tmp_path, arguments, error, message):
    with EventWriter(tmp_path) as events:
        with pytest.raises(error, match=message):
            events.add_scalar(*arguments)
        events.add_scalar("after", 1.0, 1)
    assert [scalar.tag for scalar in read_scalars(tmp_path)] == ["after"]


def test_a_closed_writer_says_so(tmp_path):
    with EventWriter(tmp_path) as events:
        events.close()
    for call in (events.flush, lambda: events.add_scalar("a", 1.0, 1)):
        with pytest.raises(ValueError, match="is closed"):
            call()


def test_writers_of_one_second_get_their_own_files_in_order(tmp_path, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1e9)
    for step in range(12):
        monkeypatch.setattr(writer, "_file_numbers", itertools.count())  # as in a twin container
        with EventWriter(tmp_path) as events:
            events.add_scalar("a", 1.0, step)
    assert len(os.listdir(tmp_path)) == 12
    assert [scalar.step for scalar in read_scalars(tmp_path)] == list(range(12))


def test_threads_share_a_writer(tmp_path):
    with EventWriter(tmp_path) as events, ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda step: events.add_scalar("a", step, step), range(1000)))
    assert sorted((s.step, s.value) for s in read_scalars(tmp_path)) == [(n, n) for n in range(1000)]


def test_a_kill_loses_nothing(tmp_path):
    script = """
import os, signal
from kernels.summary import EventWriter
events = EventWriter(os.environ["LOGDIR"])
for step in range(100):
    events.add_scalar("a", 1.0, step)
os.kill(os.getpid(), signal.SIGKILL)
"""
    assert run_python(script, LOGDIR=str(tmp_path)).returncode == -signal.SIGKILL
    assert [scalar.step for scalar in read_scalars(tmp_path)] == list(range(100))


def test_a_full_disk_leaves_no_half_record(tmp_path):
    script = """
import os, resource
from kernels.summary import EventWriter
events = EventWriter(os.environ["LOGDIR"])
events.add_scalar("before", 1.0, 1)
resource.setrlimit(resource.RLIMIT_FSIZE, (1000, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))
try:
    events.add_scalar("x" * 2000, 1.0, 2)
except OSError:
    events.add_scalar("after", 1.0, 3)
"""
    output_of(script, LOGDIR=str(tmp_path))
    assert [scalar.tag for scalar in read_scalars(tmp_path)] == ["before", "after"]


def test_a_cut_off_tail_is_reported_and_the_rest_kept(tmp_path):
    path = tmp_path / "cut.tfevents"
    for size in range(RECORD_ENDS[2] + 1, RECORD_ENDS[3]):
        path.write_bytes(TENSORFLOW_FILE.read_bytes()[:size])
        with pytest.warns(TruncatedFileWarning, match=f"ends inside the record at byte {RECORD_ENDS[2]}"):
            assert len(read_scalars(path)) == np.sum(EVENTS["record"] <= 2)


def test_any_damaged_byte_is_an_error_that_carries_the_earlier_scalars(tmp_path):
    path = tmp_path / "damaged.tfevents"
    for place in range(RECORD_ENDS[2], RECORD_ENDS[3]):
        data = bytearray(TENSORFLOW_FILE.read_bytes())
        data[place] ^= 0x10
        path.write_bytes(data)
        with pytest.raises(CorruptFileError, match=f"byte {RECORD_ENDS[2]} is corrupt.*checksum") as caught:
            read_scalars(path)
        assert len(caught.value.scalars) == np.sum(EVENTS["record"] <= 2)


@pytest.mark.parametrize("payload", [b"\x2a\x05\x0a", b"\x10" + b"\xff" * 11, b"\x0f", b"\x09\x00"])
def test_a_record_that_is_not_an_event_is_an_error(tmp_path, payload):
    (tmp_path / "tfevents").write_bytes(records.frame(payload))
    with pytest.raises(CorruptFileError, match="byte 0"):
        read_scalars(tmp_path)


@pytest.mark.parametrize(
    ("length", "outcome"),
    [
        (2**62, lambda: pytest.raises(CorruptFileError, match="2 GiB")),
        (2**30, lambda: pytest.warns(TruncatedFileWarning)),
    ],
)
def test_a_claimed_length_is_not_allocated(tmp_path, length, outcome):
    header = struct.pack("<Q", length)
    (tmp_path / "tfevents").write_bytes(header + records.checksum(header) + b"short")
    tracemalloc.start()
    try:
        with outcome():
            read_scalars(tmp_path)
        assert tracemalloc.get_traced_memory()[1] < 2**20
    finally:
        tracemalloc.stop()


def test_a_folder_without_event_files_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="holds no event file"):
        read_scalars(tmp_path)


def test_what_pytorchs_writer_takes(tmp_path):
    torch = pytest.importorskip("torch")
    loss = torch.tensor([0.25], requires_grad=True) * 2
    with EventWriter(tmp_path) as writer:
        writer.add_scalar("a", loss.bfloat16(), global_step=torch.tensor(3))
        writer.add_scalar("b", scalar_value=np.array([0.5]), walltime=1, new_style=True)
        writer.add_scalars(["c", "d"], [loss, loss.bfloat16()[0]], 4)
        writer.add_scalars("e", {"f": loss, "g": np.array([0.5])}, global_step=5)
    expected = [("a", 3), ("b", 0), ("c", 4), ("d", 4), ("e/f", 5), ("e/g", 5)]
    assert [each[:3] for each in read_scalars(tmp_path)] == [(tag, 0.5, step) for tag, step in expected]
