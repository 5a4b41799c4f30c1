"""Other libraries, held to the thread count that our kernels use."""

import importlib
import os
from typing import Any


def thread_count() -> int:
    return importlib.import_module("kernels").get_num_threads()


def torch() -> Any:
    module = importlib.import_module("torch")
    module.set_num_threads(thread_count())
    return module


def tensorflow() -> Any:
    """TensorFlow on the CPU, running one op at a time on all threads."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    module = importlib.import_module("tensorflow")
    module.config.set_visible_devices([], "GPU")
    module.config.threading.set_intra_op_parallelism_threads(thread_count())
    module.config.threading.set_inter_op_parallelism_threads(1)
    return module
