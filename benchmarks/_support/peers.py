"""Other libraries, held to the thread count that our kernels use."""

import importlib
import os
from typing import Any

from .gpu import require_gpu


def thread_count() -> int:
    return importlib.import_module("kernels").get_num_threads()


def torch() -> Any:
    module = importlib.import_module("torch")
    module.set_num_threads(thread_count())
    return module


def torch_on_gpu() -> Any:
    """PyTorch at full float32 precision, as ours is: its cuDNN would otherwise use TF32."""
    require_gpu()
    module = torch()
    if not module.backends.cuda.is_built():
        raise ModuleNotFoundError("this build of PyTorch has no CUDA")
    module.backends.cudnn.allow_tf32 = module.backends.cuda.matmul.allow_tf32 = False
    return module


def tensorflow() -> Any:
    """TensorFlow on the CPU, running one op at a time on all threads."""
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
    module = importlib.import_module("tensorflow")
    module.config.set_visible_devices([], "GPU")
    module.config.threading.set_intra_op_parallelism_threads(thread_count())
    module.config.threading.set_inter_op_parallelism_threads(1)
    return module
