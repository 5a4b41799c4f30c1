"""Chooses the implementation of an op."""

from types import ModuleType

from . import cuda, native
from .arrays import Array, is_device, location
from .errors import BackendUnavailable
from .imports import import_late

NAMES = ("reference", "native", "cuda")


def require(name: str) -> None:
    """Raise unless `name` is a backend that this machine can run."""
    if name == "native":
        native.runtime()
    elif name == "cuda":
        cuda.require()
    elif name != "reference":
        raise ValueError(f"backend is {name!r}, but it must be one of {', '.join(map(repr, NAMES))}")


def backends() -> list[str]:
    """The names of the backends that this machine can run."""
    usable = []
    for name in NAMES:
        try:
            require(name)
        except BackendUnavailable:
            continue
        usable.append(name)
    return usable


class Backends:
    """An op family's `reference.py`, `native.py` and `cuda.py`, each imported on first use."""

    def __init__(self, package: str | None) -> None:
        self._package = package
        self._modules: dict[str, ModuleType] = {}

    def select(self, name: str | None, *, like: Array) -> ModuleType:
        """The named backend, or the fastest one for the array `like`. Never another than the one named."""
        on_device = is_device(like)
        if name is None:
            name = "cuda" if on_device else "native"
        module = self._modules.get(name) or self._load(name)
        if on_device != (name == "cuda"):
            raise BackendUnavailable(
                f"the {name} backend cannot take an array on {location(like)}; "
                f"move it with cupy.{'asnumpy' if on_device else 'asarray'}, or leave `backend` out"
            )
        return module

    def _load(self, name: str) -> ModuleType:
        require(name)
        path = f"{self._package}.{name}"
        try:
            self._modules[name] = import_late(path)
        except ModuleNotFoundError as error:
            if error.name != path:
                raise
            raise BackendUnavailable(f"{self._package} has no {name} backend") from None
        return self._modules[name]
