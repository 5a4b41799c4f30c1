import os

import pytest

from benchmarks.summary import ReadScalars
from kernels.summary import read_scalars


@pytest.mark.parametrize("per_event", ReadScalars.params)
def test_the_read_is_checked_and_its_file_removed(per_event):
    case = ReadScalars()
    case.setup(per_event)
    case.check_answer(per_event)
    assert len(read_scalars(case.run.path)) == case.work(per_event).items
    case.read = lambda path: read_scalars(path)[:-1]
    with pytest.raises(AssertionError, match="not the 20000 logged"):
        case.check_answer(per_event)
    case.teardown(per_event)
    assert not os.path.exists(case.run.path)
