import os

import pytest

from kernelwatch.measure import pages

from .suites import build


@pytest.mark.skipif(not hasattr(os, "posix_fadvise"), reason="needs posix_fadvise")
def test_only_libraries_are_dropped_up_to_a_limit_and_stay_as_they_were(tmp_path, monkeypatch):
    files = {"one.so": b"1" * 600, "two.so": b"2" * 600, "huge.so": b"3" * 2000, "data.bin": b"4"}
    installation, dropped, advise = build(tmp_path, "head", files).installation, [], os.posix_fadvise

    def recording(descriptor, *arguments):
        dropped.append(os.path.basename(os.readlink(f"/proc/self/fd/{descriptor}")))
        advise(descriptor, *arguments)

    monkeypatch.setattr(os, "posix_fadvise", recording)
    monkeypatch.setattr(pages, "_MOST_BYTES", 1000)
    for _ in range(40):
        pages.move_libraries(installation)
    assert len(dropped) == 40 and set(dropped) == {"one.so", "two.so"}
    assert {name: (installation.home / "site" / name).read_bytes() for name in files} == files
