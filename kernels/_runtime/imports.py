"""Imports that wait for a module's first use."""

import importlib
import os
import threading
from types import ModuleType

# A child forked in the middle of another thread's import would wait for that import forever,
# so a fork waits for it first.
_IMPORTING = threading.RLock()
os.register_at_fork(
    before=_IMPORTING.acquire, after_in_parent=_IMPORTING.release, after_in_child=_IMPORTING.release
)


def import_late(name: str) -> ModuleType:
    with _IMPORTING:
        return importlib.import_module(name)
