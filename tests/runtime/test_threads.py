import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import kernels

from ..python import output_of, run_python

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

PRELUDE = """
import os, time, numpy as np, kernels
kernels.set_num_threads(3)
x = np.ones((40_000, 64), np.float32)
def threads():
    return set(os.listdir("/proc/self/task"))
def falls_asleep(thread):
    deadline = time.monotonic() + 30
    while open(f"/proc/self/task/{thread}/stat").read().split()[2] != "S":
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
"""


@pytest.mark.sanitize
def test_calls_from_several_python_threads(set_threads):
    set_threads(3)

    def work(value):
        x = np.full((20_000, 64), value, np.float32)
        return {kernels.bias_add_grad(kernels.bias_add(x, x[0])).tobytes() for _ in range(20)}

    with ThreadPoolExecutor(4) as pool:
        for value, results in enumerate(pool.map(work, range(8))):
            assert results == {np.full(64, 40_000 * value, np.float32).tobytes()}


def test_a_child_forked_in_the_middle_of_a_call_can_compute():
    program = """
import signal, threading
stop = threading.Event()
def keep_busy():
    while not stop.is_set():
        kernels.bias_add(x, x[0])
threading.Thread(target=keep_busy).start()
codes = set()
for _ in range(10):
    if (child := os.fork()) == 0:
        signal.alarm(30)
        os._exit(int(kernels.bias_add_grad(kernels.bias_add(x, x[0]))[0] != 80_000))
    codes.add(os.waitpid(child, 0)[1])
stop.set()
print(codes)
"""
    assert output_of(PRELUDE + program) == "{0}"


@pytest.mark.parametrize(
    "call",
    [
        "kernels.bias_add(x, x[0])",
        "scalar_summary(tags, x[:, 0].copy())",
        "fused(sequence)",
        "block(sequence)",
    ],
)
def test_a_program_ends_cleanly_while_a_daemon_thread_computes(call):
    program = f"""
import threading
from kernels.lstm import LSTM
from kernels.summary import scalar_summary
tags, sequence = np.full(len(x), "loss"), x[:4096].reshape(2, -1, 64)
fused, block = (LSTM(64, 8, variant=variant) for variant in ("fused", "block"))
has_run = threading.Event()
def keep_busy():
    while True:
        {call}
        has_run.set()
threading.Thread(target=keep_busy, daemon=True).start()
class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)  # the thread asks for the GIL while Python is ending
import sys
sys.slow = Slow()
print(has_run.wait(30))
"""
    assert output_of(PRELUDE + program) == "True"


@linux_only
def test_small_inputs_start_no_thread_and_idle_threads_sleep():
    program = """
before = threads()
kernels.bias_add_grad(kernels.bias_add(x[:100], x[0]))
print(len(threads() - before))
kernels.bias_add_grad(x)
print(*map(falls_asleep, threads() - before))
"""
    assert output_of(PRELUDE + program).splitlines() == ["0", "True True"]


@linux_only
def test_the_default_is_the_cpus_that_the_process_may_use():
    program = f"import os, kernels; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}]); "
    assert output_of(program + "print(kernels.get_num_threads())", KERNELS_NUM_THREADS="") == "1"


def test_settings_come_from_the_environment():
    program = "import kernels; print(kernels.get_num_threads(), kernels.get_instruction_set())"
    assert output_of(program, KERNELS_NUM_THREADS=" 5", KERNELS_ISA="baseline") == "5 baseline"


@pytest.mark.parametrize(
    ("variable", "value"),
    [("KERNELS_NUM_THREADS", "two"), ("KERNELS_NUM_THREADS", "0"), ("KERNELS_ISA", "mmx")],
)
def test_a_bad_setting_is_named(variable, value):
    error = run_python("import kernels; kernels.get_num_threads()", **{variable: value}).stderr.splitlines()[
        -1
    ]
    assert variable in error and value in error


@pytest.mark.parametrize("count", [0, -1, 10**6])
def test_a_bad_thread_count_is_refused(count):
    with pytest.raises(ValueError, match=f"n is {count}"):
        kernels.set_num_threads(count)


@linux_only
def test_a_thread_that_leaves_its_callers_core_may_still_use_every_core():
    program = """
kernels.set_num_threads(2)
allowed, before = os.sched_getaffinity(0), threads()
kernels.bias_add_grad(x)
(helper,) = map(int, threads() - before)
os.sched_setaffinity(0, [min(allowed)])
for _ in range(20):
    os.sched_setaffinity(helper, [min(allowed)])
    kernels.bias_add_grad(x)
    os.sched_setaffinity(helper, allowed)
    assert kernels.bias_add_grad(x)[0] == len(x)
print(falls_asleep(helper) and os.sched_getaffinity(helper) == allowed)
"""
    assert output_of(PRELUDE + program) == "True"
