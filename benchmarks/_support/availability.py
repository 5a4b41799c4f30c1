"""Tells what is absent, which is a skip, from what is broken, which is a failure."""

import importlib
import importlib.util
import sys
from typing import Any

from .gpu import require_gpu


def require(name: str, backend: str | None = None) -> Any:
    """`kernels.<name>` from the installed commit, such as "bias_add", "lstm.LSTM" or "graph".

    Skips if that commit lacks the name or its `backend`, or if the backend needs a GPU and there is none.
    """
    found: Any = importlib.import_module("kernels")
    for part in name.split("."):
        if hasattr(found, part):
            found = getattr(found, part)
        elif hasattr(found, "__path__") and importlib.util.find_spec(f"{found.__name__}.{part}"):
            found = importlib.import_module(f"{found.__name__}.{part}")
        else:
            raise NotImplementedError(f"this commit has no kernels.{name}")
    if backend == "cuda":
        require_gpu()
    if backend is not None:
        family = sys.modules[getattr(found, "__module__", found.__name__)].__package__
        if importlib.util.find_spec(f"{family}.{backend}") is None:
            raise NotImplementedError(f"this commit has no {backend} backend for kernels.{name}")
    return found
