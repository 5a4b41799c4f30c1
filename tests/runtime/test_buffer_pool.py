import numpy as np
import pytest

import kernels
from kernels._runtime.arrays import pooled_empty

from ..python import output_of


def test_a_result_is_reused_only_when_no_view_of_it_is_left():
    x = np.ones((4096, 64), np.float32)
    result = kernels.bias_add(x, x[0])
    address, view = result.ctypes.data, result[5:]
    del result
    other = kernels.bias_add(x, 5 * x[0])
    assert (view == 2).all() and (other == 6).all()
    del view
    assert kernels.bias_add(x, x[0]).ctypes.data == address


def test_the_pool_is_bounded_and_can_be_emptied():
    program = """
import kernels
from kernels._runtime.arrays import pooled_empty
from kernels._runtime.native import runtime
for mebibytes in (1, 2, 3, 5, 11):
    pooled_empty((mebibytes << 20,), "u1")
    print(runtime().pooled_bytes() >> 20)
kernels.release_memory()
print(runtime().pooled_bytes())
"""
    assert output_of(program, KERNELS_POOL_MIB="10").split() == ["1", "3", "6", "10", "10", "0"]


def test_an_impossible_size_is_a_memory_error():
    with pytest.raises(MemoryError):
        pooled_empty((2**55,), "u1")
