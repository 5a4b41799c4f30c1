"""A benchmark may freeze the clock or fake the file system, and the worker keeps the real ones."""

import importlib.util
from pathlib import Path

import pytest

from .suites import by_name, compare, write_suite

SUITE = """
import sys
sys.path.append({packages!r})
import freezegun
from pyfakefs.fake_filesystem_unittest import Patcher

class Suite:
    setup_once = True

    def setup(self):
        self.fake = {fake}
        self.fake.__enter__()

    def time_it(self):
        import library
        library.work()

    def teardown(self):
        self.fake.__exit__(None, None, None)
"""


@pytest.mark.parametrize("fake", ["freezegun.freeze_time('2021-03-04')", "Patcher()"])
def test_a_slowdown_is_found_under_a_fake(tmp_path, fake):
    packages = str(Path(importlib.util.find_spec("freezegun").origin).parents[1])
    suite = write_suite(tmp_path, suite=SUITE.format(packages=packages, fake=fake))
    base, head = (f"def work(): sum(range({steps}))" for steps in (2000, 20_000))
    found = by_name(compare(suite, base, head, threshold=0.5))["time_it"]
    assert (found.verdict, found.reason) == ("slower", "")
