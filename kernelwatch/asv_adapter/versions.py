"""The releases of asv whose internals this package is written against."""

import importlib.metadata

from ..errors import UsageError

KNOWN = {"asv": "0.6.6", "asv_runner": "0.3.2"}


def require_known_asv() -> None:
    for name, known in KNOWN.items():
        if (found := importlib.metadata.version(name)) != known:
            raise UsageError(
                f"{name} {found} is installed, and kernelwatch is known to work only with {name} {known}. "
                f"Install that with `pip install {name}=={known}`."
            )
