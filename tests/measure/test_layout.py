import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from kernelwatch.measure.rounds import layout
from kernelwatch.measure.schedule.goals import Values
from kernelwatch.model import HEAD, SIDES

from .suites import build, measure_once, run, write_suite


@pytest.mark.skipif(not hasattr(os, "posix_fadvise"), reason="needs posix_fadvise")
def test_only_libraries_are_dropped_up_to_a_limit_and_stay_as_they_were(tmp_path, monkeypatch):
    files = {"one.so": b"1" * 600, "two.so": b"2" * 600, "huge.so": b"3" * 2000, "data.bin": b"4"}
    installation, dropped, advise = build(tmp_path, "head", files).installation, [], os.posix_fadvise

    def recording(descriptor, *arguments):
        dropped.append(os.path.basename(os.readlink(f"/proc/self/fd/{descriptor}")))
        advise(descriptor, *arguments)

    monkeypatch.setattr(os, "posix_fadvise", recording)
    monkeypatch.setattr(layout, "_MOST_BYTES_MOVED", 1000)
    for _ in range(40):
        layout.move_libraries(installation)
    assert len(dropped) == 40 and set(dropped) == {"one.so", "two.so"}
    assert {name: (installation.home / "site" / name).read_bytes() for name in files} == files


def addresses(tmp_path):
    """Of an object that the import made, in each round, on each side."""
    source = "import library\nrounds = 4\ndef track_address(): return id(library.thing)"
    contenders = [build(tmp_path, side, "thing = bytes(1 << 20)") for side in SIDES]
    (state,) = run(write_suite(tmp_path, suite=source), contenders, Values(4, 0, is_recorded=True)).values()
    return [state.measurement.values_of(side)[1:] for side in SIDES]  # the first round is watched


needs_fixed_addresses = pytest.mark.skipif(
    subprocess.run("setarch -R true", shell=True, capture_output=True).returncode, reason="the system refuses"
)


@needs_fixed_addresses
def test_the_sides_of_a_round_have_the_same_addresses_and_each_round_others(tmp_path):
    base, head = addresses(tmp_path)
    assert base == head and len(set(base)) == 3


@needs_fixed_addresses
def test_where_the_system_refuses_fixed_addresses_rounds_still_run(tmp_path, monkeypatch):
    monkeypatch.setattr(layout.ctypes, "CDLL", lambda name: SimpleNamespace(personality=lambda flags: -1))
    base, head = addresses(tmp_path)
    assert len({*base, *head}) == 6


@needs_fixed_addresses
def test_other_programs_keep_their_random_addresses(tmp_path):
    source = "def track_flags(): return int(open('/proc/self/personality').read(), 16)"
    (state,) = measure_once(write_suite(tmp_path, suite=source), build(tmp_path, HEAD, "")).values()
    with layout.fixed_addresses():
        pass
    assert state.measurement.values_of(HEAD) == [0] == [int(Path("/proc/self/personality").read_text(), 16)]
