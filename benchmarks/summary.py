"""Scalar summaries: TensorFlow's four benchmark cases, mixed tags in each kind of array, and event files."""

from ._support import Work, peak_memory_increase, require
from ._support.event_files import LoggedRun, ScalarLog, tensorboard_reader, writer_peer
from ._support.summary import TAG_DTYPES, Case, tensorflow_summary

SMALL, LARGE = (5, 10, 100), (500, 100, 100)
CASES = {
    "Base": Case(SMALL, ("Tag",), 5.2),
    "LargeShape": Case(LARGE, ("Tag",), 5.2),
    # TensorFlow's benchmark declares this tag, but a slip in its macro makes it use "longTagParam".
    "LongTag": Case(SMALL, ("LONGTAG" + "_" * 28,), 5.2),
    "LargeValue": Case(LARGE, ("Tag",), 2352352.2623433),
    "Mixed": Case(SMALL),
    "MixedLarge": Case(LARGE),
}


def _mixed_case(kind: str, size: int) -> Case:
    return Case((size,), kind=kind)


def _work(case: Case) -> Work:
    """The least that any encoder moves: padding and pointers in the tag array are not counted."""
    written = case.output_bytes()
    return Work(case.tag_bytes() + 4 * case.size + written, written, items=case.size)


class ScalarSummary:
    params = list(CASES)
    param_names = ["case"]
    version = "1"
    setup_once = True
    peers = {"time_encode": {"tensorflow": lambda case: tensorflow_summary(CASES[case])}}

    def setup(self, case: str) -> None:
        self.encode = require("summary.scalar_summary", "native")
        self.tags, self.values = CASES[case].tags(), CASES[case].values()

    def time_encode(self, case: str) -> None:
        self.encode(self.tags, self.values)

    def track_peak_memory(self, case: str) -> float:
        return peak_memory_increase(lambda: self.encode(self.tags, self.values))

    track_peak_memory.unit = "bytes"  # type: ignore[attr-defined]

    def check_answer(self, case: str) -> None:
        CASES[case].check(self.encode(self.tags, self.values))

    def work(self, case: str) -> Work:
        return _work(CASES[case])


class TagKinds:
    params = ([kind for kind in TAG_DTYPES if kind != "bytes"], [5_000, 1_000_000])
    param_names = ["kind", "size"]
    version = "1"
    setup_once = True
    peers = {"time_encode": {"tensorflow": lambda kind, size: tensorflow_summary(_mixed_case(kind, size))}}

    def setup(self, kind: str, size: int) -> None:
        self.encode = require("summary.scalar_summary", "native")
        self.case = _mixed_case(kind, size)
        self.tags, self.values = self.case.tags(), self.case.values()

    def time_encode(self, kind: str, size: int) -> None:
        self.encode(self.tags, self.values)

    def check_answer(self, kind: str, size: int) -> None:
        self.case.check(self.encode(self.tags, self.values))

    def work(self, kind: str, size: int) -> Work:
        return _work(_mixed_case(kind, size))


class EventFile:
    """Open a file, add scalars one call at a time, flush and close."""

    params = [2_000]
    param_names = ["scalars"]
    version = "1"
    setup_once = True
    peers = {
        "time_write": {
            "tensorboardX": writer_peer("tensorboardX"),
            "pytorch": writer_peer("torch.utils.tensorboard"),
        }
    }

    def setup(self, scalars: int) -> None:
        self.make_writer = require("summary.EventWriter")
        self.log = ScalarLog(scalars)

    def time_write(self, scalars: int) -> None:
        self.log.write(self.make_writer)

    def check_answer(self, scalars: int) -> None:
        self.log.write(self.make_writer, check=True)

    def work(self, scalars: int) -> Work:
        return Work(items=scalars)


class ReadScalars:
    """Read a file of 20,000 scalars, which the system has cached, into a list."""

    params = [1, 50]
    param_names = ["per_event"]
    version = "1"
    setup_once = True
    peers = {"time_read": {"tensorboard": tensorboard_reader}}

    def setup(self, per_event: int) -> None:
        self.read = require("summary.read_scalars")
        self.run = LoggedRun(per_event)

    def teardown(self, per_event: int) -> None:
        if hasattr(self, "run"):
            self.run.folder.cleanup()

    def time_read(self, per_event: int) -> None:
        self.read(self.run.path)

    def check_answer(self, per_event: int) -> None:
        self.run.check(self.read(self.run.path))

    def work(self, per_event: int) -> Work:
        return Work(items=LoggedRun.SCALARS)
